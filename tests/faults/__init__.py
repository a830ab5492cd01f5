"""Two gateways under load and faults, and a check of what came of it. See docs/faults.md."""
