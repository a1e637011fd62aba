"""Queries that only the dashboard's pages need. Nothing here writes."""
