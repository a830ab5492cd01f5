"""How templates show an agent's text and a time."""

from collections.abc import Callable
from datetime import UTC, datetime

from gateway.core.display import indented, visible


def in_utc(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"


ALL: dict[str, Callable[..., str]] = {"visible": visible, "indented": indented, "in_utc": in_utc}
