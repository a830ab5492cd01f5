"""A private PostgreSQL in the state directory, on a Unix socket only, shared by the commands that need it.

Three file locks keep order, and the kernel releases them however a process dies:

- `turn`: held while one command starts or stops the server.
- `users`: held shared by every command that uses it. The last to leave stops it.
- `alive`: inherited by the server and all its children. If it can be taken, none of them is left.
"""

import fcntl
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, Self
from urllib.parse import quote

from gateway.store.binaries import find_binaries, unprivileged
from gateway.store.database import DatabaseProblem

_OWNER = "remit_owner"
_SOCKET = ".s.PGSQL.5432"
_PATIENCE_SECONDS = 120
_SETTINGS = ("listen_addresses=", "port=5432", "max_connections=200", "log_min_error_statement=panic")


class EmbeddedPostgres:
    """Blocks, so use it from a thread or before the event loop starts."""

    def __init__(self, state_dir: Path) -> None:
        self._state_dir = state_dir
        self._home = state_dir / "postgres"
        self._child: subprocess.Popen[Any] | None = None

    def __enter__(self) -> Self:
        try:
            self._state_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._home.mkdir(mode=0o700, exist_ok=True)
            if (account := unprivileged()) and self._home.stat().st_uid == 0:
                _hand_over(self._home, account["user"], account["group"])
            self._handle = os.open(self._home, os.O_RDONLY | os.O_DIRECTORY)
            self._users = self._lock_file("users")
        except OSError as error:
            raise DatabaseProblem(f"Cannot use {self._state_dir}: {error.strerror}. Set state_dir.") from None
        # Through a descriptor, the server's account gets past parents that it may not enter, and the
        # socket's path stays short enough.
        self._path = f"/proc/self/fd/{self._handle}" if sys.platform == "linux" else str(self._home)
        with self._turn():
            fcntl.flock(self._users, fcntl.LOCK_SH)
        try:
            self.revive()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        with self._turn(), self._users:
            if _try_lock(self._users):
                self._stop()
        os.close(self._handle)

    @property
    def url(self) -> str:
        """Good in this process only. Whoever can reach the socket is trusted, so its folder is private."""
        return f"postgresql://{_OWNER}@/postgres?host={quote(self._path)}&port=5432"

    def revive(self) -> None:
        """Returns once the server takes connections, starting it if need be."""
        with self._turn():
            started = False
            for _ in _polling("start"):
                if self._is_ready():
                    return
                if not self._is_alive():
                    if started:
                        raise DatabaseProblem(f"The embedded PostgreSQL did not start. See {self._log_path}.")
                    self._start()
                    started = True

    def _start(self) -> None:
        version_file = self._home / "data" / "PG_VERSION"
        binaries = find_binaries(int(version_file.read_text()) if version_file.exists() else None)
        with self._lock_file("alive") as alive, self._log_path.open("ab") as log:
            fcntl.flock(alive, fcntl.LOCK_EX)
            options: dict[str, Any] = {
                "cwd": "/",
                "env": {"PATH": os.defpath, "LC_ALL": "C"},
                "pass_fds": (self._handle, alive.fileno()),
                "stdin": subprocess.DEVNULL,
                "stdout": log,
                "stderr": log,
                **unprivileged(),
            }
            if not version_file.exists():
                self._create(binaries, options)
            # After a kill -9 these name a process that is gone, or worse, an id that another now has.
            for leftover in ("data/postmaster.pid", f"{_SOCKET}.lock", _SOCKET):
                (self._home / leftover).unlink(missing_ok=True)
            command = [str(binaries / "postgres"), "-D", f"{self._path}/data", "-k", self._path]
            settings = [f"--{setting}" for setting in _SETTINGS]
            # Its own session, so that Ctrl-C reaches only the command, which then drains before it stops this.
            self._child = subprocess.Popen([*command, *settings], start_new_session=True, **options)

    def _create(self, binaries: Path, options: dict[str, Any]) -> None:
        shutil.rmtree(self._home / "unfinished", ignore_errors=True)
        command = [str(binaries / "initdb"), "-D", f"{self._path}/unfinished", "-U", _OWNER, "--auth=trust"]
        if subprocess.call([*command, "--encoding=UTF8", "--no-locale", "--data-checksums"], **options):
            raise DatabaseProblem(f"The embedded PostgreSQL could not be created. See {self._log_path}.")
        (self._home / "unfinished").rename(self._home / "data")

    def _stop(self) -> None:
        if self._is_alive():
            with suppress(ProcessLookupError, IndexError):
                os.kill(int(self._pid_file()[0]), signal.SIGINT)
        for _ in _polling("stop"):
            if not self._is_alive():
                break
        if self._child:
            self._child.wait()

    def _is_alive(self) -> bool:
        if self._child:
            self._child.poll()
        with self._lock_file("alive") as alive:
            return not _try_lock(alive)

    def _is_ready(self) -> bool:
        if self._pid_file()[-1:] != ["ready"]:
            return False
        with socket.socket(socket.AF_UNIX) as probe:
            probe.settimeout(1)
            return probe.connect_ex(f"{self._path}/{_SOCKET}") == 0

    def _pid_file(self) -> list[str]:
        """Opens with the server's process id and ends with its status."""
        with suppress(FileNotFoundError):
            return (self._home / "data" / "postmaster.pid").read_text().split()
        return []

    @property
    def _log_path(self) -> Path:
        return self._state_dir / "postgres.log"

    def _lock_file(self, name: str) -> IO[bytes]:
        return (self._state_dir / f"postgres.{name}.lock").open("ab")

    @contextmanager
    def _turn(self) -> Iterator[None]:
        with self._lock_file("turn") as turn:
            fcntl.flock(turn, fcntl.LOCK_EX)
            yield


def _hand_over(folder: Path, user: int, group: int) -> None:
    """All of it, since a copy or a backup that root restored is root's. The folder goes last, to mark it done."""
    for path in [*folder.rglob("*"), folder]:
        os.lchown(path, user, group)


def _try_lock(file: IO[bytes]) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _polling(until: str) -> Iterator[None]:
    for _ in range(_PATIENCE_SECONDS * 50):
        yield
        time.sleep(0.02)
    raise DatabaseProblem(f"The embedded PostgreSQL did not {until} in {_PATIENCE_SECONDS} seconds.")
