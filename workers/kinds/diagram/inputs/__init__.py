"""A request as it arrives: its text, its attachments and their hashes."""
