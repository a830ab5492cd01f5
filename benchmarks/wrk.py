"""One turn of load from wrk."""

import json
import shutil
import subprocess
import tempfile
from itertools import chain
from pathlib import Path

from gateway.store import conda

_SCRIPT = Path(__file__).with_name("calls.lua")


def drive(url, work, credentials, seconds, refused=False):
    """`credentials` is a file with one on each line. Any reply but the kind that is expected spoils the turn."""
    wrk = shutil.which("wrk") or conda.install("wrk 4.*") / "wrk"
    with tempfile.NamedTemporaryFile("w") as body:
        body.write(work.body)
        body.flush()
        arguments = [credentials, work.method, work.path, body.name, work.expected, *chain(*work.headers.items())]
        command = [wrk, "-t1", f"-c{work.connections}", f"-d{seconds}s", "--timeout=10s", "-s", _SCRIPT, url, "--"]
        turn = json.loads(subprocess.check_output([*command, *arguments], text=True).splitlines()[-1])
    if turn["broken"] or turn["wrong"] or not turn["replies"] or turn["refused"] != (turn["replies"] if refused else 0):
        raise SystemExit(f"{work.name}: unexpected replies from {url}: {turn}")
    return turn | {"rate": turn["replies"] / turn["seconds"]}
