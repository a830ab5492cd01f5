"""How a process's descriptors are shared out, so that agents can never take those of people or of the database."""

import errno
import resource
import socket
from contextlib import suppress
from typing import Any

MOST_AGENT_CONNECTIONS = 10_000
MOST_ADMIN_CONNECTIONS = 1000
METRICS_CONNECTIONS = 64

_ENOUGH = 2**16  # child processes inherit the limit, and some try to close every number below it
_FOR_THE_REST = 128  # the database, identity providers, keys and the log


def raise_limit() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if _allowed() < (wanted := _ENOUGH if hard == resource.RLIM_INFINITY else min(hard, _ENOUGH)):
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))


def admin_connections() -> int:
    return min(MOST_ADMIN_CONNECTIONS, _allowed() // 16)


def agent_connections() -> int:
    """Each may need a second for its upstream. A fifth is left for spooled bodies, pools and child processes."""
    return min(MOST_AGENT_CONNECTIONS, _open_to_agents() * 2 // 5)


def is_reserved(descriptor: int) -> bool:
    """The kernel hands out the lowest free number, so this one shows that all below it are taken."""
    return descriptor >= _open_to_agents()


def unreserved_socket(address: tuple[Any, ...]) -> socket.socket:
    """For an upstream, whose idle connections no count of calls includes. Raises OSError."""
    opened = socket.socket(*address[:3])
    if is_reserved(opened.fileno()):
        opened.close()
        raise OSError(errno.EMFILE, "the remaining descriptors are reserved")
    return opened


def _open_to_agents() -> int:
    allowed = _allowed()
    return max(allowed // 2, allowed - 2 * admin_connections() - _FOR_THE_REST)  # a page may have a file open


def _allowed() -> int:
    soft, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    return _ENOUGH if soft == resource.RLIM_INFINITY else soft
