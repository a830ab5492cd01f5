"""From descriptions of an API, or from an MCP server itself, to a catalogue that a person can edit."""
