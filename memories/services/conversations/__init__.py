"""Conversation memory: history, summaries, recall and the context built from them."""
