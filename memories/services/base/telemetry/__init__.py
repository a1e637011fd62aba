"""The record of what was asked, and how long it took."""
