"""Large bodies, one at a time, beside a bare proxy that streams."""

import re
import statistics
from functools import partial

from benchmarks.results import Row
from benchmarks.wide.files_upstream import PIECE
from benchmarks.wide.stage import staged
from benchmarks.wide.turns import caller, compare, milliseconds
from benchmarks.work import _order

GIBIBYTE, TEN_MEGABYTES = 2**30, 10**7
MUST_KEEP, MOST_GROWTH_MB = 0.8, 20
_CALLS_A_TURN = 3


def gibibyte(options):
    def speed(transfer, url):
        with caller(url, stage.credentials["default"][0]) as call:
            return GIBIBYTE / 1e3 / milliseconds(transfer, call)

    down = partial(_download, size=GIBIBYTE)
    up = partial(_upload, pieces=[PIECE] * (GIBIBYTE // len(PIECE)))
    with staged() as stage:
        urls = _started(stage)
        with caller(stage.remit_url, stage.credentials["default"][0]) as call:
            _download(call, 1)
        (stage.worker() / "clear_refs").write_text("5")  # forgets its peak so far
        before = _peak_megabytes(stage)
        rows = []
        for way, transfer in (("down", down), ("up", up)):
            sides = (partial(speed, transfer, url) for url in urls)
            rows.append(compare(options, f"gibibyte-{way}", f"1 GiB {way}", "MB/s", *sides, must=MUST_KEEP))
        growth, target = _peak_megabytes(stage) - before, {"must": MOST_GROWTH_MB, "higher_is_better": False}
        return [*rows, Row("gibibyte-memory", "The worker's growth meanwhile", None, growth, "MB", [], **target)]


def large_bodies(options):
    def time(transfer, url):
        with caller(url, stage.credentials["default"][0]) as call:
            return statistics.median(milliseconds(transfer, call) for _ in range(_CALLS_A_TURN))

    transfers = {
        "down": ("10 MB down", partial(_download, size=TEN_MEGABYTES)),
        "up": ("10 MB up, streamed", partial(_upload, pieces=[bytes(TEN_MEGABYTES)])),
        "json": (
            "10 MB of JSON up, parsed",
            partial(_upload, pieces=[_order(TEN_MEGABYTES).encode()], kind="application/json"),
        ),
    }
    with staged() as stage:
        urls = _started(stage)
        return [
            compare(options, f"10mb-{name}", title, "ms", *(partial(time, transfer, url) for url in urls))
            for name, (title, transfer) in transfers.items()
        ]


def _started(stage):
    """The bare proxy's URL, and Remit's."""
    bare = stage.run("benchmarks.wide.bare_streaming", stage.add_files())
    stage.start(1)
    return bare, stage.remit_url


def _download(call, size):
    reply, buffer = call("GET", f"/files/bytes/{size}"), bytearray(len(PIECE))
    if sum(iter(partial(reply.readinto, buffer), 0)) != size:
        raise SystemExit("A download was cut short.")


def _upload(call, pieces, kind="application/octet-stream"):
    size = sum(map(len, pieces))
    if int(call("PUT", "/files/bytes", pieces, headers={"Content-Type": kind, "Content-Length": size}).read()) != size:
        raise SystemExit("An upload was cut short.")


def _peak_megabytes(stage):
    return int(re.findall(r"VmHWM:\s*(\d+)", (stage.worker() / "status").read_text())[0]) * 1024 / 1e6
