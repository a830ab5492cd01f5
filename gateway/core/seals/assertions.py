"""Checks again the passkey assertions that events hold. These rest on people's own keys, not on the gateway's."""

import hashlib
import json
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

import webauthn
from webauthn.helpers import base64url_to_bytes

from gateway.core.seals.records import Record

_LONGEST_ACTION = timedelta(minutes=1)  # one action may write several events, each with its assertion


@dataclass(slots=True)
class _Use:
    first_at: datetime
    deeds: set[bytes] = field(default_factory=set)


class Assertions:
    """Takes events in the trail's order, and remembers only who enrolled which key, and what each assertion did."""

    def __init__(self) -> None:
        self.checked = 0
        self.enrolled_elsewhere = 0
        self._enrolled: dict[str, tuple[str, str]] = {}
        self._uses: dict[bytes, _Use] = {}

    def fault(self, record: Record, detail: bytes, *, has_every_enrolment: bool) -> str | None:
        try:
            event = json.loads(detail)
            by = event["by"]
            claims_one = by.get("proof") == "passkey" or "assertion" in by
            fault = self._fault(record, event, has_every_enrolment) if claims_one else None
            if record.reason == "passkey_enrolled":
                self._enrolled.setdefault(event["passkey"]["id"], (by["id"], event["public_key"]))
        except ValueError, LookupError, TypeError, AttributeError, RecursionError:
            return "does not hold what it takes to check who did it"
        return fault

    def _fault(self, record: Record, event: Any, has_every_enrolment: bool) -> str | None:
        self.checked += 1
        person, assertion = event["by"]["id"], event["by"]["assertion"]
        if not _is_signed(assertion):
            return "has a passkey assertion whose signature is wrong"
        if not _covers(json.loads(assertion["statement"]), person, record.reason, event):
            return "has a passkey assertion that was made for something else"
        enrolment = self._enrolled.get(assertion["passkey_id"])
        if enrolment is None and not has_every_enrolment:
            self.enrolled_elsewhere += 1
        elif enrolment != (person, assertion["public_key"]):
            return "has a passkey assertion by a key that this person did not enrol"
        return "has a passkey assertion that was used before" if self._is_replayed(record, event) else None

    def _is_replayed(self, record: Record, event: Any) -> bool:
        # By its statement, which is used once: anyone can turn an ECDSA signature into another that is as valid.
        statement = event["by"]["assertion"]["statement"]
        use = self._uses.setdefault(hashlib.sha256(statement.encode()).digest(), _Use(record.moment))
        if record.reason != "approval_granted":
            deed = [record.reason, str(record.agent_id), event | {"by": None}]
        elif json.loads(statement)["approves"]:
            deed = [event["approval"]["id"]]
        elif use.deeds:  # an approval that is issued ahead is an action of its own
            return True
        else:
            deed = []
        done = hashlib.sha256(json.dumps(deed, sort_keys=True).encode()).digest()
        is_repeat = done in use.deeds
        use.deeds.add(done)
        return is_repeat or abs(record.moment - use.first_at) > _LONGEST_ACTION


def _is_signed(assertion: Any) -> bool:
    response = {
        "clientDataJSON": assertion["client_data_json"],
        "authenticatorData": assertion["authenticator_data"],
        "signature": assertion["signature"],
    }
    its_id = assertion["credential_id"]
    try:
        webauthn.verify_authentication_response(
            credential={"id": its_id, "rawId": its_id, "type": "public-key", "response": response},
            expected_challenge=hashlib.sha256(assertion["statement"].encode()).digest(),
            expected_rp_id=assertion["rp_id"],
            expected_origin=assertion["origin"],
            credential_public_key=base64url_to_bytes(assertion["public_key"]),
            credential_current_sign_count=0,
            require_user_verification=True,
        )
    except Exception:  # the library raises all kinds, and each means the same
        return False
    return True


def _covers(statement: Any, person: str, action: str | None, event: Any) -> bool:
    is_presence = (statement["remit"], statement["person"]) == ("presence", person)
    if action != "approval_granted":
        return (is_presence or statement["remit"] == "sign_in") and not statement["approves"]
    approved = {"approval": event["approval"]["id"], "digest": event["approval"]["digest"]}
    issued_ahead = approved["digest"] is None and not statement["approves"]
    return is_presence and (issued_ahead or approved in statement["approves"])
