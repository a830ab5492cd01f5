"""What is advertised works, by an independent checker, and what is not is refused in SCIM's own words."""

import asyncio
import subprocess
import sys
from urllib.parse import quote

import httpx2
from scim2_client.engines.httpx2 import SyncSCIMClient
from scim2_tester import Status, check_server

from tests.support.scim import GROUP, PATCH, USER, listed


async def test_the_independent_checker_finds_no_fault(directory):
    def check():
        headers = {"Authorization": f"Bearer {directory.token}"}
        with httpx2.Client(base_url=directory.base_url, headers=headers, trust_env=False, timeout=60) as http:
            return check_server(SyncSCIMClient(http), seed=1)

    results = await asyncio.to_thread(check)

    passed = (Status.SUCCESS, Status.COMPLIANT)
    assert [(result.title, result.status, result.reason) for result in results if result.status not in passed] == []
    for kind in ("User", "Group"):
        assert "check_remove_attribute" in {result.title for result in results if result.resource_type == kind}


async def test_pages_cover_everyone_once_while_people_are_added(directory, admin):
    everyone = [admin.id] + [await directory.user(f"p{number}@example.com") for number in range(4)]

    first = (await directory.get("/Users?startIndex=0&count=3")).ok()
    everyone.append(await directory.user("late@example.com"))
    second = (await directory.get("/Users?startIndex=4&count=100000")).ok()

    assert [user["id"] for user in first["Resources"] + second["Resources"]] == everyone
    assert (second["totalResults"], second["startIndex"], second["itemsPerPage"]) == (6, 4, 3)
    for query in ("count=0", "count=-1", f"startIndex={10**30}"):
        page = (await directory.get(f"/Users?{query}")).ok()
        assert (page["totalResults"], page["Resources"]) == (6, []), query


async def test_a_search_of_everything_pages_from_users_into_groups(directory):
    sam, chess, _ = await directory.user("sam"), await directory.group("Chess"), await directory.group("Go")

    for asked, expected in [
        ({"startIndex": 2, "count": 2}, (4, [sam, chess])),
        ({"filter": 'userName eq "sam"'}, (1, [sam])),
    ]:
        found = (await directory.post("/.search", asked)).ok()
        assert (found["totalResults"], [each["id"] for each in found["Resources"]]) == expected


async def test_a_request_that_cannot_be_read_is_refused_and_changes_nothing(directory):
    person = await directory.user("sam@example.com")
    user, group = f"/Users/{person}", f"/Groups/{(group_id := await directory.group('Readers', person))}"
    before = (await directory.get(user)).json

    def operations(*each):
        return {"schemas": [PATCH], "Operations": list(each)}

    emptying = {"op": "remove", "path": "members"}
    for method, path, body, expected in [
        *[
            ("GET", f"/Users?filter={quote(condition)}", None, (400, "invalidFilter"))
            for condition in ("userName", 'title eq "x"', 'userName co "s"', 'id eq "a" or id eq "b"', "id pr")
        ],
        ("GET", "/Users?count=many", None, (400, "invalidValue")),
        ("GET", "/Users/7", None, (404, None)),
        ("GET", "/Bulk", None, (404, None)),
        ("POST", "/Users", [], (400, "invalidSyntax")),
        ("POST", "/Users", {"schemas": [USER]}, (400, "invalidValue")),
        ("POST", "/Users", {"schemas": [USER], "userName": "x" * 257}, (400, "invalidValue")),
        ("POST", "/Users", {"schemas": [USER], "userName": "x", "title": "x" * 2**15}, (413, None)),
        ("POST", "/Users", {"schemas": [USER], "userName": "SAM@example.com"}, (409, "uniqueness")),
        ("POST", "/Groups", {"schemas": [GROUP], "displayName": "READERS"}, (409, "uniqueness")),
        ("PUT", group, {"schemas": [GROUP], "displayName": "Readers", "members": [person]}, (400, "invalidValue")),
        ("PATCH", user, operations({"op": "move", "path": "active"}), (400, "invalidValue")),
        ("PATCH", user, operations({"op": "replace", "path": "active", "value": "maybe"}), (400, "invalidValue")),
        ("PATCH", group, operations(), (400, "invalidValue")),
        ("PATCH", group, operations({"op": "replace", "path": "members"}), (400, "invalidValue")),
        ("PATCH", group, operations({"op": "remove", "path": 'members[value ne "x"]'}), (400, "invalidFilter")),
        ("PATCH", group, operations(emptying, {"op": "remove", "path": "displayName"}), (400, "mutability")),
        ("PATCH", group, operations(*[emptying] * 1001), (400, "tooMany")),
    ]:
        reply = await directory.request(method, path, body)
        assert (reply.status, reply.json.get("scimType")) == expected, (path, body, reply.json)
        assert (reply.json["status"], reply.headers["Content-Type"]) == (str(reply.status), "application/scim+json")

    assert (await directory.get(user)).json == before
    assert await directory.members(group_id) == {person}


async def test_text_that_the_database_cannot_hold_is_spelled_out(directory):
    person = await directory.user("a\0b", displayName="c\0", externalId="d\0")

    assert await directory.find("Users", 'userName eq "a\\u0000b" and externalId eq "d\\u0000"') == [person]
    assert await directory.find("Groups", 'displayName eq "\\u0000"') == []


async def test_operations_on_members_apply_in_order(directory):
    a, b, c = [await directory.user(f"{name}@example.com") for name in "abc"]
    group = await directory.group("Chess", a)

    for operations, expected in [
        ([("add", "members", listed([b, c])), ("remove", f'members[value eq "{b}"]', None)], {a, c}),
        ([("remove", "members", listed([a])), ("add", "members", listed([a, "nobody"]))], {a, c}),
        ([("remove", "members", [])], {a, c}),
        ([("add", None, {"Members": listed([b])})], {a, b, c}),
        ([("remove", f'members[value eq "{a}" or value eq "{c}"]', None)], {b}),
        ([("add", "members", listed([c])), ("replace", None, {"members": listed([a])})], {a}),
        ([("remove", "members", None)], set()),
    ]:
        sent = [{"op": op, "path": path, "value": value} for op, path, value in operations]
        assert (await directory.operate(f"/Groups/{group}", *sent)).status == 204, operations
        assert await directory.members(group) == expected, operations


async def test_racing_requests_add_one_person(directory):
    replies = await asyncio.gather(
        *(directory.post("/Users", {"schemas": [USER], "userName": "sam"}) for _ in range(6))
    )

    assert sorted(reply.status for reply in replies) == [201] + [409] * 5


def test_a_gateway_starts_without_loading_the_library():
    subprocess.run(
        [sys.executable, "-c", "import sys, gateway.app; sys.exit('scim2_models' in sys.modules)"], check=True
    )
