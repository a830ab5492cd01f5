"""Each target is a module with `check(data)`, `SEEDS` and `WORDS`.

`check` may raise Refusal. Anything else that it raises is a finding.
"""

from importlib import import_module

from gateway.core.reasons import Refusal

NAMES = ("paths", "credentials", "json_bodies", "requests", "multipart", "events", "json_rpc", "urls")


def load(name):
    return import_module(f"{__name__}.{name}")


def accepts(target, data):
    try:
        target.check(data)
    except Refusal:
        return False
    return True
