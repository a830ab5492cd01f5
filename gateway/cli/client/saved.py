"""The API tokens that `remit login` keeps, in a file that only their user can read."""

import json
import os
import tempfile
from dataclasses import asdict, dataclass, field
from pathlib import Path

import platformdirs

from gateway.cli.terminal import fail


@dataclass(slots=True)
class Logins:
    """A token is kept under its gateway's URL, and is sent to no other."""

    current: str | None = None
    tokens: dict[str, str] = field(default_factory=dict, repr=False)


def path() -> Path:
    return platformdirs.user_config_path("remit") / "logins.json"


def read() -> Logins:
    try:
        kept = json.loads(path().read_bytes())
        return Logins(kept["current"] and str(kept["current"]), {url: str(t) for url, t in kept["tokens"].items()})
    except FileNotFoundError:
        return Logins()
    except OSError, ValueError, TypeError, LookupError, AttributeError:
        fail(f"Cannot read {path()}. Delete it, and run 'remit login' again.")


def remember(url: str, token: str) -> None:
    try:
        _write(Logins(url, read().tokens | {url: token}))
    except OSError as error:
        fail(f"Cannot write {path()}: {error.strerror}. Use --json, and put the token in REMIT_TOKEN.")


def forget(url: str) -> None:
    logins = read()
    logins.tokens.pop(url, None)
    _write(logins)


def _write(logins: Logins) -> None:
    path().parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    descriptor, draft = tempfile.mkstemp(dir=path().parent)  # private from the start
    with os.fdopen(descriptor, "w") as file:
        json.dump(asdict(logins), file, indent=2)
    Path(draft).replace(path())
