"""Kinds made of agents that users have written for another framework."""
