"""WebAuthn, with user verification required.

A challenge is the SHA-256 of a short statement: what is being done, by whom, and for an approval the digest of
the call. So an assertion is a signature of that statement, which anyone who has the public key can check later.
"""

import hashlib
import secrets
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Literal
from uuid import UUID

import msgspec
import webauthn
from webauthn.helpers import bytes_to_base64url, options_to_json_dict, parse_authentication_credential_json, structs
from webauthn.registration.verify_registration_response import VerifiedRegistration
from yarl import URL

from gateway.control.errors import Forbidden
from gateway.store import passkeys
from gateway.store.database import Connection
from gateway.store.passkeys import PublicKey
from gateway.store.people import User

CHALLENGE_LIFE = timedelta(minutes=5)

Purpose = Literal["sign_in", "presence", "enrol"]
_VERIFIED = structs.UserVerificationRequirement.REQUIRED
_LONGEST_ID = 1023  # WebAuthn's own limit
_LONGEST_KEY = 4096


class Approves(msgspec.Struct, frozen=True):
    approval: UUID
    digest: str | None


class Statement(msgspec.Struct, frozen=True):
    remit: Purpose
    person: UUID | None
    approves: tuple[Approves, ...]
    nonce: str


@dataclass(frozen=True, slots=True)
class Challenge:
    statement: str  # to be sent back unchanged
    options: dict[str, Any]  # for navigator.credentials


@dataclass(frozen=True, slots=True)
class Signed:
    """What a browser made of a challenge."""

    statement: str
    credential: dict[str, Any]


@dataclass(frozen=True, slots=True)
class Assertion:
    """All that it takes to check the signature again, as the trail keeps it. Bytes are in base64url."""

    passkey_id: UUID
    statement: str
    rp_id: str
    origin: str
    credential_id: str
    public_key: str
    authenticator_data: str
    client_data_json: str
    signature: str

    @property
    def approves(self) -> tuple[Approves, ...]:
        return msgspec.json.decode(self.statement, type=Statement).approves


class Ceremonies:
    """A passkey works only at the host of the admin listener's public URL."""

    def __init__(self, admin_url: str) -> None:
        self._rp_id = URL(admin_url).raw_host or ""
        self._origin = str(URL(admin_url).origin())

    async def enrolment_challenge(self, tx: Connection, organization_id: UUID, person: User) -> Challenge:
        statement = await _issue(tx, "enrol", person.id)
        options = webauthn.generate_registration_options(
            rp_id=self._rp_id,
            rp_name="Remit",
            user_name=person.email,
            user_id=organization_id.bytes + person.id.bytes,
            challenge=_challenge_of(statement),
            exclude_credentials=_descriptors(await passkeys.public_keys(tx, person.id)),
            authenticator_selection=structs.AuthenticatorSelectionCriteria(
                resident_key=structs.ResidentKeyRequirement.REQUIRED, user_verification=_VERIFIED
            ),
        )
        return Challenge(statement, options_to_json_dict(options))

    async def enrolled(self, tx: Connection, person_id: UUID, signed: Signed) -> VerifiedRegistration:
        challenge = await _take(tx, signed, "enrol", person_id)
        # The library raises all kinds of errors for a malformed credential, and each means the same.
        with suppress(Exception):
            made = webauthn.verify_registration_response(
                credential=signed.credential,
                expected_challenge=challenge,
                expected_rp_id=self._rp_id,
                expected_origin=self._origin,
                require_user_verification=True,
            )
            if len(made.credential_id) <= _LONGEST_ID and len(made.credential_public_key) <= _LONGEST_KEY:
                return made
        raise self._not_accepted()

    async def challenge(
        self, connection: Connection, person_id: UUID | None, approves: Sequence[Approves] = ()
    ) -> Challenge:
        """For a person's presence; with no person, for signing in."""
        statement = await _issue(connection, "presence" if person_id else "sign_in", person_id, approves)
        options = webauthn.generate_authentication_options(
            rp_id=self._rp_id,
            challenge=_challenge_of(statement),
            allow_credentials=_descriptors(await passkeys.public_keys(connection, person_id) if person_id else []),
            user_verification=_VERIFIED,
        )
        return Challenge(statement, options_to_json_dict(options))

    async def verified(self, tx: Connection, person_id: UUID, signed: Signed, purpose: Purpose) -> Assertion:
        """Uses the challenge up, once `tx` commits."""
        challenge = await _take(tx, signed, purpose, person_id if purpose == "presence" else None)
        theirs = {key.credential_id: key for key in await passkeys.public_keys(tx, person_id)}
        try:
            credential = parse_authentication_credential_json(signed.credential)
            key = theirs[credential.raw_id]
            result = webauthn.verify_authentication_response(
                credential=credential,
                expected_challenge=challenge,
                expected_rp_id=self._rp_id,
                expected_origin=self._origin,
                credential_public_key=key.public_key,
                credential_current_sign_count=key.sign_count,
                require_user_verification=True,
            )
        except Exception:
            raise self._not_accepted() from None
        await passkeys.note_use(tx, key.id, result.new_sign_count)
        reply = credential.response
        evidence = (
            key.credential_id,
            key.public_key,
            reply.authenticator_data,
            reply.client_data_json,
            reply.signature,
        )
        return Assertion(key.id, signed.statement, self._rp_id, self._origin, *map(bytes_to_base64url, evidence))

    def claimed_owner(self, signed: Signed) -> tuple[UUID, UUID]:
        """The organization and the person that a passkey says it belongs to, as yet unchecked."""
        with suppress(Exception):
            handle = parse_authentication_credential_json(signed.credential).response.user_handle or b""
            return UUID(bytes=handle[:16]), UUID(bytes=handle[16:])
        raise self._not_accepted()

    def _not_accepted(self) -> Forbidden:
        mend = f"Use one that you enrolled here, at {self._origin}."
        return Forbidden("presence_failed", f"That passkey was not accepted. {mend}")


async def _issue(
    connection: Connection, purpose: Purpose, person_id: UUID | None, approves: Sequence[Approves] = ()
) -> str:
    statement = msgspec.json.encode(Statement(purpose, person_id, tuple(approves), secrets.token_hex())).decode()
    await passkeys.add_challenge(connection, _challenge_of(statement), CHALLENGE_LIFE)
    return statement


async def _take(tx: Connection, signed: Signed, purpose: Purpose, person_id: UUID | None) -> bytes:
    challenge = _challenge_of(signed.statement)
    if await passkeys.take_challenge(tx, challenge):
        statement = msgspec.json.decode(signed.statement, type=Statement)
        if (statement.remit, statement.person) == (purpose, person_id):
            return challenge
    raise Forbidden("presence_failed", "That challenge has expired, was used, or is for something else. Try again.")


def _challenge_of(statement: str) -> bytes:
    return hashlib.sha256(statement.encode(errors="replace")).digest()


def _descriptors(keys: list[PublicKey]) -> list[structs.PublicKeyCredentialDescriptor]:
    return [structs.PublicKeyCredentialDescriptor(key.credential_id) for key in keys]
