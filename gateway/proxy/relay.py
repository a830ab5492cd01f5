"""The upstream's reply, passed on to the agent."""

from aiohttp import web

from gateway.gate.forward import Answer


async def relay(request: web.BaseRequest, decision_id: str, answer: Answer) -> web.StreamResponse:
    answer.headers.append(("Remit-Decision", decision_id))
    if (body := answer.whole()) is not None:
        return web.Response(status=answer.status, reason=answer.phrase, headers=answer.headers, body=body)
    response = web.StreamResponse(status=answer.status, reason=answer.phrase, headers=answer.headers)
    await response.prepare(request)
    async for piece in answer.pieces():
        await response.write(piece)
    await response.write_eof()
    return response


def break_off(request: web.BaseRequest, *, deliver_what_came: bool) -> web.StreamResponse:
    """Ends the connection without ending the reply, so that the agent sees an incomplete transfer."""
    if transport := request.transport:
        transport.close() if deliver_what_came else transport.abort()
    return web.Response()  # never sent
