"""Rows as dataclasses, one at a time or a page at a time."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from gateway.store.database import Connection


@dataclass(frozen=True, slots=True)
class Window:
    limit: int = 100
    cursor: UUID | None = None


@dataclass(frozen=True, slots=True)
class Page[T]:
    items: list[T]
    next: UUID | None


async def find[T](tx: Connection, make: Callable[..., T], query: str, *arguments: object) -> T | None:
    row = await tx.fetchrow(query, *arguments)
    return make(**row) if row else None


async def one[T](tx: Connection, make: Callable[..., T], query: str, *arguments: object) -> T:
    (row,) = await tx.fetch(query, *arguments)
    return make(**row)


async def every[T](tx: Connection, make: Callable[..., T], query: str, *arguments: object) -> list[T]:
    return [make(**row) for row in await tx.fetch(query, *arguments)]


async def page[T](
    tx: Connection, make: Callable[..., T], select: str, window: Window, filters: Mapping[str, Any]
) -> Page[T]:
    """Newest first. `select` calls its table `it`. A filter is a condition with a `?`, skipped for None."""
    given = {sql: value for sql, value in {**filters, "it.id < ?": window.cursor}.items() if value is not None}
    conditions = [sql.replace("?", f"${number}") for number, sql in enumerate(given, start=2)]
    query = f"{select} WHERE {' AND '.join(conditions) or 'true'} ORDER BY it.id DESC LIMIT $1"
    rows = await tx.fetch(query, window.limit + 1, *given.values())
    shown = rows[: window.limit]
    return Page([make(**row) for row in shown], shown[-1]["id"] if len(rows) > len(shown) else None)
