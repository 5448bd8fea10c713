"""The last stage: the job's artifacts and their names."""
