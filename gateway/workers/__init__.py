"""`remit serve --workers N`: a supervisor, and the processes that answer for it."""

import gc


def tune_garbage_collection() -> None:
    """What is loaded once a process serves lives for good, and a call leaves little garbage with cycles."""
    gc.freeze()
    gc.set_threshold(20_000)
