"""What an upstream says of its tools, told to the store as the gateway tells it."""

import json

from gateway.store import organizations, pins

TOOL = "crm_get_contact"


def definition(description="Reads a contact.", **more):
    return json.dumps({"name": "get_contact", "description": description, **more}, sort_keys=True)


async def observe(remit, definitions, organization="default"):
    database = remit.gateway.database
    (found,) = (known for known in await organizations.everyone(database) if known.name == organization)
    async with database.transaction(found.id) as tx:
        await pins.observe(tx, definitions)


async def offer(remit, changed, tool=TOOL):
    """Pins the plain definition unless one is pinned, and offers this one. Returns its hash."""
    for text in (definition(), changed):
        await observe(remit, {tool: text})
    return pins.hash_of(changed)
