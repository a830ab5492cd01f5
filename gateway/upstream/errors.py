"""Why a call got no answer. No text here holds a secret, so any may be logged."""


class Broken(Exception):
    """No connection could be made, or it failed."""


class NoSecret(Broken):
    """The gateway lacks the upstream's secret, and so has not sent the call."""
