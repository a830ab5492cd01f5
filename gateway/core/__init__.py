"""The rules themselves. Nothing here reads a clock, a file or a socket."""
