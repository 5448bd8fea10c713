"""The server and the processes that `workyard run` and `workyard up` start for themselves."""
