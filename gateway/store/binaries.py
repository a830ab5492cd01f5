"""Finds PostgreSQL's programs, and the account to run them as."""

import os
import pwd
import re
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from gateway.store import conda
from gateway.store.database import DatabaseProblem
from gateway.store.migrate import OLDEST_POSTGRES

_VERSION_TO_FETCH = 17
_USUAL_PLACES = (
    "usr/lib/postgresql/*/bin",
    "usr/pgsql-*/bin",
    "opt/homebrew/opt/postgresql*/bin",
    "usr/local/opt/postgresql*/bin",
)


def unprivileged() -> dict[str, Any]:
    """Arguments for `subprocess`. PostgreSQL will not run as root."""
    if os.geteuid() != 0:
        return {}
    for name in ("postgres", "nobody"):
        with suppress(KeyError):
            account = pwd.getpwnam(name)
            return {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": []}
    raise DatabaseProblem("PostgreSQL will not run as root. Add a user named postgres, or set database_url.")


def find_binaries(major: int | None) -> Path:
    """`major` is the version that wrote the data, if there is any yet."""
    for folder in _candidates():
        found = _major_version(folder)
        if found == major if major else found >= OLDEST_POSTGRES:
            return folder
    version = major or _VERSION_TO_FETCH
    try:
        return conda.install(f"postgresql {version}.*")
    except Exception as error:
        mend = f"Install PostgreSQL {version} yourself, or set database_url."
        raise DatabaseProblem(f"PostgreSQL could not be fetched from conda-forge ({error}). {mend}") from error


def _candidates() -> Iterator[Path]:
    if on_path := shutil.which("postgres"):
        yield Path(on_path).resolve().parent
    for pattern in _USUAL_PLACES:
        yield from sorted(Path("/").glob(pattern), reverse=True)


def _major_version(folder: Path) -> int:
    """0 unless the server and `initdb` are both there, and within reach of the account that will run them."""
    try:
        shown = subprocess.check_output([folder / "postgres", "--version"], cwd="/", text=True, **unprivileged())
    except OSError, subprocess.CalledProcessError:
        return 0
    found = re.search(r"\) (\d+)", shown)
    return int(found[1]) if found and (folder / "initdb").exists() else 0
