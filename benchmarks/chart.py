"""Draws the README's chart from the results: `python -m benchmarks.chart results.json docs/performance.svg`."""

import json
import sys
from html import escape
from pathlib import Path

from benchmarks.peers import RIVALS
from benchmarks.report import number

_WIDTH, _LABELS, _LONGEST, _LINE = 640, 116, 450, 26
# An image cannot see the theme of the page that shows it, so these colours suit both white and near-black.
_INK, _OURS, _THEIRS = "#737b85", "#2f81f7", "#8c959f"


def panels(rows):
    """Each is a heading and its bars. Remit is timed beside each peer, and its slowest figure is the one drawn."""
    if rivals := {rival.title: rows[name] for name, rival in RIVALS.items() if name in rows}:
        ours = min(row["remit"] for row in rivals.values())
        yield "MCP tool calls a second", {"Remit": ours} | {title: row["baseline"] for title, row in rivals.items()}
    if row := rows.get("get"):
        yield "HTTP calls a second", {"Remit": row["remit"], "Bare aiohttp": row["baseline"]}


def draw(rows):
    shapes, spoken, y = [], [], 0
    for heading, bars in panels(rows):
        y += _LINE
        shapes.append(f'<text x="0" y="{y - 8}" font-weight="600">{heading}, on 64 connections</text>')
        for label, value in sorted(bars.items(), key=lambda bar: -bar[1]):
            length = max(1, round(_LONGEST * value / max(bars.values())))
            colour = _OURS if label == "Remit" else _THEIRS
            shapes += [
                f'<text x="{_LABELS - 10}" y="{y + 16}" text-anchor="end">{escape(label)}</text>',
                f'<rect x="{_LABELS}" y="{y + 2}" width="{length}" height="18" fill="{colour}"/>',
                f'<text x="{_LABELS + length + 8}" y="{y + 16}">{number(value)}</text>',
            ]
            y += _LINE
        y += _LINE // 2
        spoken.append(f"{heading}: {'; '.join(f'{label} {number(value)}' for label, value in bars.items())}.")
    if not shapes:
        raise SystemExit("The results hold neither the row get nor a peer's.")
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" role="img" width="{_WIDTH}" height="{y}" viewBox="0 0 {_WIDTH} {y}" '
        f'font-family="system-ui, sans-serif" font-size="14" fill="{_INK}">'
    )
    return "\n".join([opening, f"<title>{escape(' '.join(spoken))}</title>", *shapes, "</svg>\n"])


if __name__ == "__main__":
    results, chart = map(Path, sys.argv[1:])
    chart.write_text(draw({row["name"]: row for row in json.loads(results.read_text())["rows"]}))
