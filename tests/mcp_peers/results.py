"""What a test reads in a tool's result."""


def text_of(result):
    assert not result.get("isError"), result
    return result["content"][0]["text"]


def refusal_in(result):
    assert result.get("isError") and "structuredContent" not in result, result
    return result["_meta"]["remit/decision"]
