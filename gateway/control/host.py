"""What the host's operator does from the command line, by holding the database's URL."""

from dataclasses import dataclass
from uuid import uuid4

from gateway.catalogue.model import Catalogue
from gateway.control import passwords
from gateway.control.errors import Conflict, NotFound
from gateway.control.sign_in import TOKEN_LIFE, issue_key
from gateway.core.permissions import EVERYTHING
from gateway.core.tokens import TokenKind
from gateway.store import (
    credentials,
    database,
    declarations,
    keys,
    organizations,
    passkeys,
    people,
    role_changes,
    roles,
    sponsors,
    trail,
)
from gateway.store.database import Database
from gateway.store.organizations import Organization
from gateway.store.trail import HOST

ADMIN = "admin"
MEMBER = "member"


@dataclass(frozen=True, slots=True)
class Founded:
    organization: str
    admin: str
    token: str


async def found_organization(db: Database, name: str, admin_email: str, password: str) -> Founded:
    password_hash = await passwords.hash_new(password)
    organization = Organization(uuid4(), name)
    async with db.transaction(organization.id) as tx:
        await database.lock(tx, alone=True)
        if not await organizations.create(tx, organization):
            raise Conflict(
                "organization_exists", f"The organization {name} exists. Name a new one with --organization."
            )
        first_roles = [await roles.create(tx, ADMIN, [EVERYTHING]), await roles.create(tx, MEMBER, [])]
        admin = await people.create(tx, admin_email, ADMIN, password_hash)
        await trail.record_event(tx, "organization_created", HOST, None, name=name, roles=first_roles, admin=admin)
        key = await issue_key(tx, HOST, TokenKind.PERSON, admin.id, TOKEN_LIFE)
    return Founded(name, admin_email, key.token)


async def restore_admin(db: Database, name: str, email: str, password: str) -> Founded:
    """Makes this person an admin with this password, adding them if need be. What they held before stops."""
    password_hash = await passwords.hash_new(password)
    everyone = {organization.name: organization for organization in await organizations.everyone(db)}
    if name not in everyone:
        raise NotFound(f"organization. Name one with --organization: {', '.join(everyone) or 'there is none yet'}")
    async with db.transaction(everyone[name].id) as tx:
        await database.lock(tx, alone=True)
        role = await roles.holding_everything(tx)
        before = await people.find_by_email(tx, email)
        admin = before or await people.create(tx, email, role.name, None)
        await people.set_password_hash(tx, admin.id, password_hash)
        admin = await people.update(tx, admin.id, email, role.name)
        revoked = await keys.revoke_all(tx, admin.id)
        await credentials.revoke_minted_by(tx, HOST, admin.id)
        await role_changes.end_borrowing(tx, HOST)
        await passkeys.remove(tx, admin.id)
        await sponsors.note(tx, admin.id, None)
        await passwords.forgive_guesses(tx, admin)
        await trail.record_event(tx, "admin_restored", HOST, None, person=admin, before=before, keys_revoked=revoked)
        key = await issue_key(tx, HOST, TokenKind.PERSON, admin.id, TOKEN_LIFE)
    return Founded(name, email, key.token)


async def record_catalogue(db: Database, catalogue: Catalogue, everyone: list[Organization]) -> None:
    """Before it takes effect, each organization's trail gets its own part of the catalogue."""
    for organization in everyone:
        tools = list(catalogue.tools(organization.name).values())
        version = catalogue.version(organization.name)
        async with db.transaction(organization.id) as tx:
            await database.lock(tx, alone=True)
            await declarations.remember_routes(tx, tools)
            await trail.record_event(tx, "catalogue_loaded", HOST, None, version=version, tools=tools)
