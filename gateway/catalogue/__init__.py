"""From the operator's YAML file to validated settings and tools."""
