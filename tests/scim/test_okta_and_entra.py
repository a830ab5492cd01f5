"""One person's time at a company, in the shapes of request that each directory documents."""

import json

from tests.support.scim import GROUP, USER, shown

ENTERPRISE = "urn:ietf:params:scim:schemas:extension:enterprise:2.0:User"


async def test_okta(remit, directory, admin):
    assert (await directory.get("/Users?startIndex=1&count=2")).ok()["totalResults"] == 1
    assert await directory.find("Users", 'userName eq "Sam@corp.local"') == []
    created = await directory.post(
        "/Users",
        data=json.dumps(
            {
                "schemas": [USER],
                "userName": "Sam@corp.local",
                "name": {"givenName": "Sam", "familyName": "Support"},
                "emails": [{"primary": True, "value": "Sam@corp.local", "type": "work"}],
                "locale": "en-US",
                "externalId": "00u7",
                "groups": [],
                "password": "never to be kept",
                "active": True,
            }
        ),
        headers={"Content-Type": "application/scim+json; charset=utf-8"},
    )
    sam = created.ok()["id"]
    user = f"/Users/{sam}"
    assert created.headers["Location"] == created.json["meta"]["location"]
    assert await directory.find("Users", 'userName eq "sam@CORP.local"') == [sam]
    (await directory.set(user, password="never to be kept")).ok()
    assert (await shown(admin, sam, "email"), await shown(admin, sam, "has_password")) == ("sam@corp.local", False)
    assert not await remit.sql("SELECT FROM directory_profiles WHERE attributes::text LIKE '%never to be%'")

    readers = await directory.group("Readers")
    group = f"/Groups/{readers}"
    assert (await directory.set(group, id=readers, displayName="Readers")).status == 204
    joining = {"op": "add", "path": "members", "value": [{"value": sam, "display": "Sam@corp.local"}]}
    assert (await directory.operate(group, joining)).status == 204
    assert await shown(admin, sam) == "reader"
    assert (await directory.operate(group, {"op": "remove", "path": f'members[value eq "{sam}"]'})).status == 204
    assert await shown(admin, sam) == "no-access"
    whole = (await directory.get(group)).ok() | {"members": [{"value": sam, "display": "Sam@corp.local"}]}
    assert [member["value"] for member in (await directory.put(group, whole)).ok()["members"]] == [sam]
    assert await shown(admin, sam) == "reader"

    # A custom integration reads the person, changes them and puts them back, even to deactivate.
    renamed = (await directory.get(user)).ok() | {"userName": "s@corp.local", "emails": [{"value": "s@corp.local"}]}
    assert (await directory.put(user, renamed)).ok()["userName"] == "s@corp.local"
    assert await shown(admin, sam, "email") == "s@corp.local"
    assert (await directory.put(user, renamed | {"active": False})).ok()["active"] is False
    assert await shown(admin, sam, "offboarded_at")
    assert await directory.find("Users", 'userName eq "s@corp.local"') == [sam]
    assert (await directory.set(user, active=True)).ok()["active"] is True
    assert (await shown(admin, sam, "offboarded_at"), await shown(admin, sam)) == (None, "reader")

    assert (await directory.delete(group)).status == 204
    assert await shown(admin, sam) == "no-access"


async def test_entra(directory, admin):
    assert (await directory.get("/Users?aadOptscim062020&filter=userName+eq+%22probe%22")).ok()["Resources"] == []
    sam = await directory.user(
        "sam@tenant.example.com",
        schemas=[USER, ENTERPRISE, "urn:ietf:params:scim:schemas:extension:Custom:2.0:User"],
        externalId="Sam",
        active="True",
        meta={"resourceType": "User"},
        roles=[{"value": "admin", "primary": "True"}],
        addresses=None,
        **{ENTERPRISE: {"department": "Support", "manager": "7"}},
    )
    user = f"/Users/{sam}"
    changed = await directory.operate(
        user,
        {"op": "Add", "path": 'emails[type eq "work"].value', "value": "first@example.com"},
        {"op": "Replace", "path": 'emails[type eq "work"].value', "value": "sam@example.com"},
        {"op": "Add", "path": 'phoneNumbers[type eq "mobile"].value', "value": "555"},
        {"op": "Add", "path": f"{ENTERPRISE}:manager", "value": "8"},
        {"op": "Remove", "path": "title"},
        {"op": "Replace", "path": "name.familyName", "value": "Support"},
        {"op": "replace", "value": {"name.givenName": "Sam", f"{ENTERPRISE}:employeeNumber": "9"}},
    )
    assert changed.ok()["name"] == {"givenName": "Sam", "familyName": "Support"}
    assert changed.json["emails"] == [{"type": "work", "value": "sam@example.com"}]
    assert (await shown(admin, sam, "email"), await shown(admin, sam)) == ("sam@example.com", "no-access")
    for condition in ('externalId eq "Sam"', 'emails[type eq "work"].value eq "SAM@example.com"', f'id eq "{sam}"'):
        assert await directory.find("Users", condition) == [sam], condition
    assert await directory.find("Users", 'externalId eq "sam"') == []

    older_schema = "http://schemas.microsoft.com/2006/11/ResourceManagement/ADSCIM/2.0/Group"
    writers = await directory.group("Writers", schemas=[GROUP, older_schema], externalId="8aa1", meta={})
    group, members = f"/Groups/{writers}", [{"$ref": None, "value": sam}]
    assert (await directory.operate(group, {"op": "Add", "path": "members", "value": members})).status == 204
    assert await shown(admin, sam) == "writer"
    found = (await directory.get("/Groups?excludedAttributes=members&filter=displayName+eq+%22writers%22")).ok()
    assert [(each["id"], "members" in each) for each in found["Resources"]] == [(writers, False)]
    is_member = f'id eq "{writers}" and members[value eq "{sam}"]'
    assert await directory.find("Groups", is_member) == [writers]
    assert (await directory.operate(group, {"op": "Remove", "path": "members", "value": members})).status == 204
    assert (await directory.find("Groups", is_member), await shown(admin, sam)) == ([], "no-access")

    disabled = await directory.operate(user, {"op": "Replace", "path": "active", "value": "False"})
    assert disabled.ok()["active"] is (await directory.get(user)).ok()["active"] is False
    assert await shown(admin, sam, "offboarded_at")
    assert await directory.find("Users", "active eq false") == [sam]
    assert [(await directory.delete(user)).status for _ in range(2)] == [204, 404]
    assert (await directory.get(user)).status == 404
    assert await directory.user("sam@tenant.example.com") != sam
