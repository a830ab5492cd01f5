"""Every secret that Remit hands out has one shape: `<kind><12-character prefix>_<52-character secret>`."""

import hashlib
import re
import secrets
import string
from dataclasses import dataclass, field
from enum import StrEnum

from gateway.core.model import CredentialKind


class TokenKind(StrEnum):
    WORKLOAD = "twa_"
    API = "trm_api_"
    MCP = "trm_mk_"
    PERSON = "trm_pat_"
    LAUNCHER = "trm_lk_"
    SIGN_IN = "trm_web_"
    INVITATION = "trm_inv_"
    APPROVAL = "trm_ok_"
    DIRECTORY = "trm_dir_"


CREDENTIAL_KINDS = {kind: TokenKind[kind.name] for kind in CredentialKind}

_ALPHABET = string.ascii_letters + string.digits
_PREFIX_LENGTH = 12
_SECRET_LENGTH = 52  # 309 random bits
_OPENING = f"({'|'.join(TokenKind)})([A-Za-z0-9]{{{_PREFIX_LENGTH}}})_"
_SECRET = f"[A-Za-z0-9]{{{_SECRET_LENGTH}}}"
_IN_TEXT = re.compile(_OPENING + _SECRET)
# A token that was cut short must not take the first letters of the next for its own, and so hide that one.
_CUT_SHORT = f"[A-Za-z0-9]{{{_SECRET_LENGTH - len('twa')},{_SECRET_LENGTH}}}(?={_IN_TEXT.pattern})"
_IN_BYTES = re.compile(f"{_OPENING}(?:{_CUT_SHORT}|{_SECRET})".encode())


@dataclass(frozen=True, slots=True)
class Token:
    kind: TokenKind
    prefix: str
    text: str = field(repr=False)

    @property
    def hash(self) -> bytes:
        return hash_of(self.text)


def mint(kind: TokenKind, prefix: str | None = None) -> Token:
    prefix = prefix or _random(_PREFIX_LENGTH)
    return Token(kind, prefix, f"{kind}{prefix}_{_random(_SECRET_LENGTH)}")


def parse(text: str) -> Token | None:
    found = _IN_TEXT.fullmatch(text)
    return Token(TokenKind(found[1]), found[2], text) if found else None


def hash_of(text: str) -> bytes:
    return hashlib.sha256(text.encode(errors="backslashreplace")).digest()


def appears_in(text: str) -> bool:
    return _IN_TEXT.search(text) is not None


def redact(data: bytes) -> bytes:
    """Keeps each token's kind and prefix, which are no secret."""
    if b"twa_" in data or b"trm_" in data:
        return _IN_BYTES.sub(rb"\1\2_[redacted]", data)
    return data


def _random(length: int) -> str:
    return "".join(secrets.choice(_ALPHABET) for _ in range(length))
