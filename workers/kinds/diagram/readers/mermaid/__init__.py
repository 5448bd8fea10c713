"""Mermaid flowcharts, and sequence, state, class and ER diagrams."""
