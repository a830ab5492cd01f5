"""One attempt to hand a message to a destination: a Standard Webhook, or an Apprise service."""

import asyncio
import base64
import hmac
import json
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from http import HTTPStatus

import aiohttp

from gateway.catalogue.apprise_urls import apprise_for
from gateway.catalogue.destinations import Destination
from gateway.jobs.messages import Message

TIMEOUT_SECONDS = 20


@dataclass(frozen=True, slots=True)
class Failure:
    why: str  # in our own words: an exception's or a receiver's may quote the URL
    is_final: bool = False
    retry_after: float = 0


async def send(destination: Destination, message: Message) -> Failure | None:
    try:
        async with asyncio.timeout(TIMEOUT_SECONDS):
            return await (_post if destination.channel == "webhook" else _hand_to_apprise)(destination, message)
    except TimeoutError:
        return Failure(f"no answer in {TIMEOUT_SECONDS} seconds")
    except aiohttp.ClientSSLError:
        return Failure("TLS failed; check the receiver's certificate")
    except aiohttp.ClientConnectorDNSError:
        return Failure("the host's name was not found")
    except aiohttp.ClientConnectorError:
        return Failure("could not connect")
    except Exception as error:
        return Failure(f"could not be sent ({type(error).__name__})")


async def _post(destination: Destination, message: Message) -> Failure | None:
    body = json.dumps({"type": message.type, "timestamp": message.at.isoformat(), "data": message.data}).encode()
    now = str(int(time.time()))
    signed = f"{message.id}.{now}.".encode() + body
    signatures = (base64.b64encode(hmac.digest(key, signed, "sha256")).decode() for key in destination.signing_keys)
    headers = {
        "content-type": "application/json",
        "user-agent": "Remit",
        "webhook-id": message.id,
        "webhook-timestamp": now,
        "webhook-signature": " ".join(f"v1,{signature}" for signature in signatures),
    }
    async with (
        aiohttp.ClientSession(cookie_jar=aiohttp.DummyCookieJar()) as http,
        http.post(destination.url, data=body, headers=headers, allow_redirects=False) as reply,
    ):
        if 200 <= reply.status < 300:
            return None
        why = f"answered {reply.status}{'; redirects are not followed' if 300 <= reply.status < 400 else ''}"
        wait = reply.headers.get("Retry-After", "")
        return Failure(why, reply.status == HTTPStatus.GONE, float(wait) if wait.isdecimal() else 0)


async def _hand_to_apprise(destination: Destination, message: Message) -> Failure | None:
    def notify() -> bool:
        sender = apprise_for(destination.url)
        return bool(sender.notify(message.text, message.title, body_format="text", timeout=TIMEOUT_SECONDS))

    # A thread of its own: in the loop's pool, a stuck service would hold up other destinations and name look-ups.
    thread = ThreadPoolExecutor(1, "apprise")
    try:
        is_sent = await asyncio.wrap_future(thread.submit(notify))
    finally:
        thread.shutdown(wait=False)
    return None if is_sent else Failure("the service refused it, or could not be reached")
