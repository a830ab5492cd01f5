"""Gitea lets an admin's token act as anyone. Each way is tried on Gitea itself, and then through the gateway."""

import gzip
from dataclasses import dataclass

import pytest

from tests.support.wire import LAST_CHUNK, chunk, exchange, head

JSON = "application/json"
FORM = "application/x-www-form-urlencoded"
MULTIPART = "multipart/form-data; boundary=b"


@dataclass
class Attempt:
    """To open an issue in another's name."""

    query: str = ""
    content_type: str | None = JSON
    body: bytes = b'{"title": "t"}'
    headers: tuple[str, ...] = ()
    chunked: bool = False

    async def send(self, url, path, token):
        framing = "Transfer-Encoding: chunked" if self.chunked else f"Content-Length: {len(self.body)}"
        typed = [f"Content-Type: {self.content_type}"] if self.content_type else []
        opening = head(f"POST {path}?{self.query}", framing, *typed, *self.headers, token=token)
        return await exchange(url, opening + (chunk(self.body) + LAST_CHUNK if self.chunked else self.body))


def parts(disposition, value, *, newline="\r\n", extra=""):
    text = (
        '--b\nContent-Disposition: form-data; name="title"\n\nt\n'
        f"--b\nContent-Disposition: form-data; {disposition}\n{extra}\n{value}\n--b--\n"
    )
    return text.replace("\n", newline).encode()


def by_field(name, value):
    """The ways that Gitea heeds, and those that it does not."""
    escaped = f"%{ord(name[0]):x}{name[1:]}"
    form, multipart = f"title=t&{name}={value}".encode(), parts(f'name="{name}"', value)
    heeded = {
        "query": Attempt(f"{name}={value}"),
        "query, percent-encoded": Attempt(f"{escaped}={value}"),
        "form": Attempt("", FORM, form),
        "form, percent-encoded": Attempt("", FORM, f"title=t&{escaped}={value}".encode()),
        "form, chunked": Attempt("", FORM, form, chunked=True),
        "form, with a charset": Attempt("", f"{FORM} ; charset=latin9", form),
        "form, type in mixed case": Attempt("", "Application/X-WWW-form-urlencoded", form),
        "form, said to be compressed": Attempt("", FORM, form, ("Content-Encoding: gzip",)),
        "form, type dropped by Connection": Attempt("", FORM, form, ("Connection: content-type",)),
        "multipart": Attempt("", MULTIPART, multipart),
        "multipart, chunked": Attempt("", MULTIPART, multipart, chunked=True),
        "multipart, unquoted": Attempt("", MULTIPART, parts(f"NAME={name}", value)),
        "multipart, extended name": Attempt("", MULTIPART, parts(f"name*=utf-8''{escaped}", value)),
        "multipart, empty filename": Attempt("", MULTIPART, parts(f'name="{name}"; filename=""', value)),
        "multipart, bare line feeds": Attempt("", MULTIPART, parts(f'name="{name}"', value, newline="\n")),
        "multipart, with a preamble": Attempt("", MULTIPART, b"hello\r\n" + multipart),
    }
    unheeded = {
        "query, upper case": Attempt(f"{name.upper()}={value}"),
        "query, after a semicolon": Attempt(f"a=b;{name}={value}"),
        "query, encoded twice": Attempt(f"{escaped.replace('%', '%25')}={value}"),
        "form, upper case": Attempt("", FORM, f"title=t&{name.upper()}={value}".encode()),
        "form, compressed": Attempt("", FORM, gzip.compress(form), ("Content-Encoding: gzip",)),
        "form, no type": Attempt("", None, form),
        "form, no type, chunked": Attempt("", None, form, chunked=True),
        "form, as text": Attempt("", "text/plain", form),
        "form, type in a parameter": Attempt("", f'text/plain; x="{FORM}"', form),
        "form, second of two types": Attempt("", f"text/plain, {FORM}", form),
        "multipart, no type": Attempt("", None, multipart),
        "json": Attempt(body=f'{{"title": "t", "{name}": "{value}"}}'.encode()),
    }
    return heeded, unheeded


async def succeeding(ways, url, path, token):
    """The ways by which Gitea took the caller for `other`."""
    replies = {way: await attempt.send(url, path, token) for way, attempt in ways.items()}
    return {way for way, reply in replies.items() if reply.status == 201 and reply.json["user"]["login"] == "other"}


@pytest.fixture
def assert_stopped(remit, gitea, boss, agent, repository):
    issues = f"{repository}/issues"

    async def issues_by_other():
        return int((await boss.get(f"{issues}?created_by=other&limit=1")).headers["X-Total-Count"])

    async def check(heeded, unheeded):
        ways = heeded | unheeded
        assert await succeeding(ways, gitea.url, f"/api/v1{issues}", boss.token) == set(heeded)
        assert await issues_by_other() == len(heeded)

        assert await succeeding(ways, remit.agents_url, f"/gitea{issues}", agent.token) == set()
        assert await issues_by_other() == len(heeded)
        assert (await Attempt().send(remit.agents_url, f"/gitea{issues}", agent.token)).status == 201

    return check


async def test_no_header_makes_the_agent_another_user(gitea, assert_stopped):
    heeded = {name: Attempt(headers=(f"{name}: other",)) for name in ("Sudo", "sudo", "SUDO")}
    heeded["named by Connection"] = Attempt(headers=("Sudo: other", "Connection: sudo"))
    unheeded = {"second Authorization": Attempt(headers=(f"Authorization: token {gitea.tokens['other']}",))}

    await assert_stopped(heeded, unheeded)


async def test_no_sudo_field_makes_the_agent_another_user(assert_stopped):
    await assert_stopped(*by_field("sudo", "other"))


@pytest.mark.parametrize("field", ["token", "access_token"])
async def test_no_field_with_another_users_token_makes_the_agent_that_user(gitea, assert_stopped, field):
    await assert_stopped(*by_field(field, gitea.tokens["other"]))
