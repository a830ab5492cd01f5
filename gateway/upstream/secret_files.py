"""The present text of secrets that stand in files."""

import time
from pathlib import Path

from gateway import logs
from gateway.catalogue.secret_files import Secret, read_secret
from gateway.upstream.errors import NoSecret

REREAD_SECONDS = 1.0


class SecretFiles:
    """A file that can no longer be read stops its calls: whoever removed it may have meant that."""

    def __init__(self) -> None:
        self._read: dict[Path, tuple[float, str]] = {}

    def text(self, secret: Secret, upstream: str) -> str:
        """Raises NoSecret."""
        try:
            return secret.text(self._content)
        except ValueError as error:
            logs.warning("upstream_secret_unavailable", upstream=upstream, why=str(error))
            raise NoSecret("a file that holds its secret cannot be used") from None

    def _content(self, path: Path) -> str:
        now, known = time.monotonic(), self._read.get(path)
        if known is None or now - known[0] >= REREAD_SECONDS:
            known = self._read[path] = now, read_secret(path)
        return known[1]
