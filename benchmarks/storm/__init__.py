"""The parts of the chaos benchmark: the plan, the systems that endure it, the storm itself, and the audit."""
