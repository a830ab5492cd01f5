"""A client for MCP servers of either era, over Streamable HTTP or stdio."""
