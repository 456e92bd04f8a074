"""A Markdown table, with any text round it."""

import re

from kistore.formats.importer import Importer
from kistore.formats.inputs import Input
from kistore.formats.readers.csv import read_rows
from kistore.formats.tables.header import Line
from kistore.formats.tables.parsing import sheet_lines, table_of

_RULE = re.compile(r"^ *\|? *:?-+:? *(\| *:?-+:? *)+\|? *\r?$", re.MULTILINE)
_EMPHASIS = re.compile(r"\*\*|`")


def matches(source: Input) -> bool:
    return bool(_RULE.search(source.head))


def read(source: Input, importer: Importer) -> None:
    text = sheet_lines(source, importer.batch)
    rules = [number for number, line in enumerate(text) if number and _RULE.match(line)]
    if not rules:
        raise source.refuse("has no Markdown table: a header, a line such as |---|---|, and rows")
    if len(rules) > 1:
        lines = " and ".join(str(number) for number in rules[:2])
        raise source.refuse(f"has several tables, as at lines {lines}: give each a file of its own")
    body = []
    for number, line in enumerate(text[rules[0] + 1 :], rules[0] + 2):
        if "|" not in line:
            break
        body.append(Line(number, _cells(line)))
    header = Line(rules[0], _cells(text[rules[0] - 1]))
    read_rows(table_of(source, header, body, "|"), source, importer)


def _cells(line: str) -> list[str]:
    cells = re.split(r"(?<!\\)\|", re.sub(r"^\||(?<!\\)\|$", "", line.strip()))
    return [
        re.sub(r"\\([^\w\s]|_)", r"\1", _EMPHASIS.sub("", cell.strip())).strip() for cell in cells
    ]
