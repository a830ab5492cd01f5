"""Signals of unusual behaviour, from the trail. They refuse nothing, and no call waits for them."""
