"""The GeneralManager and its async twin: checking requests, reading jobs and waiting for them."""
