"""Keeping facts that are gone from coming back through conversations.

A `screen` finds a fact's own `wording`, and puts the sentences that share its `claims` to the relation judge.
Evicted and expired facts are screened out on reading (`retired`). Forgotten ones are written out of the
messages for good (`rewriting`, for `services.forgetting`).
"""
