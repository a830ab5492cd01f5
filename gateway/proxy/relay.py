"""The upstream's reply, passed on to the agent."""

import socket
import struct

from aiohttp import HttpVersion11, web

from gateway.gate.forward import Answer
from gateway.proxy.whole import WholeReply

# aiohttp writes a head as UTF-8: it raises on a control character, and loses a byte that was not UTF-8.
# Such a byte is Latin-1 by HTTP's tradition, so it is sent as that character.
_WRITABLE = {
    **{control: " " for control in (*range(0x20), 0x7F) if control != ord("\t")},
    **{0xDC00 + byte: chr(byte) for byte in range(0x80, 0x100)},
}
_RESET_ON_CLOSE = struct.pack("ii", 1, 0)


class _Streamed(web.StreamResponse):
    async def _prepare_headers(self) -> None:
        """aiohttp calls an untyped body binary, and a client that believes it no longer reads it as text."""
        typed = "Content-Type" in self.headers
        await super()._prepare_headers()
        if not typed:
            self.headers.popall("Content-Type", None)


class _Empty(_Streamed, web.Response):
    pass


async def relay(request: web.BaseRequest, decision_id: str, answer: Answer) -> web.StreamResponse:
    headers = [(name, _writable(value)) for name, value in answer.headers]
    headers.append(("Remit-Decision", decision_id))
    phrase = answer.phrase and _writable(answer.phrase)
    if body := answer.whole():
        return WholeReply(answer.status, phrase or "", headers, body)
    if body is not None:
        return _Empty(status=answer.status, reason=phrase, headers=headers, body=body)
    response = _Streamed(status=answer.status, reason=phrase, headers=headers)
    await response.prepare(request)
    async for piece in answer.pieces():
        await response.write(piece)
    await response.write_eof()
    return response


def _writable(text: str) -> str:
    return text if text.isprintable() else text.translate(_WRITABLE)


def break_off(request: web.BaseRequest, *, deliver_what_came: bool) -> web.StreamResponse:
    """Ends the connection without ending the reply, so that the agent sees an incomplete transfer."""
    if (transport := request.transport) and not transport.is_closing():
        if deliver_what_came and request.version >= HttpVersion11:
            transport.close()
        else:
            # A reset: HTTP/1.0 takes an orderly close for the end of the reply.
            transport.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _RESET_ON_CLOSE)
            transport.abort()
    return web.Response()  # never sent
