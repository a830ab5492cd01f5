"""Inside a schema, YAML's values are JSON's."""

from tests.catalogue.files import endpoint, in_tool, problems


def test_a_quoted_merge_key_is_a_key_and_any_float_is_a_number(tmp_path):
    text = 'input_schema: {a: &a {"<<": 1.79e308}, b: {<<: *a, c: 5e-324}}'

    schema = endpoint(tmp_path, in_tool(text)).definition["inputSchema"]

    assert schema["b"] == {"<<": 1.79e308, "c": 5e-324}


def test_a_number_that_json_cannot_carry_is_an_error(tmp_path):
    assert "too large" in problems(tmp_path, in_tool("input_schema: {maximum: 1e999}"))[0].message
