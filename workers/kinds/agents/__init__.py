"""The kinds that let a model use tools."""
