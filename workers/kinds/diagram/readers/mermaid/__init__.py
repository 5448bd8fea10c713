"""Mermaid flowcharts and sequence diagrams."""
