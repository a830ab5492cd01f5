"""Rows of text at a terminal. No id or name is ever cut or folded to fit a table, since it is there to be copied."""

from rich.cells import cell_len
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

_GAP = 2


def print_table(headings: list[str], rows: list[list[str]], wrapping: list[bool]) -> None:
    """The `wrapping` columns may break between words. If the table still does not fit, each row gets a paragraph."""
    console = Console()
    narrowest = [
        max(cell_len(part) for cell in cells for part in (cell.split(" ") if wraps else [cell]))
        for wraps, *cells in zip(wrapping, headings, *rows, strict=True)
    ]
    spare = console.width - sum(narrowest) - _GAP * (len(headings) - 1)
    if spare < 0:
        for number, row in enumerate(rows):
            if number:
                console.line()
            print_pairs(list(zip(headings, row, strict=True)))
        return
    columns = []
    for heading, width, *cells in zip(headings, narrowest, *rows, strict=True):
        extra = min(spare, max(0, *(cell_len(cell) - width for cell in cells)))
        spare -= extra
        columns.append(Column(heading.upper(), width=width + extra, overflow="fold"))
    table = Table(*columns, box=None, padding=(0, _GAP, 0, 0), pad_edge=False)
    for row in rows:
        table.add_row(*map(Text, row))
    console.print(table)


def print_pairs(pairs: list[tuple[str, str]]) -> None:
    table = Table.grid(Column(style="bold", no_wrap=True), Column(overflow="fold"), padding=(0, _GAP))
    for label, value in pairs:
        table.add_row(Text(label), Text(value))
    Console().print(table)
