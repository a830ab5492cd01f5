"""Hashing passwords, and checking them at a rate that is limited across all workers."""

import asyncio
import hashlib
import secrets
import unicodedata
from dataclasses import dataclass
from datetime import timedelta
from functools import cache
from uuid import UUID

import argon2

from gateway.control.errors import Invalid, Throttled
from gateway.store import guesses
from gateway.store.database import Connection, Database
from gateway.store.people import User

MIN_LENGTH = 12
MAX_LENGTH = 1024
GUESS_PERIOD = timedelta(minutes=15)
MOST_GUESSES = 10
MOST_GUESSES_FROM_ANYWHERE = 100
_MOST_CHALLENGES = 1000
_MOST_WAITING = 100

_hasher = argon2.PasswordHasher(time_cost=2, memory_cost=19 * 1024, parallelism=1)  # OWASP's Argon2id


@dataclass(frozen=True, slots=True)
class Bucket:
    name: bytes
    size: int


def presence_bucket(person_id: UUID) -> Bucket:
    """Apart from signing in, so that a stranger's guesses cannot keep a person from approving."""
    return Bucket(_hashed(str(person_id)), MOST_GUESSES)


def sign_in_buckets(email: str, source: str) -> list[Bucket]:
    """One source cannot lock a person out, and many cannot guess without end."""
    return [Bucket(_hashed(email) + _hashed(source), MOST_GUESSES), Bucket(_hashed(email), MOST_GUESSES_FROM_ANYWHERE)]


async def count_challenge(connection: Connection, asker: str) -> None:
    """Each passkey challenge is a row, so asking for them is limited too."""
    if not await guesses.count(connection, _hashed("challenges") + _hashed(asker), _MOST_CHALLENGES, GUESS_PERIOD):
        raise Throttled("too_many_attempts", "Too many passkey challenges were asked for. Wait a few minutes.")


async def forgive_guesses(tx: Connection, person: User) -> None:
    await guesses.forget(tx, [_hashed(str(person.id)), _hashed(person.email)])


def _hashed(text: str) -> bytes:
    return hashlib.sha256(text.encode()).digest()


def require_long_enough(password: str) -> None:
    if not MIN_LENGTH <= len(password) <= MAX_LENGTH:
        raise Invalid("weak_password", f"A password has {MIN_LENGTH} to {MAX_LENGTH} characters.")


async def hash_new(password: str) -> str:
    require_long_enough(password)
    return await asyncio.to_thread(_hasher.hash, _as_bytes(password))


class Checker:
    """Checks a few passwords at a time. Each kind of check has its own, so a flood of one starves no other."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._turn = asyncio.Semaphore(2)
        self._waiting = 0

    async def matching(self, password: str, hashes: list[str], buckets: list[Bucket]) -> list[str]:
        """Those of `hashes` that are of this password. Raises Throttled."""
        if self._waiting >= _MOST_WAITING:
            raise Throttled("too_many_attempts", "Too many passwords are being checked. Try again in a moment.")
        self._waiting += 1
        try:
            async with self._turn:
                # Counted first, so that guesses made at once all count. Given back only if right for every account,
                # or an account of the same address in another organization would buy guesses at this one.
                await self._count(buckets)
                found = await asyncio.to_thread(_matching, password, hashes)
                if found and len(found) == len(hashes):
                    async with self._database.connection() as connection:
                        await guesses.give_back(connection, [bucket.name for bucket in buckets])
                return found
        finally:
            self._waiting -= 1

    async def _count(self, buckets: list[Bucket]) -> None:
        async with self._database.connection() as connection:
            for bucket in buckets:
                if not await guesses.count(connection, bucket.name, bucket.size, GUESS_PERIOD):
                    minutes = GUESS_PERIOD // timedelta(minutes=1)
                    raise Throttled("too_many_attempts", f"Too many wrong passwords. Wait up to {minutes} minutes.")


def _matching(password: str, hashes: list[str]) -> list[str]:
    # With nobody to check, the answer must take as long as if there were.
    return [known for known in hashes or [_decoy()] if _verifies(known, password)]


def _verifies(known: str, password: str) -> bool:
    try:
        return _hasher.verify(known, _as_bytes(password))
    except argon2.exceptions.VerificationError:
        return False


def _as_bytes(password: str) -> bytes:
    """The same accented letter is typed as different code points on different systems."""
    return unicodedata.normalize("NFKC", password).encode(errors="backslashreplace")


@cache
def _decoy() -> str:
    return _hasher.hash(secrets.token_bytes(32))
