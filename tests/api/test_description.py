"""Requests generated from the API's own description get only the replies that it describes.

For a longer search, set API_EXAMPLES (for each endpoint and mode) and API_SEED.
"""

import asyncio
import os

import requests
import schemathesis
from hypothesis import Phase, given, seed, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.core.failures import FailureGroup
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

from tests.api.table import TABLE, Scene
from tests.support.clients import PRESENCE

EXAMPLES = int(os.environ.get("API_EXAMPLES", "5"))
SEED = int(os.environ.get("API_SEED", "1"))
CHECKS = [not_a_server_error, status_code_conformance, content_type_conformance, response_schema_conformance]
# No generator guesses these: they name something that exists, or prove something.
UNGUESSABLE = {"password", "role", "tool", "tools", "owner_user_id", "sha256"}


def generated(operation, mode):
    """Cases, each with whether to aim it at things that exist."""
    cases = []

    @seed(SEED)
    @settings(max_examples=EXAMPLES, phases=[Phase.generate])
    @given(operation.as_strategy(generation_mode=mode), st.sampled_from([True, True, True, False]))
    def collect(case, aimed):
        cases.append((case, aimed))

    collect()
    return cases


def aim(case, route, values, valid):
    case.path_parameters = values
    if isinstance(case.body, dict):
        known = {name: value for name, value in valid.items() if name in UNGUESSABLE or route == "POST /tokens"}
        case.body = case.body | known | {"presence": PRESENCE if TABLE[route].widens else None}


def probe(operation, route, values, valid, caller):
    """The statuses seen, and the faults."""
    example = operation.Case(path_parameters=values, **({"body": valid} if operation.body else {}))
    cases = [(example, True), *generated(operation, GenerationMode.POSITIVE)]
    if operation.body or operation.query or operation.path_parameters:
        cases += generated(operation, GenerationMode.NEGATIVE)
    statuses, faults = set(), []
    with requests.Session() as session:
        session.trust_env = False
        for case, aimed in cases:
            if aimed:
                aim(case, route, values, valid)
            reply = case.call(caller.base_url, session, headers={"Authorization": f"Bearer {caller.token}"})
            statuses.add(reply.status_code)
            try:
                case.validate_response(reply, checks=CHECKS)
            except FailureGroup as group:
                faults.append((route, case.path_parameters, case.query, case.body, [str(e) for e in group.exceptions]))
    return statuses, faults


async def test_no_generated_request_gets_a_server_error_or_an_undescribed_reply(
    remit, owner, operator, monkeypatch, tmp_path
):
    monkeypatch.chdir(tmp_path)
    schema = schemathesis.openapi.from_dict((await remit.admin.holding(None).get("/openapi.json")).ok())
    scene, faults, never_succeeded = Scene(remit, owner, operator), [], []

    for route in TABLE:
        method, path = route.split()
        values = await scene.set_for(route)
        caller = await remit.admin.add_person() if path == "/me/password" else remit.admin
        statuses, found = await asyncio.to_thread(
            probe, schema[path][method], route, values, scene.body_for(route), caller
        )
        faults += found
        if min(statuses) >= 300:
            never_succeeded.append(route)
        await remit.sql("DELETE FROM password_guesses")

    assert faults == []
    assert never_succeeded == ["POST /me/passkeys"]  # it takes an authenticator's answer, which cannot be generated
