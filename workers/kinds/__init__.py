"""The built-in kinds. They are written on the same API as a user's own."""
