"""`remit trail verify`."""

import re
import sys
from collections.abc import Iterator
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import msgspec
import typer

from gateway.cli.client import options, output
from gateway.cli.client.trail_export import Format, Since, Until, exported_lines, with_progress
from gateway.cli.terminal import AsJson, fail
from gateway.core.display import visible

if TYPE_CHECKING:
    from gateway.core.seals.verifier import Verifier

_LONGEST_LINE = 2**27
_MOST_PROBLEMS_IN_JSON = 1000


def verify(
    file: Annotated[
        Path | None, typer.Argument(metavar="FILE", help="An export, or - for standard input. It needs no gateway.")
    ] = None,
    keys: Annotated[
        list[str] | None, typer.Option("--key", metavar="KEY", help="Trust only this signing key. May be repeated.")
    ] = None,
    since: Since = None,
    until: Until = None,
    as_json: AsJson = False,
) -> None:
    """Check the trail, or an export of it, against its seals.

    It names each place that was tampered with, and then exits with 1.
    """
    from gateway.core.seals.verifier import NotAnExport, Verifier  # slow to import

    pins = [key.lower() for key in options.split(keys)]
    if keys and not (pins and all(re.fullmatch("[0-9a-f]{64}", key) for key in pins)):
        fail("A key is 64 hexadecimal digits, as 'remit trail keys' prints it.", 2)
    if file and (since or until):
        fail("A file is verified whole. --since and --until are for the live trail.", 2)
    lines = with_progress(_lines_of(file) if file else exported_lines(since, until, Format.JSONL), "Verifying")
    try:
        verifier = Verifier(next(lines, b""), pins)
    except NotAnExport:
        fail("This does not begin with an export's header. Only JSON Lines in UTF-8 can be verified.")

    count, listed = 0, []
    for count, problem in enumerate(verifier.problems(lines), start=1):
        if not as_json:
            _say(f"Seal {problem.seal}: {problem.text}" if problem.seal else problem.text)
        elif count <= _MOST_PROBLEMS_IN_JSON:
            listed.append(problem)
    report = _report(verifier, bool(pins)) | {"intact": not count, "problem_count": count, "problems": listed}
    output.print_json(msgspec.to_builtins(report)) if as_json else _summarize(report)
    raise typer.Exit(1 if count else 0)


def _lines_of(file: Path) -> Iterator[bytes]:
    try:
        with nullcontext(sys.stdin.buffer) if str(file) == "-" else file.open("rb") as opened:
            yield from iter(partial(opened.readline, _LONGEST_LINE), b"")
    except OSError as error:
        fail(f"Cannot read {file}: {error.strerror}.", 2)


def _report(verifier: Verifier, pinned: bool) -> dict[str, Any]:
    header = verifier.header
    return {
        "organization": header.name,
        "organization_id": header.organization,
        "exported_at": header.at,
        "since": header.since,
        "until": header.until,
        "records": verifier.records,
        "seals": verifier.seals,
        "last_seal": header.last,
        "longest_wait_seconds": round(verifier.longest_wait.total_seconds(), 1),
        "pinned": pinned,
        "keys": [{"key": key, "trusted": key in verifier.trusted} for key in verifier.signatures],
        "passkey_assertions": verifier.assertions.checked,
        "passkeys_enrolled_elsewhere": verifier.assertions.enrolled_elsewhere,
        "archived": [
            {"month": month, "records": verifier.archived_records[month], "file": it.file, "sha256": it.file_sha256}
            for month, it in verifier.archives.items()
        ],
    }


def _summarize(report: dict[str, Any]) -> None:
    times = [f"{name} {report[name]:%Y-%m-%d %H:%M:%S%z}" for name in ("since", "until") if report[name]]
    exported = f"exported {report['exported_at']:%Y-%m-%d %H:%M:%S%z}"
    _say(f"The trail of {report['organization']} ({report['organization_id']}), {', '.join([*times, exported])}.")
    counts = (("record", "records"), ("seal", "seals"), ("passkey assertion", "passkey_assertions"))
    _say(f"Checked {', '.join(_counted(report[field], thing) for thing, field in counts)}.")
    _say(f"The longest that a record waited for its seal was {report['longest_wait_seconds']:,} seconds.")
    if elsewhere := report["passkeys_enrolled_elsewhere"]:
        _say(f"The enrolment behind {_counted(elsewhere, 'assertion')} is outside this export.")
    for archive in report["archived"]:
        _say(f"Archived: {archive['month']}, in {archive['file']} (SHA-256 {archive['sha256']}).")
    for signer in report["keys"]:
        _say(f"Signed by {signer['key']}{'' if signer['trusted'] else ', which is not trusted'}.")
    if not report["pinned"]:
        _say("The export itself says which keys to trust. Pin those that you know with --key.")
    _say("Intact." if report["intact"] else f"NOT INTACT: {_counted(report['problem_count'], 'problem')}.")


def _counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'' if count == 1 else 's'}"


def _say(text: str) -> None:
    """What a file says of itself must not pass for a line of the verdict."""
    print(visible(text).replace("\n", " "))
