"""Each kind of call through Remit, beside the bare proxy, nginx, or another call through Remit."""

from contextlib import ExitStack
from dataclasses import dataclass, field

from benchmarks import nginx, wrk
from benchmarks.results import Row
from benchmarks.work import BY_NAME


@dataclass(frozen=True)
class Comparison:
    title: str
    baseline: tuple[str, str]  # a proxy, and the work that it is given
    work: str  # Remit's
    targets: dict[str, float] = field(default_factory=dict)


def _beside_bare(name, **targets):
    return Comparison(f"{BY_NAME[name].title}, beside bare", ("bare", name), name, targets)


def _beside_itself(name, baseline, words, must):
    return Comparison(f"{BY_NAME[name].title}, beside {words}", ("remit", baseline), name, {"must": must})


COMPARISONS = {
    "nginx": Comparison("GET, 64 connections, beside nginx", ("nginx", "get"), "get"),
    "get": _beside_bare("get", must=0.6, aim=1.0),
    "refused": _beside_itself("refused", "get", "allowed", 1.0),
    "unauthenticated": _beside_itself("unauthenticated", "get", "allowed", 1.0),
    "get-alone": _beside_bare("get-alone", must=5, aim=3),
    "patch-1k": _beside_bare("patch-1k"),
    "patch-100k": _beside_bare("patch-100k"),
    "rules": _beside_itself("rules", "no-rules", "the same tool with none", 0.8),
    "mcp-modern": _beside_bare("mcp-modern"),
    "mcp-jwt": _beside_itself("mcp-jwt", "mcp-modern", "credentials", 0.8),
    "mcp-legacy": _beside_bare("mcp-legacy"),
}


def measure(options, running, names):
    """Rows share turns: a round takes each that they need once, the baselines next to what they are compared with."""
    chosen = {name: COMPARISONS[name] for name in names}
    turns = {side: [] for each in chosen.values() for side in (each.baseline, ("remit", each.work))}
    with ExitStack() as stack:
        nginx_url = stack.enter_context(nginx.before(running.upstream_urls["crm"])) if "nginx" in names else None

        def take(proxy, work, seconds):
            if proxy == "remit":
                return running.turn(work, seconds)
            running.catch_up()
            url = nginx_url if proxy == "nginx" else running.bare_urls[work.upstream]
            return wrk.drive(url, work, running.genuine, seconds)

        for proxy, name in turns:
            running.warm_up(BY_NAME[name]) if proxy == "remit" else take(proxy, BY_NAME[name], 1)
        for _ in range(options.rounds):
            for (proxy, name), taken in turns.items():
                taken.append(take(proxy, BY_NAME[name], options.seconds))

    for name, each in chosen.items():
        is_rate = BY_NAME[each.work].connections > 1
        figure, unit = ("rate", "/s") if is_rate else ("median_ms", "ms")
        pairs = zip(turns[each.baseline], turns["remit", each.work], strict=True)
        rounds = [(theirs[figure], ours[figure]) for theirs, ours in pairs]
        yield Row.of(name, each.title, unit, rounds, higher_is_better=is_rate, **each.targets)
