"""The job of `retry_all`, `cancel_all` and `delete_all`."""
