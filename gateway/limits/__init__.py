"""What keeps a worker within its descriptors and its memory, whatever it is sent."""
