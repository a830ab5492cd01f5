"""Secrets that are kept in files, as `${file:PATH}` names them."""

import os
import stat
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

MAX_SECRET_BYTES = 2**20


@dataclass(frozen=True, slots=True, repr=False)
class Secret:
    """Text, some of which may stand in files and change while the gateway runs."""

    parts: tuple[str | Path, ...] = ()
    is_one_line: bool = True

    @property
    def is_fixed(self) -> bool:
        return all(isinstance(part, str) for part in self.parts)

    def under(self, folder: Path) -> Secret:
        """Links are not resolved: Kubernetes rotates a secret by turning one."""
        parts = (part if isinstance(part, str) else folder.absolute() / part for part in self.parts)
        return Secret(tuple(parts), self.is_one_line)

    def text(self, read: Callable[[Path], str]) -> str:
        """Raises ValueError, which never quotes the secret."""
        pieces = []
        for part in self.parts:
            pieces.append(piece := part if isinstance(part, str) else read(part))
            if self.is_one_line and not piece.isprintable():
                raise ValueError(f"{part if isinstance(part, Path) else 'it'} holds an invisible character; remove it")
        return "".join(pieces)


def read_secret(path: Path) -> str:
    """Without the line break at its end. Raises ValueError."""
    try:
        # Not blocking, or a named pipe would stop the gateway.
        with open(path, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK)) as file:
            if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
                raise ValueError(f"{path} is not a regular file")
            content = file.read(MAX_SECRET_BYTES + 1)
        text = content.decode("utf-8-sig").rstrip("\r\n")
    except OSError as error:
        raise ValueError(f"{path} cannot be read: {error.strerror}") from None
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8 text") from None
    if len(content) > MAX_SECRET_BYTES or "\0" in text:
        raise ValueError(f"{path} is over 1 MiB, or holds a NUL character")
    if not text.strip():
        raise ValueError(f"{path} is empty")
    return text
