"""An upstream's stream of server-sent events."""

import httpx2

from gateway.core.mcp.events import EventReader, EventTooLarge
from tests.fuzz.checks import splits, words

SEEDS = [
    b'event: message\nid: 1\ndata: {"a":\ndata: 1}\n\n',
    b"\xef\xbb\xbfdata:a\r\ndata\r\n\r\n: ping\r\n\r\nretry: 250\r\ndata: b\r\n\r\n",
    b"id: 7\rdata: \xc3\xa9\r\rid\rdata: unfinished",
]
WORDS = [*words("data data: id: retry: event: : 1 \N{BYTE ORDER MARK}"), b" ", b"\n", b"\r", b"\r\n", b"\0", b"\x0b"]


def check(data):
    whole = events, last_id, _ = _read([data])
    for pieces in splits(data):
        assert _read(pieces) == whole
    assert last_id is None or last_id.isprintable()
    assert [event.decode(errors="replace") for event in events] == _read_by_the_sdk(data)

    limited = EventReader(limit=40)
    try:
        assert limited.feed(data) == events
    except EventTooLarge:
        assert len(data) > 40
    else:
        assert all(len(event) <= 40 for event in events)


def _read(pieces):
    reader = EventReader()
    return [event for piece in pieces for event in reader.feed(piece)], reader.last_id, reader.retry_seconds


def _read_by_the_sdk(data):
    """The format says to drop one byte order mark, which this reader leaves to its caller."""
    response = httpx2.Response(
        200,
        headers={"content-type": "text/event-stream"},
        content=data.removeprefix("\N{BYTE ORDER MARK}".encode()) + b"end",  # or it takes a last CR for two
        request=httpx2.Request("GET", "http://upstream.invalid"),
    )
    return [event.data for event in httpx2.EventSource(response) if event.data]
