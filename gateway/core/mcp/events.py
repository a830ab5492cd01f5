"""Server-sent events, from pieces that may end anywhere."""

from gateway.core.mcp.wire import MAX_MESSAGE

_BOM = "\N{BYTE ORDER MARK}".encode()


class EventTooLarge(Exception):
    pass


class EventReader:
    def __init__(self, limit: int = MAX_MESSAGE) -> None:
        self.last_id: str | None = None
        self.retry_seconds = 1.0
        self._limit = limit
        self._unfinished: list[bytes] = []  # a line
        self._data: list[bytes] = []
        self._id: str | None = None
        self.size = 0  # of the unfinished event
        self._after_cr = False
        self._mark = _BOM  # only the first line may open with it

    def resumed(self) -> EventReader:
        """For the stream that takes this one's place. An unfinished event is forgotten."""
        reader = EventReader(self._limit)
        reader.last_id = reader._id = self.last_id
        reader.retry_seconds = self.retry_seconds
        return reader

    def feed(self, piece: bytes) -> list[bytes]:
        """The data of each event that this piece completes, unless it is empty."""
        if not piece:
            return []
        if self._after_cr:
            piece = piece.removeprefix(b"\n")
        self._after_cr = piece.endswith(b"\r")
        events = []
        for line in piece.splitlines(keepends=True):
            self.size += len(line)
            if self.size > self._limit:
                raise EventTooLarge
            self._unfinished.append(line)
            if line.endswith((b"\n", b"\r")) and (data := self._take_line()):
                events.append(data)
        return events

    def _take_line(self) -> bytes | None:
        line = b"".join(self._unfinished).rstrip(b"\r\n").removeprefix(self._mark)
        self._mark = b""
        self._unfinished.clear()
        if not line:
            data = b"\n".join(self._data)
            self._data, self.size, self.last_id = [], 0, self._id
            return data
        name, _, value = line.partition(b":")
        value = value.removeprefix(b" ")
        if name == b"data":
            self._data.append(value)
        elif name == b"id":
            text = value.decode(errors="replace")
            self._id = text if text and text.isprintable() else None  # it goes back in a header
        elif name == b"retry" and value.isdigit() and len(value) < 8:
            self.retry_seconds = int(value) / 1000
        return None
