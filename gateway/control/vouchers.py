"""Statements that the gateway hands out and takes back once, at any worker.

The holder keeps the statement and the database only its hash, so one that was altered is simply unknown.
"""

import base64
import hmac
import secrets
from datetime import timedelta

import msgspec

from gateway.store import passkeys
from gateway.store.database import Connection


async def issue(connection: Connection, statement: msgspec.Struct, life: timedelta, held_with: str = "") -> str:
    """`held_with` is not in the voucher, and must be shown again with it."""
    voucher = f"{secrets.token_hex()}.{base64.urlsafe_b64encode(msgspec.json.encode(statement)).decode().rstrip('=')}"
    await passkeys.add_challenge(connection, _hash(voucher, type(statement), held_with), life)
    return voucher


async def redeem[T: msgspec.Struct](
    connection: Connection, voucher: str, kind: type[T], held_with: str = ""
) -> T | None:
    """None if it is unknown, used, expired, of another kind, or held with something else."""
    if not await passkeys.take_challenge(connection, _hash(voucher, kind, held_with)):
        return None
    return msgspec.json.decode(base64.urlsafe_b64decode(f"{voucher.partition('.')[2]}=="), type=kind)


def derived(voucher: str, purpose: str) -> str:
    """A value that only the voucher's holder can know, and that does not give the voucher away."""
    return hmac.new(voucher.encode(errors="replace"), purpose.encode(), "sha256").hexdigest()


def _hash(voucher: str, kind: type, held_with: str) -> bytes:
    return bytes.fromhex(derived(voucher, f"{kind.__name__} {held_with}"))
