"""The job's state, and the way from each phase to the next."""
