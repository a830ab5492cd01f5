"""How `--help` is laid out: plain text, with the commands under headings."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar

import typer
from typer.core import TyperArgument, TyperCommand, TyperGroup


class Command(TyperCommand):
    """Names its arguments as a manual page would, without their Python types."""

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        names = (given.metavar if given.required else f"[{given.metavar}]" for given in self._arguments())
        return ["[OPTIONS]", *map(str, names)]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        described = [(str(given.metavar), given.help) for given in self._arguments() if given.help]
        _write_section(formatter, "Arguments", described)
        _write_options(formatter, self, ctx)

    def _arguments(self) -> list[TyperArgument]:
        return [given for given in self.params if isinstance(given, TyperArgument) and not given.hidden]


class Group(TyperGroup):
    """`sections` gives the names under each heading. Any other command is listed last."""

    sections: ClassVar[Mapping[str, str]] = {}

    def format_options(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, self.commands))
        rows = {name: (name.ljust(width), known.get_short_help_str(200)) for name, known in self.commands.items()}
        for heading, names in self.sections.items():
            _write_section(formatter, heading, [rows.pop(name) for name in names.split()])
        _write_section(formatter, "Commands", list(rows.values()))
        _write_options(formatter, self, ctx)


class Commands(typer.Typer):
    def __init__(self, summary: str | None = None, group: type[Group] = Group, **options: Any) -> None:
        super().__init__(cls=group, help=summary, no_args_is_help=True, rich_markup_mode=None, **options)

    def command[Function: Callable[..., Any]](self, *arguments: Any, **options: Any) -> Callable[[Function], Function]:
        return super().command(*arguments, cls=Command, **options)


def _write_options(formatter: Any, command: Command | Group, ctx: Any) -> None:
    records = (given.get_help_record(ctx) for given in command.get_params(ctx) if not isinstance(given, TyperArgument))
    _write_section(formatter, "Options", [record for record in records if record])


def _write_section(formatter: Any, heading: str, rows: list[tuple[str, str]]) -> None:
    if rows:
        with formatter.section(heading):
            formatter.write_dl(rows)
