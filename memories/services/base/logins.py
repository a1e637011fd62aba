"""Throttling guesses at passwords. The counts are rows, so every worker shares them."""

from datetime import timedelta

from django.db.models import Count, Q
from django.utils import timezone
from django.utils.crypto import salted_hmac

from memories.errors import RateLimited
from memories.models.activity import LoginAttempt

WINDOW_MINUTES = 10
# The wider limits are higher, so that a stranger cannot easily lock an operator out.
PER_ACCOUNT_AND_ADDRESS = 5
PER_ACCOUNT = 50
PER_ADDRESS = 50


def begin_attempt(username: str, address: str) -> LoginAttempt:
    """Count the attempt before the password is checked, so that parallel guesses gain nothing."""
    LoginAttempt.objects.filter(created_at__lt=timezone.now() - timedelta(minutes=WINDOW_MINUTES)).delete()
    # The name is hashed, because people sometimes type their password in its place.
    account = salted_hmac("memories.logins", username.casefold(), algorithm="sha256").hexdigest()
    attempt = LoginAttempt.objects.create(account=account, address=address[:64])
    same_account, same_address = Q(account=account), Q(address=attempt.address)
    counts = LoginAttempt.objects.filter(same_account | same_address).aggregate(
        by_both=Count("pk", filter=same_account & same_address),
        by_account=Count("pk", filter=same_account),
        by_address=Count("pk", filter=same_address),
    )
    if (
        counts["by_both"] > PER_ACCOUNT_AND_ADDRESS
        or counts["by_account"] > PER_ACCOUNT
        or counts["by_address"] > PER_ADDRESS
    ):
        attempt.delete()
        raise RateLimited(f"Too many failed logins. Try again in {WINDOW_MINUTES} minutes.")
    return attempt


def succeed(attempt: LoginAttempt) -> None:
    LoginAttempt.objects.filter(account=attempt.account, address=attempt.address).delete()
