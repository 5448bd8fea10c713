"""Text in no diagram language: arrows, numbered steps, indented lists and plain English."""
