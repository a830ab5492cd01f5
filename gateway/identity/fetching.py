"""One request to a provider: brief, bounded, and to exactly the address given."""

from collections.abc import Mapping

import aiohttp
import msgspec

from gateway.identity.errors import ProviderUnavailable

TIMEOUT_SECONDS = 5
MAX_BYTES = 2**19


async def fetch[T](
    what: str, url: str, shape: type[T], form: Mapping[str, str] | None = None, authorization: str | None = None
) -> T:
    """A GET, or a POST of `form`. `what` names the address in errors. Raises ProviderUnavailable."""
    headers = {"Accept": "application/json", "Accept-Encoding": "identity"}
    if authorization:
        headers["Authorization"] = authorization
    try:
        async with (
            aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(TIMEOUT_SECONDS), auto_decompress=False) as client,
            client.request("POST" if form else "GET", url, data=form, headers=headers, allow_redirects=False) as reply,
        ):
            if reply.status != 200:
                raise ProviderUnavailable(f"its {what} answered with status {reply.status}")
            body = bytearray()
            async for piece in reply.content.iter_any():
                body += piece
                if len(body) > MAX_BYTES:
                    raise ProviderUnavailable(f"its {what} sent more than {MAX_BYTES >> 10} KiB")
        return msgspec.json.decode(body, type=shape)
    except (aiohttp.ClientError, OSError) as error:
        raise ProviderUnavailable(f"its {what} could not be reached ({type(error).__name__})") from None
    except msgspec.DecodeError, ValueError, RecursionError:
        raise ProviderUnavailable(f"its {what} did not send the JSON that OpenID Connect describes") from None
