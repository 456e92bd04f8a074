"""Help in plain text, under headings. Typer itself heeds `rich_help_panel` only through rich."""

from collections import defaultdict
from typing import Any

from typer.core import TyperCommand, TyperGroup

# Contexts and formatters are Any: they are click's in older typers, and private in newer ones.
_Sections = dict[str, list[tuple[str, str]]]


class GroupedCommands(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        sections: _Sections = defaultdict(list)
        longest = max(map(len, self.commands))
        for name, command in self.commands.items():
            summary = " ".join((command.help or "").partition("\n\n")[0].split())
            sections[_heading(command, "Commands")].append((name.ljust(longest), summary))
        _write(formatter, sections)


class GroupedFlags(TyperCommand):
    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections: _Sections = defaultdict(list, Arguments=[], Options=[])
        for parameter in self.get_params(ctx):
            if row := parameter.get_help_record(ctx):
                usual = "Arguments" if parameter.param_type_name == "argument" else "Options"
                sections[_heading(parameter, usual)].append(row)
        _write(formatter, sections)


def _heading(item: object, usual: str) -> str:
    heading = getattr(item, "rich_help_panel", None)
    return heading if isinstance(heading, str) else usual


def _write(formatter: Any, sections: _Sections) -> None:
    for heading, rows in sections.items():
        if rows:
            with formatter.section(heading):
                formatter.write_dl(rows)
