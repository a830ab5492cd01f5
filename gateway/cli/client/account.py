"""Signing in and out, and one's own password and API tokens."""

from typing import Annotated

import typer

from gateway.cli.client import api, browser, output, saved
from gateway.cli.client.options import Id, Life
from gateway.cli.help import Commands
from gateway.cli.terminal import AsJson, PasswordStdin, ask_password, fail
from gateway.core import tokens

app = Commands()
api_token = Commands("List and revoke your own API tokens.")
app.add_typer(api_token, name="api-token")


@app.command()
def login(
    email: Annotated[str | None, typer.Option("--email", metavar="EMAIL", help="Asked for unless given.")] = None,
    in_browser: Annotated[bool, typer.Option("--browser", help="For single sign-on, or a passkey.")] = False,
    url: Annotated[str | None, typer.Option("--url", metavar="URL", help="The admin listener.")] = None,
    organization: Annotated[str | None, typer.Option(metavar="NAME", help="If you belong to several.")] = None,
    life: Life = None,
    password_stdin: PasswordStdin = False,
    as_json: AsJson = False,
) -> None:
    """Sign in to a gateway.

    An API token is kept for the other commands. With --json it is printed instead.
    """
    url = api.admin_url(url)
    if in_browser:
        if email or organization or password_stdin:
            fail("With --browser you say who you are there. Leave out --email, --organization and --password-stdin.", 2)
        issued = browser.sign_in(url, life)
    else:
        email = (email or typer.prompt("E-mail")).strip()
        password = ask_password("Password", password_stdin)
        wanted = {"email": email, "password": password, "organization": organization, "ttl_seconds": life}
        issued = api.admin_client(url, None).call("POST", "/tokens", wanted)
    if not as_json:
        saved.remember(url, issued["token"])
    output.done(issued | {"url": url}, as_json, "Signed in to {url} until {expires_at}.")


@app.command()
def logout(as_json: AsJson = False) -> None:
    """Sign out, and revoke the token that was kept."""
    url = api.admin_url()
    token = tokens.parse(saved.read().tokens.get(url, ""))
    if token is None:
        fail(f"No token is kept for {url}.", 3)
    client = api.admin_client(url, token.text)
    try:
        for known in client.items("/tokens"):
            if known["prefix"] == token.prefix:
                client.call("DELETE", api.path_of("tokens", known["id"]))
    except api.Refused as refused:
        if refused.status != 401:  # dead already
            raise
    saved.forget(url)
    output.done({"url": url}, as_json, "Signed out of {url}.")


@app.command()
def whoami(as_json: AsJson = False) -> None:
    """Show who you are and what your role holds."""
    output.details(api.signed_in().call("GET", "/me"), as_json, ("email", "organization", "role", "permissions"))


@app.command("password")
def change_password(password_stdin: PasswordStdin = False, as_json: AsJson = False) -> None:
    """Change your password.

    On standard input, the old one comes first.
    """
    client = api.signed_in()
    change = {
        "presence": api.presence(password_stdin),
        "password": ask_password("New password", password_stdin, twice=True),
    }
    output.done(
        client.call("PUT", "/me/password", change), as_json, "Changed. Your other tokens and sign-ins are revoked."
    )


@api_token.command("list")
def list_tokens(as_json: AsJson = False) -> None:
    """List your API tokens, the dead ones too."""
    found = map(output.with_state, api.signed_in().items("/tokens"))
    output.listing(found, as_json, ("id", "prefix", "state", "created_at", "expires_at"), "No API tokens.")


@api_token.command("revoke")
def revoke_token(token_id: Id, as_json: AsJson = False) -> None:
    """Revoke an API token."""
    output.done(api.signed_in().call("DELETE", api.path_of("tokens", token_id)), as_json, "Revoked {prefix}.")
