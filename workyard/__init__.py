"""Workyard: a durable job queue for AI agents and pipelines that share scarce tools."""
