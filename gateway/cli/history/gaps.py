"""What the trail cannot say about a call."""

from enum import StrEnum


class Gap(StrEnum):
    NOT_DECIDED = "not_decided"
    MALFORMED_REQUEST = "malformed_request"
    REQUEST_DIFFERS = "request_differs"
    FIELD_NOT_RECORDED = "field_not_recorded"
    FIELD_MAY_BE_HIDDEN = "field_may_be_hidden"
    FIELD_WITHHELD = "field_withheld"
    DECLARATIONS_NOT_READ = "declarations_not_read"
    APPROVALS_NOT_READ = "approvals_not_read"


EXPLAINED = {
    Gap.NOT_DECIDED: "No decision could be committed.",
    Gap.MALFORMED_REQUEST: "The request was refused for its form, which is not recorded.",
    Gap.REQUEST_DIFFERS: "The request that would be routed is not the one that is recorded.",
    Gap.FIELD_NOT_RECORDED: "A rule reads {field}, which was not recorded; list it under 'record'.",
    Gap.FIELD_MAY_BE_HIDDEN: "A rule reads {field}, which seemed absent, but was not sought as a rule seeks it.",
    Gap.FIELD_WITHHELD: "A rule reads {field}, which was redacted or too large to record.",
    Gap.DECLARATIONS_NOT_READ: "It now maps to another tool, and whether the agent had declared that was not read.",
    Gap.APPROVALS_NOT_READ: "It now maps to another tool, whose approvals were not read.",
}


class CannotReplay(Exception):
    def __init__(self, gap: Gap, field: str = "") -> None:
        super().__init__(EXPLAINED[gap].format(field=field))
        self.gap = gap
