"""The second stage: the diagram as a typed graph, read by rules or by a model."""
