"""The Celery messages that wake a step."""
