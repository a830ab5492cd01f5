"""What it costs to find a request's tool, among few and among many: `python -m benchmarks.routing`."""

import random
import tempfile
import time
from pathlib import Path

from gateway.catalogue.load import load
from gateway.core.http.request import HttpApi, read_head

SIZES = (50, 500, 5000)
CALLS = 20_000
ROUNDS = 9
SHAPES = (
    "/things{n}/{{id}}",
    "/repos/{{owner}}/{{repo}}/part{n}",
    "/repos/{{owner}}/{{repo}}/part{n}/{{id}}/comments",
    "/orgs/{{org}}/Report{n}/{{name}}.{{format}}",
    "/files{n}/{{path*}}",
)


def api_with(paths: list[str]) -> HttpApi:
    tools = "".join(f'      t{n}: {{route: "GET {path}"}}\n' for n, path in enumerate(paths))
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "remit.yaml")
        file.write_text(f"upstreams:\n  api:\n    url: https://api.example.com\n    tools:\n{tools}")
        return load(file).upstreams["api"].api


def microseconds(api: HttpApi, targets: list[str]) -> float:
    started = time.process_time()
    for target in targets:
        assert read_head(api, "GET", target, (), 0).endpoint
    return (time.process_time() - started) / len(targets) * 1e6


def main() -> None:
    cases = {}
    for size in SIZES:
        paths = [SHAPES[n % len(SHAPES)].format(n=n) for n in range(size)]
        targets = [path.translate(dict.fromkeys(map(ord, "{*}"))) for path in paths]
        cases[size] = api_with(paths), random.Random(0).choices(targets, k=CALLS)
    rounds = [{size: microseconds(*case) for size, case in cases.items()} for _ in range(ROUNDS)]
    for size in SIZES:
        print(f"{size:>5} tools: {min(each[size] for each in rounds):.1f} µs of CPU a request")


if __name__ == "__main__":
    main()
