"""An OpenID provider on loopback that signs whatever a test tells it to, and someone who signs in through it."""

import base64
import hashlib
import html
import json
import re
import secrets
import time
from http.cookies import SimpleCookie

from aiohttp import web
from joserfc import jwk, jws, jwt
from yarl import URL

from tests.support.authenticator import Passkey
from tests.support.clients import Client
from tests.support.visitor import COOKIE, Visitor, cookie_of

CLIENT_ID, CLIENT_SECRET = "remit", "client-secret-91c4"


def new_key():
    return jwk.ECKey.generate_key("P-256", auto_kid=True)


def account(name="newcomer", **claims):
    return {"sub": f"subject-{name}", "email": f"{name}@example.com", "email_verified": True, **claims}


class ScriptedProvider:
    """`replies` replaces the handler of a path, and `asked` lists the paths that were requested."""

    def __init__(self):
        self.keys, self.metadata, self.replies, self.userinfo = [new_key()], {}, {}, None
        self.asked, self.redemptions, self._codes = [], [], {}

    @classmethod
    async def started(cls, aiohttp_raw_server):
        self = cls()
        self.issuer = f"http://127.0.0.1:{(await aiohttp_raw_server(self._handle)).port}"
        return self

    def entry(self, organization="default", more="", oidc=f"client_secret: {CLIENT_SECRET}"):
        """Its line under `identity:`."""
        return f"  {organization}: {{oidc: {{issuer: '{self.issuer}', client_id: {CLIENT_ID}, {oidc}}}, {more}}}\n"

    def token(self, claims, key=None, header=None):
        """A claim that is None is left out."""
        key, now = key or self.keys[0], int(time.time())
        claims = {"iss": self.issuer, "aud": CLIENT_ID, "iat": now, "exp": now + 300, **claims}
        header = header or {"alg": "ES256", "kid": key.kid}
        present = {name: value for name, value in claims.items() if value is not None}
        return jwt.encode(
            header, present, key, registry=jws.JWSRegistry(None, [header["alg"]], strict_check_header=False)
        )

    def authorize(self, url, claims, sign=None):
        """The path and query that the browser is sent back to."""
        asked, code = URL(url).query, secrets.token_hex()
        self._codes[code] = asked, (sign or self.token)({"nonce": asked["nonce"], **claims})
        return URL(asked["redirect_uri"]).with_query(code=code, state=asked["state"]).relative()

    async def _handle(self, request):
        self.asked.append(request.path)
        if request.path in self.replies:
            return await self.replies[request.path](request)
        if request.path == "/token":
            return self._redeem(await request.post(), request.headers.get("Authorization"))
        if request.path == "/keys":
            return web.json_response({"keys": [key.as_dict(private=key.key_type == "oct") for key in self.keys]})
        if request.path == "/userinfo":
            assert request.headers["Authorization"] == "Bearer opaque"
            return web.json_response(self.userinfo)
        paths = {"jwks_uri": "/keys", "authorization_endpoint": "/authorize", "token_endpoint": "/token"}
        paths |= {"userinfo_endpoint": "/userinfo"} if self.userinfo else {}
        addresses = {name: self.issuer + path for name, path in paths.items()}
        return web.json_response({"issuer": self.issuer, **addresses, **self.metadata})

    def _redeem(self, form, authorization):
        """A code may be redeemed again, so that only the gateway stands against a replay."""
        self.redemptions.append((form, authorization))
        asked, token = self._codes[form["code"]]
        challenge = base64.urlsafe_b64encode(hashlib.sha256(form["code_verifier"].encode()).digest()).decode()[:43]
        expected = asked["code_challenge_method"], asked["code_challenge"], asked["redirect_uri"]
        if expected != ("S256", challenge, form["redirect_uri"]):
            return web.json_response({"error": "invalid_grant"}, status=400)
        return web.json_response({"id_token": token, "access_token": "opaque", "token_type": "Bearer"})


class Employee(Visitor):
    def __init__(self, remit, provider, organization="default"):
        super().__init__(remit)
        self.remit, self.provider, self.organization, self.attempt = remit, provider, organization, None

    async def begin(self, query=""):
        """The provider's URL."""
        host = {"Host": URL(self.remit.gateway.admin_url).authority}
        reply = await self._client.get(f"/sign-in/oidc/{self.organization}?{query}", headers=host)
        assert reply.status == 303, reply.body
        self.attempt = SimpleCookie(reply.headers["Set-Cookie"])["remit_attempt"].value
        return reply.headers["Location"]

    async def come_back(self, back, node=None):
        cookies = {"Cookie": f"remit_attempt={self.attempt}; {COOKIE}={self.cookie}"}
        reply = await Client(self.remit.http, (node or self.remit).admin_url, None).get(str(back), headers=cookies)
        if cookie := cookie_of(reply):
            self.cookie = cookie.value
        return reply

    async def sign_on(self, claims, query="", sign=None):
        return await self.come_back(self.provider.authorize(await self.begin(query), claims, sign))

    async def voucher(self, claims):
        page = await self.sign_on({"auth_time": int(time.time()), **claims}, "afresh=1")
        return re.search(r'name="voucher" value="([^"]+)"', page.body.decode())[1]

    async def enrol(self, **proof):
        self.passkey = Passkey(self.remit.admin)
        made = self.passkey.create((await self.submit("/account/passkeys/challenge")).ok())
        return await self.submit("/account/passkeys", name="Phone", new_passkey=json.dumps(made), **proof)

    async def submit_present(self, path, **form):
        signed = self.passkey.sign((await self.submit("/account/challenge")).ok())
        return await self.submit(path, passkey=json.dumps(signed), **form)


def refusal_of(reply):
    """Of a page that has signed nobody in."""
    assert reply.status in (401, 403) and cookie_of(reply) is None, reply.status
    return html.unescape(re.search(r'role="alert">([^<]+)', reply.body.decode())[1])
