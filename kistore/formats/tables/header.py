"""A file as lines of cells: finding its header row, and with it the separator."""

import csv
import io
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import islice, pairwise
from typing import NamedTuple
from unicodedata import normalize

from kistore.errors import InputError
from kistore.formats.batch import Origin
from kistore.formats.inputs import Input
from kistore.formats.tables.cells import column_key
from kistore.formats.tables.numbers import is_number, is_whole

# Excel reads the separator from a first line like sep=;
SEP_LINE = re.compile(r'"?sep=(.)"?[,;\s]*', re.IGNORECASE)
FENCE = re.compile(r" *(```|~~~)")
# East Asian keyboards type full-width forms of ASCII.
_NARROW = {code + 0xFEE0: code for code in range(0x21, 0x7F)}


class Line(NamedTuple):
    number: int
    cells: list[str]


def split_lines(name: str, text: Sequence[str], separator: str) -> Iterator[Line]:
    """The rows that hold anything, each with the line that it starts on."""
    reader, done = csv.reader(text, delimiter=separator, skipinitialspace=True), 0
    try:
        for cells in reader:
            raw = text[done : reader.line_num]
            if len(raw) > 1 and "".join(raw).count('"') % 2:
                raise csv.Error("a quotation mark is never closed")
            cells = [normalize("NFC", cell.translate(_NARROW)).strip() for cell in cells]
            if any(cells) and not (SEP_LINE.fullmatch(raw[0]) or FENCE.match(raw[0])):
                yield Line(done + 1, cells)
            done = reader.line_num
    except csv.Error as error:
        raise Origin(f"{name}:{done + 1}").refuse(f"not valid CSV: {error}") from None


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
    found = find_header(source.name, source.head, is_header)
    return [name for name in found.line.cells if name] if found else []


def is_own_header(cells: list[str], below: list[str]) -> bool:
    """Of any table: names, above a row as wide that has a number."""
    names = [cell for cell in cells if cell]
    has_number = any(re.match(r"[\W_]{0,3}\d", cell) for cell in below)
    is_as_wide = len(names) <= len(below) <= len(cells) + 1
    return (
        len(names) > 1
        and not is_number(names[0])
        and is_as_wide
        and has_number
        and all(is_whole(name) for name in names if is_number(name))
    )


def looks_like_a_table(source: Input) -> bool:
    """Text with no telling name does if its first line is a header, and it is no YAML."""
    header = find_header(source.name, source.head, is_own_header)
    return bool(header and header.line.number <= 2 and ": " not in "".join(header.line.cells))


def find_header(name: str, start: str, is_header: HeaderTest) -> Header | None:
    text = list(io.StringIO(start, newline=None))
    stated = SEP_LINE.fullmatch(text[0]) if text else None
    found = []
    for separator in stated[1] if stated and stated[1] not in '"\n ' else _SEPARATORS:
        lines = []
        # Broken quoting ends the search here; reading the table is what reports it.
        with suppress(InputError):
            for line in islice(split_lines(name, text, separator), _HEADER_WITHIN):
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
