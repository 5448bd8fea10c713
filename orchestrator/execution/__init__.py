"""A running step: its Context, its journal, its children and the middleware around it."""
