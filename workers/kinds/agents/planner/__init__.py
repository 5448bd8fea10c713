"""Kind `planner`: plan, act, observe and reflect, over a state that a person can read."""
