"""A passkey in software, which signs whatever it is told to."""

import base64
import hashlib
import json
import secrets

import cbor2
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from yarl import URL

from tests.support.clients import PRESENCE

PRESENT, VERIFIED, HAS_KEY = 0x01, 0x04, 0x40


def encoded(data):
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()


def decoded(text):
    return base64.urlsafe_b64decode(text + "==")


def sha256(data):
    return hashlib.sha256(data).digest()


class Passkey:
    """`id` is the gateway's, once it is enrolled."""

    def __init__(self, person, id_length=16):
        self.person, self.origin = person, person.admin_url.replace("127.0.0.1", "localhost")
        self.credential_id, self.id, self.user_handle = secrets.token_bytes(id_length), None, None
        self._key = ec.generate_private_key(ec.SECP256R1())

    @classmethod
    async def enrolled(cls, person, presence=PRESENCE):
        self = cls(person)
        self.id = (await self.enrol(presence)).ok()["id"]
        return self

    async def enrol(self, presence=PRESENCE, **oddities):
        made = self.create((await self.person.post("/me/passkeys/challenge")).ok(), **oddities)
        return await self.person.post("/me/passkeys", {"name": "Phone", **made, "presence": presence})

    async def presence(self, *approvals, **oddities):
        """For those approvals; with none, for anything else."""
        return {"passkey": self.sign(await self.challenge(*approvals), **oddities)}

    async def challenge(self, *approvals):
        if approvals:
            return (await self.person.post("/approvals/challenge", {"ids": approvals})).ok()
        return (await self.person.post("/me/challenge")).ok()

    def create(self, challenge, **oddities):
        self.user_handle = challenge["options"]["user"]["id"]
        client_data, data = self._data("create", challenge, HAS_KEY, **oddities)
        point = self._key.public_key().public_numbers()
        key = cbor2.dumps({1: 2, 3: -7, -1: 1, -2: point.x.to_bytes(32), -3: point.y.to_bytes(32)})
        data += bytes(16) + len(self.credential_id).to_bytes(2) + self.credential_id + key
        attestation = cbor2.dumps({"fmt": "none", "attStmt": {}, "authData": data})
        return self._signed(challenge, clientDataJSON=client_data, attestationObject=attestation)

    def sign(self, challenge, **oddities):
        client_data, data = self._data("get", challenge, 0, **oddities)
        signature = self._key.sign(data + sha256(client_data), ec.ECDSA(hashes.SHA256()))
        handle = decoded(self.user_handle)
        return self._signed(
            challenge, clientDataJSON=client_data, authenticatorData=data, signature=signature, userHandle=handle
        )

    def _data(self, kind, challenge, more_flags, flags=PRESENT | VERIFIED, origin=None, rp_id=None, count=0):
        client_data = {
            "type": f"webauthn.{kind}",
            "challenge": challenge["options"]["challenge"],
            "origin": origin or self.origin,
        }
        data = sha256((rp_id or URL(self.origin).host).encode()) + bytes([flags | more_flags]) + count.to_bytes(4)
        return json.dumps(client_data).encode(), data

    def _signed(self, challenge, **response):
        id, response = encoded(self.credential_id), {name: encoded(value) for name, value in response.items()}
        credential = {"id": id, "rawId": id, "type": "public-key", "response": response}
        return {"statement": challenge["statement"], "credential": credential}
