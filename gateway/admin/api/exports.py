"""Exporting the trail."""

from typing import Literal

from pydantic import BaseModel

from gateway.admin.api.download import CSV, JSON_LINES, Download
from gateway.admin.api.endpoint import Endpoints
from gateway.admin.context import Context
from gateway.admin.values import Moment
from gateway.control import exports
from gateway.control.actor import Actor

api = Endpoints()


class ExportQuery(BaseModel, extra="forbid"):
    since: Moment | None = None
    until: Moment | None = None
    format: Literal["jsonl", "csv"] = "jsonl"


@api.add("GET /trail/export")
async def export_trail(actor: Actor, context: Context, query: ExportQuery) -> Download:
    """Stream the trail. Needs trail:read, and is itself recorded.

    JSON Lines holds whole seals, so it may reach past the range at either end. CSV holds exactly the range.
    """
    export = await exports.for_person(actor, context.sealer, query.since, query.until, query.format)
    return Download(CSV, export.as_csv()) if query.format == "csv" else Download(JSON_LINES, export.as_json_lines())
