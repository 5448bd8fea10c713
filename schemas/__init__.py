"""Contracts shared by every layer: models, JSON Schemas, errors and settings. No I/O."""
