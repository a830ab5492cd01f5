"""A tool's arguments: their schema, and the request that they make."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from gateway.importers.drafts import CannotImport
from tests.support.descriptions import description, imported, parameter, posting, ref
from tests.support.mcp_wire import RawClient


def validator(made, key="add"):
    Draft202012Validator.check_schema(schema := made.tools[key]["input_schema"])
    return Draft202012Validator(schema)


def of(**properties):
    return {"type": "object", "properties": properties}


def test_older_dialects_become_json_schema(tmp_path):
    body = of(
        id=ref("Id"),
        size={"type": "number", "minimum": 0, "exclusiveMinimum": True, "maximum": 1.79e308, "xml": {}},
        kind={"type": "string", "enum": ["a"], "nullable": True, "example": "a", "required": True},
        **{"<<": {"type": "integer"}},
    ) | {"required": ["id", "size"]}

    made = imported(tmp_path, description({"/a": posting(body)}, schemas={"Id": {"readOnly": True}}))

    assert validator(made).schema == of(
        size={"type": "number", "exclusiveMinimum": 0, "maximum": 1.79e308},
        kind={"type": ["string", "null"], "enum": ["a", None], "examples": ["a"]},
        **{"<<": {"type": "integer"}},
    ) | {"required": ["size"]}


def test_a_schema_that_contains_itself_still_checks_every_level(tmp_path):
    schemas = {"Tree": of(n={"type": "integer"}, twigs={"items": ref("Tree")}, loop=ref("A")), "A": ref("A")}

    made = imported(tmp_path, description({"/a": posting(ref("Tree"))}, schemas=schemas))

    assert validator(made).is_valid({"twigs": [{"twigs": [{"n": 1}]}]})
    assert not validator(made).is_valid({"twigs": [{"twigs": [{"n": "one"}]}]})
    assert "leads only to more references" in made.notes("add")


def test_output_stays_in_proportion_when_every_operation_refers_to_everything(tmp_path):
    count = 150
    schemas = {f"S{n}": of(**{f"p{k}": ref(f"S{(n + k) % count}") for k in range(8)}) for n in range(count)}
    content = description({f"/a{n}": posting(ref(f"S{n}"), name=f"a{n}") for n in range(count)}, schemas=schemas)

    made = imported(tmp_path, content)

    assert len(made.tools) == count and len(made.text) < 20 * len(json.dumps(content))
    assert "cut for size" in made.notes("a1") and validator(made, "a1").is_valid({"p1": {}})


def test_a_long_chain_of_schemas_is_written(tmp_path):
    schemas = {f"S{n}": of(next=ref(f"S{n + 1}")) for n in range(2000)} | {"S2000": {}}

    made = imported(tmp_path, description({"/a": posting(ref("S0"))}, schemas=schemas))

    assert not validator(made).is_valid({"next": {"next": 1}})


async def test_arguments_with_one_name_each_reach_their_own_place(tmp_path, start_remit, upstream):
    parameters = [parameter("id", "path"), parameter("id"), parameter("Locale", "header")]
    parameters += [parameter("page"), parameter("PAGE", "header")]
    tags = parameter("tags", type="array") | {"explode": False}
    paths = {"/a/{id}": posting(of(id={"type": "integer"}), *parameters, tags)}
    swagger = [{"name": "q", "in": "query", "type": "string"}, {"name": "f", "in": "formData", "type": "integer"}]
    older = description({"/b": {"post": {"operationId": "add", "parameters": swagger}}}, "2.0")
    cases = [
        (description(paths), {"path_id": "p", "id": "q", "Locale": "h", "page": "2", "tags": "a,b", "body": {"id": 7}}),
        (older, {"q": "x", "f": 1}),
    ]
    remit = await start_remit()
    for content, arguments in cases:
        made = imported(tmp_path, content, url=f"{upstream.url}/")
        assert validator(made).schema["properties"].keys() == arguments.keys()
        validator(made).validate(arguments)
        await remit.reload(made.text.replace("effect: irreversible", "effect: write"))
        client = await RawClient.connected(await remit.admin.agent(["api_add"], ["api:write"]))
        answer = await client.call("api_add", arguments)
        assert not answer.result["isError"], answer.result

    sent = [(seen.target, seen.headers.get("locale"), seen.body) for seen in upstream.seen]
    assert sent == [("/a/p?id=q&page=2&tags=a%2Cb", "h", b'{"id":7}'), ("/b?q=x", None, b"f=1")]


WORDS = st.sampled_from(
    [
        "$ref",
        "#/components/schemas/S",
        "type",
        "array",
        "object",
        "items",
        "properties",
        "required",
        "enum",
        "allOf",
        "nullable",
        "schema",
        "name",
        "in",
        "path",
        "query",
        "header",
        "body",
        "formData",
        "content",
        "application/json",
        "minimum",
        "exclusiveMinimum",
        "description",
        "readOnly",
    ]
)
ANYTHING = st.recursive(
    st.none() | st.booleans() | st.integers() | st.just("") | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=5),
    max_leaves=15,
)


@settings(max_examples=100)
@given(schema=ANYTHING, other=ANYTHING, version=st.sampled_from(["2.0", "3.0.0", "3.1.0"]))
def test_nonsense_in_a_description_still_gives_a_valid_tool(tmp_path_factory, schema, other, version):
    paths = {"/a/{name}": posting(schema, other, {"name": "q", "in": "query", "schema": other}) | {"put": other}}

    made = imported(tmp_path_factory.getbasetemp(), description(paths, version, {"S": schema}, servers=other))

    assert "q" in validator(made).schema["properties"] and len(made.tools) == 2


def test_a_reference_bomb_is_refused(tmp_path):
    schemas = {f"S{n}": {"allOf": [ref(f"S{n + 1}")] * 9} for n in range(12)} | {"S12": {}}

    with pytest.raises(CannotImport, match="references are expanded"):
        imported(tmp_path, description({"/a": posting(ref("S0"))}, schemas=schemas))
