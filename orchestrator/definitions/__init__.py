"""What users define: kinds, phases and retry rules, with the registry and the catalog that hold them."""
