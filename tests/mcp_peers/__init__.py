"""Real MCP servers and clients, and the official conformance suite, to set on either side of the gateway."""
