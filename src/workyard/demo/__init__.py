"""`workyard demo`: a small fleet, a story that is played on it, and a count of what really happened."""
