"""Contracts shared by every layer: models, errors, settings, key names and Lua. No I/O."""
