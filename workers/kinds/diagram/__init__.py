"""The `diagram` kind: a request becomes an editable draw.io SVG."""
