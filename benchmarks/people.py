"""People with JWTs, and a provider that is only two files: its metadata and its keys."""

import json
import time
from http import HTTPStatus
from http.client import HTTPConnection

from joserfc import jwt
from joserfc.jwk import RSAKey

from gateway.store import organizations, people

IDENTITY = """
identity:
  default:
    oidc: {{issuer: "{issuer}", client_id: remit}}
    personal_agent: {{tools: {tools}, delegation: {delegation}}}
"""


def publish(folder, issuer):
    """Returns the key that signs."""
    key = RSAKey.generate_key(2048, auto_kid=True)
    metadata = {name: f"{issuer}/{name}" for name in ("jwks_uri", "authorization_endpoint", "token_endpoint")}
    (folder / ".well-known").mkdir(parents=True)
    (folder / ".well-known/openid-configuration").write_text(json.dumps({"issuer": issuer, **metadata}))
    (folder / "jwks_uri").write_text(json.dumps({"keys": [key.as_dict(private=False)]}))
    return key


async def add(database, count):
    (organization,) = await organizations.everyone(database)
    emails = [f"person-{number}@example.com" for number in range(count)]
    for email in emails:
        async with database.transaction(organization.id) as tx:
            await people.create(tx, email, "admin", None)
    return emails


def token(key, issuer, audience, email):
    claims = {"iss": issuer, "aud": audience, "exp": int(time.time()) + 12 * 3600}
    claims |= {"sub": email, "email": email, "email_verified": True}
    return jwt.encode({"alg": "RS256", "kid": key.kid}, claims, key)


def show_once(port, path, tokens):
    """So that, like the other agents, these exist before anything is timed."""
    connection = HTTPConnection("127.0.0.1", port)
    for each in tokens:
        connection.request("GET", path, headers={"Authorization": f"Bearer {each}"})
        reply = connection.getresponse()
        body = reply.read()
        if reply.status != HTTPStatus.METHOD_NOT_ALLOWED:  # which only a live caller is told
            raise SystemExit(f"A JWT was refused: {body}")
    connection.close()
