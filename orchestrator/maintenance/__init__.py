"""The background duties of a fleet, one to a file."""
