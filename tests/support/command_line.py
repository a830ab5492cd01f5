"""The browser's part in `remit login --browser`."""

from yarl import URL

from gateway.core.pkce import challenge_of
from tests.support.clients import PASSWORD
from tests.support.visitor import Visitor

VERIFIER = "v" * 43
ASKING = f"/account/command-line?port=50000&state=abc&challenge={challenge_of(VERIFIER)}&ttl=600"


def code_in(allowed):
    back = URL(allowed.headers["Refresh"].partition("url=")[2])
    assert (str(back.origin()), back.query["state"]) == ("http://127.0.0.1:50000", "abc")
    return back.query["code"]


async def code_by_password(remit, person):
    visitor = Visitor(remit)
    await visitor.sign_in(person.email)
    return code_in(await visitor.submit(ASKING, password=PASSWORD))
