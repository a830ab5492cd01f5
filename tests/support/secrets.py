"""The sample catalogue with other keys in place of its secret, and all the places where a secret must not show."""

import re

from tests.support.stack import CRM


def crm_with(*lines):
    return re.sub(r"headers:\n.*", lambda _: "\n    ".join(lines), CRM, count=1)


def logged(caplog, event):
    return [record.fields for record in caplog.records if record.msg == event]


async def all_that_is_shown(remit, caplog, *replies):
    trail = [await remit.admin.decision(reply) for reply in replies]
    upstreams = remit.gateway.catalogue.current.upstreams
    return repr([replies, trail, [vars(record) for record in caplog.records], await remit.metrics(), upstreams])
