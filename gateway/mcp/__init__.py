"""The agents' MCP surface. It only parses and renders."""
