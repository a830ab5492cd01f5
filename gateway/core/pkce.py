"""Proof that whoever redeems a code is who asked for it (RFC 7636)."""

import base64
import hashlib

CHALLENGE_PATTERN = r"^[A-Za-z0-9_-]{43}$"


def challenge_of(verifier: str) -> str:
    """By the method S256."""
    return base64.urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest()).decode().rstrip("=")
