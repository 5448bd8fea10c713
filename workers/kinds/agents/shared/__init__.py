"""What the kinds `agent` and `planner` share: their definition, their input, and a model's use of tools."""
