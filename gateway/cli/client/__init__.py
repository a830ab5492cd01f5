"""The commands that are clients of the admin API. None of them imports the server."""
