"""MCP's messages, read and written. "Legacy" is revision 2025-11-25 and older; "modern" is 2026-07-28."""
