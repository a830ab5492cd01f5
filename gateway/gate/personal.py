"""Binds a person's JWT to their personal agent. Only the MCP surface asks here, so a JWT works on no other."""

import asyncio
import time
from datetime import UTC, datetime
from weakref import WeakValueDictionary

from gateway import logs
from gateway.catalogue.model import Catalogue, LiveCatalogue
from gateway.core import tokens
from gateway.core.model import MAX_CREDENTIAL_LIFE, MAX_DECLARED_TOOLS, Tool
from gateway.core.reasons import Reason, Refusal
from gateway.core.text import storable
from gateway.gate.access_tokens import AccessToken, AccessTokens
from gateway.identity.provider import Providers
from gateway.store import database, identities, organizations, personal_agents, token_holders
from gateway.store.database import DEADLINE_SECONDS, Database, Unavailable
from gateway.store.gate import Caller
from gateway.store.organizations import Organization
from gateway.store.people import User
from gateway.store.personal_agents import MAX_TOKENS_AN_HOUR, Admission

_MAX_REMEMBERED = 100_000


class PersonalAgents:
    """Like `Authenticator`, it remembers whose a token is, and nothing about its being alive."""

    def __init__(self, database: Database, catalogue: LiveCatalogue, providers: Providers, mcp_url: str) -> None:
        self._database, self._catalogue, self._mcp_url = database, catalogue, mcp_url
        self._tokens = AccessTokens(providers)
        self._genuine: dict[tuple[str, bytes], Caller] = {}
        self._genuine_under = catalogue.current
        self._turns = WeakValueDictionary[tuple[str, str], asyncio.Lock]()
        providers.on_withdrawal.append(self._forget)

    async def caller(self, bearer: str, upstream: str, source: str) -> Caller | None:
        """`upstream` is the one that the path names, if it does. Raises Refusal or Unavailable."""
        catalogue = self._catalogue.current
        if catalogue is not self._genuine_under or len(self._genuine) >= _MAX_REMEMBERED:
            self._forget()  # a reload may have dropped an issuer
        upstream = upstream if upstream in catalogue.upstreams else ""
        genuine, key = self._genuine, (upstream, tokens.hash_of(bearer))
        if known := genuine.get(key):
            return known
        audiences = [self._mcp_url, f"{self._mcp_url}/{upstream}"] if upstream else [self._mcp_url]
        if (token := await self._tokens.verified(bearer, catalogue, audiences)) is None:
            return None
        # A person's first calls take turns, so that one person never holds more than one connection.
        claims = next(iter(token.claims.values()))
        turn = self._turns.setdefault((claims["iss"], claims["sub"]), asyncio.Lock())
        try:
            async with asyncio.timeout(2 * DEADLINE_SECONDS), turn:
                if key not in genuine:
                    organization = await self._organization(token, catalogue, upstream)
                    genuine[key] = await self._admit(token, catalogue, organization, source)
        except TimeoutError:
            raise Unavailable("TimeoutError") from None
        return genuine[key]

    def _forget(self) -> None:
        """With a new dictionary, so that a token whose admission is under way lands in the old one."""
        self._genuine, self._genuine_under = {}, self._catalogue.current

    async def _organization(self, token: AccessToken, catalogue: Catalogue, upstream: str) -> Organization:
        """Of several with one issuer: that of the upstream in the path, or else the only one with this person."""
        names = [name for name in token.claims if catalogue.upstream(name, upstream)] or list(token.claims)
        found = [each for each in await organizations.everyone(self._database) if each.name in names]
        if len(names) > 1:
            known = [(each, person) for each in found if (person := await self._person_in(each, token))]
            found = [each for each, person in known if not person.offboarded_at] or [each for each, _ in known]
        if len(found) != 1:
            raise _refused("The token does not single out an organization. Connect to /mcp/ and an upstream's name.")
        return found[0]

    async def _person_in(self, organization: Organization, token: AccessToken) -> User | None:
        async with self._database.transaction(organization.id) as tx:
            return await token_holders.candidate(tx, token.claims[organization.name])

    async def _admit(
        self, token: AccessToken, catalogue: Catalogue, organization: Organization, source: str, *, alone: bool = False
    ) -> Caller:
        claims, identity = token.claims[organization.name], catalogue.identity(organization.name)
        latest = time.time() + MAX_CREDENTIAL_LIFE.total_seconds()
        client = claims.get("client_id") or claims.get("azp") or "an MCP client"
        by = identities.author(claims, source)
        try:
            async with self._database.transaction(organization.id) as tx:
                await database.lock(tx, alone=alone)
                if known := await personal_agents.admitted(tx, organization, token.signed_part):
                    return known
                person = await token_holders.resolve(tx, claims, identity, source)
                await token_holders.follow_groups(tx, by, person, claims, identity, alone=alone)
                admission = Admission(
                    organization,
                    person,
                    by,
                    identity.personal_agent,
                    _granted_tools(catalogue, organization.name),
                    token.signed_part,
                    datetime.fromtimestamp(min(latest, claims["exp"]), UTC),
                    storable(f"Personal use through {client}")[:200],
                )
                caller = await personal_agents.admit(tx, admission)
        except token_holders.NeedsLockAlone:
            return await self._admit(token, catalogue, organization, source, alone=True)
        except (identities.Unresolved, token_holders.NotLinked) as unresolved:
            raise _refused(str(unresolved)) from None
        if caller is None:  # only now, so that a demotion has been committed
            detail = f"You have shown {MAX_TOKENS_AN_HOUR} new tokens within an hour. Go on with one of those."
            raise _refused(detail, Reason.RATE_LIMITED)
        return caller


def _granted_tools(catalogue: Catalogue, organization: str) -> list[Tool]:
    tools, groups = catalogue.tools(organization), catalogue.groups(organization)
    listed = catalogue.identity(organization).personal_agent.tools
    names = dict.fromkeys(name for entry in listed for name in groups.get(entry, [entry]))
    granted = [tools[name] for name in names if name in tools][:MAX_DECLARED_TOOLS]
    if left_out := names.keys() - {tool.name for tool in granted}:
        logs.warning("personal_tools_left_out", organization=organization, tools=sorted(left_out))
    return granted


def _refused(why: str, reason: Reason = Reason.UNAUTHENTICATED) -> Refusal:
    """The token is genuine, so its holder may know why. That says what to do, too."""
    logs.sparingly("jwt_refused", why=why)
    return Refusal(reason, why, advice="")
