"""A catalogue whose one upstream has tools with rules."""

from textwrap import dedent, indent

ALLOWED = (200, None)
BY_RULE, IN_ERROR, LIMITED = (403, "rule"), (403, "rule_error"), (429, "rate_limited")


def with_tools(tools, *keys):
    """`keys` are further lines of the upstream's entry."""
    entry = "\n".join(["url: UPSTREAM", *keys, "tools:", indent(dedent(tools), "  ")])
    return f"upstreams:\n  crm:\n{indent(entry, '    ')}\n"


def paying(*lines):
    """The one tool `crm_pay`, a write, with these further lines."""
    return with_tools("\n  ".join(["pay:", "route: POST /pay", "effect: write", *lines]))


def rule(when, then="deny", message=None):
    return f"- {{when: '{when}', then: {then}{f', message: {message}' if message else ''}}}"


def pay(agent, **fields):
    return agent.post("/crm/pay", fields)
