"""The results, as a table and as JSON."""

import json
import os
import platform
from dataclasses import asdict

from rich.console import Console
from rich.table import Table

_NARROWEST = 150


def show(options, rows, remarks, failures):
    title = f"{options.agents:,} agents, {options.tools:,} tools, {os.cpu_count()} cores; {options.rounds} rounds"
    table = Table("Row", "Work", "Baseline", "Remit", "Ratio", "Range", "Must", "Aim", title=title)
    for row in rows:
        spread = row.ratios or row.figures
        table.add_row(
            row.name,
            row.title,
            _amount(row.baseline, row.unit),
            _amount(row.remit, row.unit),
            number(row.judged) if row.ratios else "",
            f"{number(min(spread))} to {number(max(spread))}" if spread else "",
            _target(row, row.must, "[red]MISSED[/]"),
            _target(row, row.aim, "not met"),
        )
    console = Console(width=max(Console().width, _NARROWEST))
    console.print(table)
    judged = [row for row in rows if row.must is not None]
    missed = [row.name for row in judged if not row.meets(row.must)]
    lines = [*(row.note for row in rows if row.note), *remarks]
    lines.append(f"Musts met: {len(judged) - len(missed)} of {len(judged)}.")
    lines += [f"Missed: {', '.join(missed)}."] if missed else []
    lines += [f"Not measured: {name}: {why}" for name, why in failures.items()]
    print("\n".join(lines))


def save(options, rows, remarks, failures):
    results = {
        "machine": {"cores": os.cpu_count(), "architecture": platform.machine(), "python": platform.python_version()},
        "options": {name: value for name, value in vars(options).items() if name != "json"},
        "rows": [
            asdict(row) | {"judged": row.judged, "must_met": row.meets(row.must), "aim_met": row.meets(row.aim)}
            for row in rows
        ],
        "remarks": remarks,
        "failures": failures,
    }
    options.json.write_text(json.dumps(results, indent=1) + "\n")


def number(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _amount(value, unit):
    return "" if value is None else f"{number(value)}{'' if unit.startswith('/') else ' '}{unit}"


def _target(row, target, otherwise):
    if target is None:
        return ""
    return f"{'≥' if row.higher_is_better else '≤'} {number(target)} {'met' if row.meets(target) else otherwise}"
