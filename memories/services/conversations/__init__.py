"""Conversation memory.

`history` stores the messages, and `summaries` and `recall` are derived from it. `context` fits those and the
user's facts into one budget, and `generating` answers a turn from that. `suppression` keeps forgotten and
evicted facts out of them all.
"""
