"""`remit user`, `remit role` and `remit directory-token`."""

from typing import Annotated

import typer

from gateway.cli.client import api, options, output
from gateway.cli.client.options import Id, Life, Yes
from gateway.cli.help import Commands
from gateway.cli.terminal import AsJson, PasswordStdin, confirm, fail

user = Commands("Add, change and offboard people.")
role = Commands("Create and change roles.")
directory_token = Commands("Let a directory add and offboard people, over SCIM.")

Person = Annotated[
    str, typer.Argument(metavar="PERSON", help="An e-mail address or an id.", autocompletion=options.emails)
]
RoleName = Annotated[str, typer.Argument(metavar="ROLE", autocompletion=options.role_names)]
Permissions = Annotated[list[str] | None, typer.Argument(metavar="PERMISSION...", help="As in crm:read or 'crm:*'.")]
_INVITED = "Send {email} this link. It works once, for 7 days:\n\n  {invitation_url}"


def person_id(client: api.Client, person: str) -> str:
    if "@" not in person:
        return person
    found = min(client.items("/users", email=person), key=lambda user: bool(user["offboarded_at"]), default=None)
    if found is None:
        fail(f"Nobody here has the address {person}.", 5)
    return str(found["id"])


@user.command("add")
def add_person(
    email: Annotated[str, typer.Argument(metavar="EMAIL")],
    role_name: Annotated[
        str, typer.Option("--role", metavar="ROLE", help="Their role.", autocompletion=options.role_names)
    ] = "member",
    password_stdin: PasswordStdin = False,
    as_json: AsJson = False,
) -> None:
    """Add a person, and print their invitation link."""
    added = api.signed_in().call_present("POST", "/users", {"email": email, "role": role_name}, password_stdin)
    output.done(added, as_json, _INVITED)


@user.command("invite")
def invite_again(person: Person, password_stdin: PasswordStdin = False, as_json: AsJson = False) -> None:
    """Replace the link of someone who has not joined yet."""
    client = api.signed_in()
    path = api.path_of("users", person_id(client, person), "invitation")
    output.done(client.call_present("POST", path, {}, password_stdin), as_json, _INVITED)


@user.command("list")
def list_people(as_json: AsJson = False) -> None:
    """List people, those who have left too."""
    output.listing(
        api.signed_in().items("/users"), as_json, ("email", "role", "has_password", "offboarded_at"), "Nobody."
    )


@user.command("edit")
def edit_person(
    person: Person,
    role_name: Annotated[
        str | None, typer.Option("--role", metavar="ROLE", help="Their new role.", autocompletion=options.role_names)
    ] = None,
    email: Annotated[str | None, typer.Option("--email", metavar="EMAIL", help="Their new address.")] = None,
    password_stdin: PasswordStdin = False,
    as_json: AsJson = False,
) -> None:
    """Change a person's role or address. Their agents feel it on the next call."""
    options.require_any(role=role_name, email=email)
    client = api.signed_in()
    path = api.path_of("users", person_id(client, person))
    changed = client.call_present("PATCH", path, {"role": role_name, "email": email}, password_stdin)
    output.done(changed, as_json, "{email} has the role {role}.")


@user.command()
def offboard(person: Person, yes: Yes = False, as_json: AsJson = False) -> None:
    """Revoke a person's agents, tokens and sign-ins, for good."""
    client = api.signed_in()
    path = api.path_of("users", person_id(client, person))
    confirm(f"Offboard {person}, and revoke all their agents for good?", yes)
    output.done(client.call("DELETE", path), as_json, "{email} is offboarded.")


@role.command("create")
def create_role(
    name: RoleName, permissions: Permissions = None, password_stdin: PasswordStdin = False, as_json: AsJson = False
) -> None:
    """Create a role."""
    wanted = {"name": name, "permissions": options.split(permissions)}
    output.done(
        api.signed_in().call_present("POST", "/roles", wanted, password_stdin), as_json, "{name}: {permissions}"
    )


@role.command("set")
def set_role(
    name: RoleName, permissions: Permissions = None, password_stdin: PasswordStdin = False, as_json: AsJson = False
) -> None:
    """Replace a role's permissions."""
    change = {"permissions": options.split(permissions)}
    changed = api.signed_in().call_present("PATCH", api.path_of("roles", name), change, password_stdin)
    output.done(changed, as_json, "{name}: {permissions}")


@role.command("list")
def list_roles(as_json: AsJson = False) -> None:
    """List the roles."""
    output.listing(api.signed_in().items("/roles"), as_json, ("name", "permissions"), "No roles.")


@directory_token.command("create")
def create_directory_token(life: Life = None, password_stdin: PasswordStdin = False, as_json: AsJson = False) -> None:
    """Create a directory token. It acts for you, and stops if you leave."""
    created = api.signed_in().call_present("POST", "/directory-tokens", {"ttl_seconds": life}, password_stdin)
    output.done(created, as_json, "For {url}. Shown this once, and good until {expires_at}:\n\n  {token}")


@directory_token.command("list")
def list_directory_tokens(as_json: AsJson = False) -> None:
    """List the directory tokens, the dead ones too."""
    found = map(output.with_state, api.signed_in().items("/directory-tokens"))
    output.listing(found, as_json, ("id", "prefix", "state", "created_at", "expires_at"), "No directory tokens.")


@directory_token.command("revoke")
def revoke_directory_token(token_id: Id, as_json: AsJson = False) -> None:
    """Revoke a directory token."""
    output.done(api.signed_in().call("DELETE", api.path_of("directory-tokens", token_id)), as_json, "Revoked {prefix}.")
