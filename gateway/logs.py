"""The log: one JSON object a line, so that no value can forge a line or a field."""

import json
import logging
import time
import traceback
from dataclasses import dataclass
from datetime import UTC, datetime

MOST_A_SECOND = 20  # of one kind of line that anyone can cause

_logger = logging.getLogger("remit")
_encode = json.JSONEncoder(default=str).encode


@dataclass(slots=True)
class _Ration:
    second: int = 0
    written: int = 0
    left_out: int = 0


_rations: dict[tuple[str, object], _Ration] = {}


def sparingly(event: str, **fields: object) -> None:
    """Like `info`, rationed by event and reason. The next line that is written says how many were `left_out`."""
    ration = _rations.setdefault((event, fields.get("reason")), _Ration())
    if ration.second != (second := int(time.monotonic())):
        ration.second, ration.written = second, 0
    if ration.written >= MOST_A_SECOND:
        ration.left_out += 1
        return
    info(event, **fields, **({"left_out": ration.left_out} if ration.left_out else {}))
    ration.written, ration.left_out = ration.written + 1, 0


def info(event: str, **fields: object) -> None:
    # There is one for each refusal, so it skips `Logger.info`'s walk up the stack to find its caller.
    if _logger.isEnabledFor(logging.INFO):
        _logger.handle(_logger.makeRecord(_logger.name, logging.INFO, "", 0, event, (), None, extra={"fields": fields}))


def warning(event: str, **fields: object) -> None:
    _logger.warning(event, extra={"fields": fields})


def exception(event: str, **fields: object) -> None:
    _logger.exception(event, extra={"fields": fields})


class _JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line: dict[str, object] = {
            "at": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "event": record.getMessage(),
            **getattr(record, "fields", {}),
        }
        if record.exc_info and (error := record.exc_info[1]):
            # Never the exception's text: aiohttp's quote the header that they choked on.
            line["exception"] = type(error).__name__
            line["trace"] = [f"{f.filename}:{f.lineno}" for f in traceback.extract_tb(error.__traceback__)]
        return _encode(line)


def to_standard_error(level: int = logging.INFO) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonLines())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    _logger.setLevel(level)
