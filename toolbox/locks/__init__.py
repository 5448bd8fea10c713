"""Slots, wait queues, holds and rates: who may use a tool, and when."""
