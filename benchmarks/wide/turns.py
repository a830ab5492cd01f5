"""Two things measured in turns, and the calls that scenarios make."""

import http.client
import time
from contextlib import contextmanager, nullcontext

from benchmarks import wrk
from benchmarks.results import Row
from benchmarks.work import BY_NAME

GET, ALONE, MCP_CALL = BY_NAME["get"], BY_NAME["get-alone"], BY_NAME["mcp-modern"]


def compare(options, name, title, unit, baseline, remit, **targets):
    """Each is a function that gives one figure. The first round only warms up."""
    rounds = [(baseline(), remit()) for _ in range(1 + options.rounds)][1:]
    return Row.of(name, title, unit, rounds, higher_is_better=unit.endswith("/s"), **targets)


def turn(stage, work, seconds, url=None, credentials=None):
    return wrk.drive(url or stage.remit_url, work, credentials or stage.genuine, seconds)


def figure(which, options, stage, work, strain=nullcontext, **how):
    """A function that takes one turn, under the strain if there is one, and leaves no backlog for the next."""

    def measure():
        with strain():
            measured = turn(stage, work, options.wide_seconds, **how)[which]
        stage.settle()
        return measured

    return measure


def rate(options, stage, work=GET, **how):
    return figure("rate", options, stage, work, **how)


def latency(options, stage, work=ALONE, **how):
    return figure("median_ms", options, stage, work, **how)


def milliseconds(action, *arguments):
    start = time.perf_counter()
    action(*arguments)
    return 1000 * (time.perf_counter() - start)


@contextmanager
def caller(url, credential):
    """A function that makes a call on one kept connection, and gives the reply unread."""

    def call(method, path, body=None, status=200, headers=()):
        connection.request(method, path, body, {"Authorization": f"Bearer {credential}", **dict(headers)})
        reply = connection.getresponse()
        if reply.status != status:
            raise SystemExit(f"{method} {path} answered {reply.status}: {reply.read(300)}")
        return reply

    connection = http.client.HTTPConnection(url.removeprefix("http://"), timeout=60)
    try:
        yield call
    finally:
        connection.close()
