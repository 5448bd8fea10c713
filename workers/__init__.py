"""What runs in a worker: the Celery app, the phase runner and the built-in kinds."""
