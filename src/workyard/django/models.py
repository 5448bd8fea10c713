"""The outbox's table."""

from django.db import models
from django.utils import timezone


class OutboxEntry(models.Model):
    """A start that has been committed, and that Redis does not have yet."""

    id = models.BigAutoField(primary_key=True)
    kind = models.CharField(max_length=64)
    # Text, since a JSON column may reorder keys and refuse NUL.
    request = models.TextField()
    created_at = models.DateTimeField(default=timezone.now)
    due_at = models.DateTimeField(default=timezone.now, db_index=True)
    refusals = models.PositiveIntegerField(default=0)
    error = models.TextField(blank=True, default="")

    class Meta:
        db_table = "workyard_outbox"

    def __str__(self) -> str:
        return f"{self.kind} #{self.id}"
