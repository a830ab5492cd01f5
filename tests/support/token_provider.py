"""A small OAuth provider on Authlib: the code flow with PKCE, for public clients, ending in a JWT access token."""

import secrets
import time
from contextlib import asynccontextmanager
from dataclasses import dataclass

from aiohttp import web
from authlib.oauth2 import rfc6749
from authlib.oauth2.rfc6749.grants import AuthorizationCodeGrant
from authlib.oauth2.rfc6749.requests import BasicOAuth2Payload
from authlib.oauth2.rfc7636 import CodeChallenge
from authlib.oauth2.rfc9068 import JWTBearerTokenGenerator
from joserfc import jwt
from joserfc.jwk import ECKey


def claims_of(email):
    return {"sub": f"subject-of-{email}", "email": email, "email_verified": True}


class TokenProvider:
    """`signed_in` is the address of whoever sits at the browser, and consents to everything."""

    def __init__(self):
        self.key = ECKey.generate_key("P-256", auto_kid=True)
        self.issuer, self.signed_in, self.is_down = "", None, False
        self.asked: list[str] = []
        self.issued: list[str] = []

    @asynccontextmanager
    async def serving(self):
        runner = web.ServerRunner(web.Server(self._handle, access_log=None), shutdown_timeout=0.01)
        await runner.setup()
        try:
            await web.TCPSite(runner, "127.0.0.1", 0).start()
            self.issuer = f"http://localhost:{runner.addresses[0][1]}"
            self._server = _Server(self)
            yield self
        finally:
            await runner.cleanup()

    def token(self, email, audience, key=None, **changed):
        """Without the flow. A claim that is changed to None is left out."""
        claims = {"iss": self.issuer, "aud": audience, "exp": int(time.time()) + 3600, "jti": secrets.token_hex(8)}
        claims = {name: value for name, value in (claims | claims_of(email) | changed).items() if value is not None}
        header = {"alg": "ES256", "typ": "at+jwt", "kid": (key and key.kid) or self.key.kid}
        return jwt.encode(header, claims, key or self.key)

    async def _handle(self, request):
        self.asked.append(request.path)
        match request.path:
            case _ if self.is_down:
                return web.Response(status=503)
            case "/.well-known/openid-configuration":
                return web.json_response(self._metadata())
            case "/keys":
                return web.json_response({"keys": [self.key.as_dict(private=False)]})
            case "/register":
                wanted = await request.json()
                client = _Client(secrets.token_hex(8), wanted["redirect_uris"])
                self._server.clients[client.id] = client
                registered = wanted | {"client_id": client.id, "token_endpoint_auth_method": "none"}
                return web.json_response(registered, status=201)
            case "/authorize":
                asking, user = _Request(request, request.query), _User(self.signed_in)
                grant = self._server.get_consent_grant(asking, user)
                return self._server.create_authorization_response(asking, user, grant=grant)
            case "/token":
                return self._server.create_token_response(_Request(request, await request.post()))
        return web.Response(status=404)

    def _metadata(self):
        return {
            "issuer": self.issuer,
            "jwks_uri": f"{self.issuer}/keys",
            **{f"{name}_endpoint": f"{self.issuer}/{path}" for name, path in _ENDPOINTS.items()},
            "response_types_supported": ["code"],
            "grant_types_supported": ["authorization_code"],
            "token_endpoint_auth_methods_supported": ["none"],
            "code_challenge_methods_supported": ["S256"],
        }


_ENDPOINTS = {"authorization": "authorize", "token": "token", "registration": "register"}


@dataclass
class _User:
    email: str

    def get_user_id(self):
        return claims_of(self.email)["sub"]


@dataclass
class _Client(rfc6749.ClientMixin):
    id: str
    redirect_uris: list[str]

    def get_client_id(self):
        return self.id

    def get_allowed_scope(self, scope):
        return scope or ""

    def check_redirect_uri(self, redirect_uri):
        return redirect_uri in self.redirect_uris

    def check_endpoint_auth_method(self, method, endpoint):
        return method == "none"

    def check_response_type(self, response_type):
        return response_type == "code"

    def check_grant_type(self, grant_type):
        return grant_type == "authorization_code"


class _Code(rfc6749.AuthorizationCodeMixin):
    def __init__(self, text, request):
        self.text, self.user, self._asked = text, request.user, request.payload.data
        self.code_challenge = self._asked["code_challenge"]
        self.code_challenge_method = self._asked["code_challenge_method"]

    def get_redirect_uri(self):
        return self._asked["redirect_uri"]

    def get_scope(self):
        return self._asked.get("scope")


class _Request(rfc6749.OAuth2Request):
    def __init__(self, request, fields):
        super().__init__(request.method, str(request.url), headers=request.headers)
        self.payload = BasicOAuth2Payload(dict(fields))

    @property
    def form(self):
        return self.payload.data

    args = form


class _Grant(AuthorizationCodeGrant):
    TOKEN_ENDPOINT_AUTH_METHODS = ["none"]

    def save_authorization_code(self, code, request):
        self.server.codes[code] = _Code(code, request)

    def query_authorization_code(self, code, client):
        return self.server.codes.get(code)

    def delete_authorization_code(self, authorization_code):
        del self.server.codes[authorization_code.text]

    def authenticate_user(self, authorization_code):
        return authorization_code.user


class _Tokens(JWTBearerTokenGenerator):
    def __init__(self, provider):
        super().__init__(provider.issuer, "ES256")
        self._provider = provider

    def resolve_jwks(self):
        return self._provider.key

    def get_audiences(self, client, user, scope, request):
        return request.payload.data["resource"]

    def get_extra_claims(self, client, grant_type, user, scope, request):
        return claims_of(user.email) if "email" in scope.split() else {}


class _Server(rfc6749.AuthorizationServer):
    def __init__(self, provider):
        super().__init__()
        self.clients, self.codes, self._provider = {}, {}, provider
        self.register_grant(_Grant, [CodeChallenge()])
        self.register_token_generator("default", _Tokens(provider))

    def query_client(self, client_id):
        return self.clients.get(client_id)

    def save_token(self, token, request):
        self._provider.issued.append(token["access_token"])

    def send_signal(self, name, *arguments, **options):
        """Nobody listens."""

    def create_oauth2_request(self, request):
        return request

    def handle_response(self, status, body, headers):
        if isinstance(body, dict):
            return web.Response(status=status, body=web.json_response(body).body, headers=headers)
        return web.Response(status=status, text=body, headers=headers)
