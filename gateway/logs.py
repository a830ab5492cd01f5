"""The log: one JSON object a line, so that no value can forge a line or a field."""

import json
import logging
import traceback
from datetime import UTC, datetime

_logger = logging.getLogger("remit")
_encode = json.JSONEncoder(default=str).encode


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
