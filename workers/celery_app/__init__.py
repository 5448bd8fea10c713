"""The Celery app and its tasks. Every use of Celery's or kombu's internals is in this folder."""
