"""What runs a step in a worker, with no Celery in it: the runner, the heartbeat and the process table."""
