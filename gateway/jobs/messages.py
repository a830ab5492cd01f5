"""What a notification says: names that people chose, and a link. Never any text of an agent's or an upstream's."""

from dataclasses import dataclass
from datetime import UTC, datetime
from urllib.parse import quote
from uuid import uuid4

from gateway.catalogue.destinations import Kind
from gateway.store.outbox import Delivery


@dataclass(frozen=True, slots=True)
class Message:
    id: str  # the same at every attempt
    type: str
    at: datetime
    title: str
    text: str
    data: dict[str, str]


@dataclass(frozen=True, slots=True)
class _Wording:
    type: str
    title: str
    text: str
    path: str


_WORDING = {
    Kind.APPROVAL: _Wording(
        "approval.requested",
        "{agent_key} needs an approval",
        "{agent_key} ({organization}) asks to use {tool}. Read the request and answer it:\n{url}",
        "/approvals/{approval_id}",
    ),
    Kind.QUARANTINE: _Wording(
        "agent.quarantined",
        "{agent_key} was quarantined",
        "{agent_key} ({organization}) can make no calls until an operator lifts its quarantine. See why:\n{url}",
        "/agents/{agent_key}",
    ),
    Kind.DEFINITION: _Wording(
        "definition.changed",
        "The definition of {tool} changed",
        "The upstream of {tool} ({organization}) has changed its definition, and perhaps others. "
        "Agents are served the pinned ones until an operator accepts. Review the changes:\n{url}",
        "/definitions",
    ),
    Kind.SIGNAL: _Wording(
        "signal.raised",
        "{agent_key} raised the signal {signal}",
        "{agent_key} ({organization}) raised the signal {signal}. No call was refused for it. See the evidence:\n{url}",
        "/agents/{agent_key}/signals",
    ),
}


def id_of(delivery: Delivery) -> str:
    return f"msg_{delivery.id.hex}"


def about(delivery: Delivery, organization: str, admin_url: str) -> Message:
    wording = _WORDING[delivery.kind]
    facts = {name: getattr(delivery, name) for name in ("agent_key", "approval_id", "tool", "signal")}
    data = {"organization": organization} | {name: str(value) for name, value in facts.items() if value}
    data["url"] = admin_url + quote(wording.path.format_map(data), safe="/:")
    title, text = wording.title.format_map(data), wording.text.format_map(data)
    return Message(id_of(delivery), wording.type, delivery.created_at, title, text, data)


def trial(organization: str, admin_url: str) -> Message:
    data = {"organization": organization, "url": f"{admin_url}/"}
    text = f"Notifications for {organization} reach this destination. Their links lead to:\n{data['url']}"
    return Message(f"msg_{uuid4().hex}", "notification.test", datetime.now(UTC), "A test from Remit", text, data)
