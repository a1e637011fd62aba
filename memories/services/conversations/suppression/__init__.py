"""Keeping facts that are gone from coming back through conversations.

Evicted and expired facts are screened out on reading (`retired`). Forgotten ones are removed for good
(`services.forgetting`). Both recognise a restatement by its `claims`.
"""
