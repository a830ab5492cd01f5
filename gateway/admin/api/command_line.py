"""The last step of `remit login --browser`."""

from typing import Annotated

from pydantic import Field

from gateway.admin.api.endpoint import Body, Endpoints
from gateway.admin.context import Context
from gateway.control import command_line
from gateway.control.sign_in import IssuedKey

api = Endpoints()


class Exchange(Body):
    code: Annotated[str, Field(max_length=1024)]
    verifier: Annotated[str, Field(pattern=r"^[A-Za-z0-9._~-]{43,128}$")]


@api.add("POST /tokens/exchange", 201, keys=())
async def exchange_code(context: Context, source: str, body: Exchange) -> IssuedKey:
    """Trade the code of a sign-in through the browser, and its PKCE verifier, for an API token."""
    return await command_line.exchange(context.control, body.code, body.verifier, source)
