"""What the gate does for MCP beyond judging: forwarding, pinned definitions, rounds of input, mail between workers."""
