"""The first stage: what kind of request this is, and how demanding."""
