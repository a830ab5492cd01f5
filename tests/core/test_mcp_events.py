"""Server-sent events are read alike however the stream is cut into pieces."""

import re
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gateway.core.mcp.events import EventReader, EventTooLarge

WORDS = ["data:", "data: ", "data", "id:", "id: ", "event: x", ":", " ", "a", "é", "\x0b", "\x85", "\u2028"]
ENDINGS = ["\n", "\r", "\r\n", "\n\n", "\r\r", "\r\n\r\n"]
streams = st.lists(st.sampled_from(WORDS + ENDINGS), max_size=40).map("".join)


def reference(stream):
    """The data of each event that has any, and the id to resume from."""
    events, data, named, last_id = [], [], None, None
    for line in re.split("\r\n|\r|\n", stream)[:-1]:
        name, value = re.fullmatch("([^:]*):? ?(.*)", line).groups()
        if not line:
            events, data, last_id = [*events, "\n".join(data).encode()], [], named
        elif name == "data":
            data.append(value)
        elif name == "id":
            named = value if value and value.isprintable() else None
    return list(filter(None, events)), last_id


@settings(max_examples=300)
@given(streams, st.sampled_from(["", "\N{BYTE ORDER MARK}"]), st.sets(st.integers(1, 120)))
def test_any_chunking_gives_what_a_simple_reader_gives(stream, mark, cuts):
    data = (mark + stream).encode()
    for places in (sorted(cut for cut in cuts if cut < len(data)), range(1, len(data))):
        reader = EventReader()
        events = [event for start, end in pairwise([0, *places, len(data)]) for event in reader.feed(data[start:end])]
        assert (events, reader.last_id) == reference(stream)


@pytest.mark.parametrize("piece", [b"aaaaaaaaaa", b"data: aaa\n"])
def test_the_limit_is_on_one_event_and_not_on_the_stream(piece):
    reader = EventReader(limit=50)
    assert len(reader.feed(b"data: a\n\n" * 100)) == 100
    for _ in range(5):
        reader.feed(piece)

    with pytest.raises(EventTooLarge):
        reader.feed(piece)


def test_a_resumed_stream_keeps_the_last_whole_events_id_and_the_pause():
    reader = EventReader()
    reader.feed(b"retry: 250\nretry: soon\nid: 1\n\nid: 2\ndata: half")

    resumed = reader.resumed()

    assert (resumed.feed(b"data: whole\n\n"), resumed.last_id, resumed.retry_seconds) == ([b"whole"], "1", 0.25)


def test_an_empty_piece_does_not_make_two_line_ends_of_one():
    reader = EventReader()

    assert [event for piece in (b"data: a\r", b"", b"\ndata: b\n\n") for event in reader.feed(piece)] == [b"a\nb"]


def test_only_the_streams_first_byte_order_mark_is_dropped():
    assert EventReader().feed("\ufeffdata: a\n\ufeffdata: b\n\ufeff\ndata: c\n\n".encode()) == [b"a\nc"]
