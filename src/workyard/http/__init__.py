"""The HTTP service. It keeps no state, so any number can run on one Redis."""
