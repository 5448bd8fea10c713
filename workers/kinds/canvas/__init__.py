"""Celery's tasks and canvases, run as jobs."""
