"""The `tool` kind: one call under the ToolBox's rules, with no model."""
