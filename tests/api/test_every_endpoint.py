"""Who may call what, and what of it needs presence."""

from gateway.admin.api.app import ENDPOINTS
from tests.api.table import CALLERS, OK, TABLE, Scene
from tests.support.clients import PASSWORD

SUCCESS = {f"{endpoint.method} {endpoint.path}": endpoint.status for endpoint in ENDPOINTS}


def test_the_table_has_every_endpoint():
    assert set(TABLE) == set(SUCCESS)


async def test_each_caller_gets_the_status_in_the_table(remit, owner, operator):
    admin, member = remit.admin, await remit.admin.add_person("crm:read")
    people = {"member": member, "owner": owner, "operator": operator, "admin": admin}
    people |= {"nobody": admin.holding(None), "other_admin": await remit.found("other")}
    scene, wrong = Scene(remit, owner, member), []

    for route, row in TABLE.items():
        method, path = route.split()
        values = None
        # The refused go first, and leave the scene as it was for the next.
        for name, status in sorted(zip(CALLERS, row.statuses, strict=True), key=lambda cell: cell[1] == OK):
            values = await scene.set_for(route) if values is None else values
            bearers = {"credential": scene.agent.token, "launcher": scene.launcher["token"]}
            caller = people.get(name) or admin.holding(bearers[name])
            reply = await caller.present(method, path.format(**values), scene.body_for(route))
            if reply.status != (SUCCESS[route] if status == OK else status):
                wrong.append(f"{route} as {name}: {reply.status}, not {status}")
            if reply.status < 300 and method != "GET":
                values = None

    assert wrong == []


async def test_an_admins_stolen_token_widens_nothing_and_all_else_needs_no_presence(remit, owner, operator):
    thief, scene = remit.admin, Scene(remit, owner, operator)

    for route, row in TABLE.items():
        method, path = route.split()
        path, body = path.format(**await scene.set_for(route)), scene.body_for(route)
        if not row.widens:
            assert (await thief.request(method, path, body)).status == SUCCESS[route], route
            continue
        latest = (await thief.get("/events?limit=1")).ok()
        for forged, refusal in (
            ({}, (403, "presence_required")),
            ({"presence": None}, (403, "presence_required")),
            ({"presence": {"password": thief.token}}, (403, "presence_failed")),
            ({"presence": True}, (422, "invalid_request")),
            ({"presence": {}}, (422, "invalid_request")),
        ):
            assert (await thief.request(method, path, body | forged)).refusal == refusal, (route, forged)
        assert (await thief.get("/events?limit=1")).ok() == latest, route
        await remit.sql("DELETE FROM password_guesses")


async def test_a_stolen_token_can_neither_set_nor_reset_a_password(remit, owner):
    thief, chosen = remit.admin, {"password": "the thief's own choice"}
    invited = (await thief.present("POST", "/users", {"email": "new@example.com", "role": "admin"})).ok()

    for method, path, body, status in (
        ("PUT", "/me/password", chosen, 403),
        ("PUT", "/me/password", chosen | {"presence": chosen}, 403),
        ("PATCH", f"/users/{thief.id}", chosen, 422),
        ("PATCH", f"/users/{owner.id}", chosen, 422),
        ("PATCH", f"/users/{invited['id']}", {"email": "thief@example.com"}, 403),
        ("POST", f"/users/{thief.id}/invitation", {}, 403),
        ("POST", f"/users/{invited['id']}/invitation", {}, 403),
        ("POST", "/users", {"email": "thief@example.com", "role": "admin", **chosen}, 403),
        ("POST", "/tokens", {"email": thief.email, "password": thief.token}, 401),
        ("POST", "/tokens", {"email": invited["email"], "password": ""}, 401),
        ("POST", "/tokens", {"email": thief.email, **chosen}, 401),
    ):
        assert (await thief.request(method, path, body)).status == status, (path, body)
    for readable in ("/users", f"/users/{invited['id']}", "/events", "/tokens"):
        assert invited["invitation_token"].encode() not in (await thief.get(readable)).body
    assert (await thief.present("POST", f"/users/{owner.id}/invitation")).refusal == (409, "not_invited")


async def test_another_persons_password_is_not_presence(remit, owner):
    own = {"password": "known only to the owner"}
    (await owner.present("PUT", "/me/password", own)).ok()

    for caller, password in ((remit.admin, own["password"]), (owner, PASSWORD)):
        reply = await caller.post("/agents", {"agent_key": "bot", "presence": {"password": password}})
        assert reply.refusal == (403, "presence_failed")


async def test_an_invitation_does_not_outlive_the_widening_of_its_role(remit):
    manager = await remit.admin.add_person("people:manage")
    invited = (await manager.present("POST", "/users", {"email": "new@example.com", "role": "member"})).ok()

    (await remit.admin.present("PATCH", "/roles/member", {"permissions": ["billing:refund"]})).ok()

    link = manager.holding(invited["invitation_token"])
    assert (await link.put("/me/password", {"password": PASSWORD})).status == 401
