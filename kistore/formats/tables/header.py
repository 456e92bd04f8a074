"""Finding a file's header row, and with it the separator."""

import io
from collections.abc import Callable
from contextlib import suppress
from itertools import islice, pairwise
from typing import NamedTuple

from kistore.errors import InputError
from kistore.formats.inputs import Input
from kistore.formats.tables.cells import column_key
from kistore.formats.tables.lines import SEP_LINE, Line, split_lines
from kistore.formats.tables.numbers import is_number

# Says whether the first list of cells is the header, given the cells of the row below it.
HeaderTest = Callable[[list[str], list[str]], bool]

_SEPARATORS = ",;\t|"
_HEADER_WITHIN = 50


class Header(NamedTuple):
    line: Line
    separator: str


def has_columns(*names: str) -> HeaderTest:
    return lambda cells, _: set(names) <= set(map(column_key, cells))


def header_of(source: Input, is_header: HeaderTest) -> list[str]:
    """Empty if there is none. Only the start of the file is read."""
    found = find_header(source, is_header)
    return [name for name in found.line.cells if name] if found else []


def find_header(source: Input, is_header: HeaderTest) -> Header | None:
    text = list(io.StringIO(source.head, newline=None))
    stated = SEP_LINE.fullmatch(text[0]) if text else None
    found = []
    for separator in stated[1] if stated and stated[1] not in '"\n ' else _SEPARATORS:
        lines = []
        # Broken quoting ends the search here; reading the table is what reports it.
        with suppress(InputError):
            for line in islice(split_lines(source.name, text, separator), _HEADER_WITHIN):
                lines.append(line)
        if header := _header_among(lines, is_header):
            found.append(Header(header, separator))
    return min(found, key=lambda one: (one.line.number, -len(one.line.cells)), default=None)


def _header_among(lines: list[Line], is_header: HeaderTest) -> Line | None:
    pairs = pairwise([*lines, Line(0, [])])
    fitting = [line for line, below in pairs if is_header(line.cells, below.cells)]
    # A title with a comma in it can pass for a header, but the real one is wider.
    rivals = [line for line in fitting[1:] if not any(map(is_number, line.cells))]
    return max([*fitting[:1], *rivals], key=lambda line: sum(map(bool, line.cells)), default=None)
