from django.conf import settings
from django.db import models


class ProviderAccount(models.Model):
    """Who a person is at an OpenID Connect provider. Unlike a name or an address, it never changes hands."""

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="memory_sign_ons")
    issuer = models.CharField(max_length=255)
    subject = models.CharField(max_length=255)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["issuer", "subject"], name="memories_one_subject")]

    def __str__(self) -> str:
        return f"{self.user} at {self.issuer}"
