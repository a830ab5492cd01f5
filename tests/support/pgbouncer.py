"""A real PgBouncer on loopback, before the tests' PostgreSQL."""

import os
import shutil
import subprocess
import tempfile
from contextlib import asynccontextmanager
from pathlib import Path

from gateway.store.binaries import unprivileged
from tests.support import debian
from tests.support.wire import free_port, listening

_FILE = """
[databases]
* = host=/proc/self/fd/{sockets} port=5432
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = scram-sha-256
auth_file = {folder}/users.txt
log_connections = 0
log_disconnections = 0
"""


def _program():
    if found := shutil.which("pgbouncer"):
        return found, {}
    root = debian.unpacked("pgbouncer", libraries="libevent|libc-?ares")
    return root / "usr/sbin/pgbouncer", {"LD_LIBRARY_PATH": os.pathsep.join(map(str, root.glob("usr/lib/*-linux-*")))}


@asynccontextmanager
async def before(postgres, passwords, **settings):
    """Gives its host and port."""
    (program, environment), port = _program(), free_port()
    sockets = os.open(postgres.state_dir / "postgres", os.O_RDONLY)  # its account may not enter the parent
    with tempfile.TemporaryDirectory(prefix="remit-test-") as folder:
        Path(folder).chmod(0o755)
        Path(folder, "users.txt").write_text("".join(f'"{user}" "{secret}"\n' for user, secret in passwords.items()))
        more = "".join(f"{name} = {value}\n" for name, value in settings.items())
        (file := Path(folder, "pgbouncer.ini")).write_text(
            _FILE.format(sockets=sockets, port=port, folder=folder) + more
        )
        with subprocess.Popen([program, file], env=environment, pass_fds=[sockets], **unprivileged()) as server:
            os.close(sockets)
            try:
                await listening(port)
                yield f"127.0.0.1:{port}"
            finally:
                server.kill()
