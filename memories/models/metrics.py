from django.db import models

from memories.models.spaces import Space


class RequestCount(models.Model):
    """A running total of a space's API requests. It is a row so that every worker and node adds to one."""

    space = models.ForeignKey(Space, models.CASCADE, related_name="request_counts", db_index=False)
    endpoint = models.CharField(max_length=200)
    status = models.SmallIntegerField()
    within_ms = models.IntegerField(help_text="The upper bound of the histogram's bucket.")
    count = models.BigIntegerField(default=0)
    ms = models.FloatField(default=0)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["space", "endpoint", "status", "within_ms"], name="memories_one_request_count"
            )
        ]

    def __str__(self) -> str:
        return f"{self.endpoint} {self.status}"
