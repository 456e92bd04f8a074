"""CSV as people save it: any separator, decimal commas, titles, blank rows and padding."""

import csv
import io
import json
import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from decimal import Decimal
from itertools import islice, pairwise
from typing import Any, NamedTuple
from unicodedata import normalize

from kistore.errors import InputError
from kistore.formats.batch import Batch, Origin
from kistore.formats.inputs import Input
from kistore.formats.node import Node
from kistore.manifests.breach import quoted

# Says whether the first list of cells is the header, given the cells of the row below it.
HeaderTest = Callable[[list[str], list[str]], bool]

_SEPARATORS = ",;\t|"
_HEADER_WITHIN = 50
_SEP_LINE = re.compile(r'"?sep=(.)"?[,;\s]*', re.IGNORECASE)
_MISSING = frozenset(("", "-", "nan", "na", "n/a", "#n/a", "none", "null"))
_INFINITE = re.compile(r"[+-]?inf(inity)?", re.IGNORECASE)
# East Asian keyboards type full-width forms of ASCII.
_NARROW = {code + 0xFEE0: code for code in range(0x21, 0x7F)}
_GROUPERS = " '\u00a0\u202f\u2019"
# The digit counts are bounded so that no cell makes a huge integer.
_SPELLINGS = {
    mark: re.compile(
        rf"[+-]?(?=[{mark}]?\d)(\d{{0,60}}|[1-9]\d{{0,2}}([{other}{_GROUPERS}]\d{{3}}){{1,9}})"
        rf"([{mark}]\d*)?([eE][+-]?\d{{1,3}})?",
        re.ASCII,
    )
    for mark, other in (".,", ",.")
}
# As parameters, 007 and 3.10 are names: they are not 7 and 3.1.
_NAME_LIKE = re.compile(r"0\d+|\d+\.\d*[1-9]0+")


class Cell(NamedTuple):
    text: str
    line: Origin
    column: str

    @property
    def origin(self) -> Origin:
        return self.line.at(self.column)

    @property
    def is_missing(self) -> bool:
        return self.text.lower() in _MISSING

    def refuse(self, expected: str) -> InputError:
        return Node(self.text, self.origin).refuse(expected)

    def required(self) -> str:
        if not self.text:
            raise self.origin.refuse("is empty; fill it in or remove the row")
        return self.text

    def time(self) -> datetime | None:
        return Node(self.text, self.origin).time() if self.text else None

    def json_object(self) -> dict[str, Any]:
        try:
            value = json.loads(self.text or "{}")
        except (ValueError, RecursionError):
            value = None
        if not isinstance(value, dict):
            raise self.refuse("a JSON object")
        return value


class Row(NamedTuple):
    origin: Origin
    cells: list[Cell]


class Table(NamedTuple):
    header: list[str]
    rows: list[Row]
    separator: str

    def column(self, index: int) -> list[Cell]:
        return [row.cells[index] for row in self.rows]

    def find(self, *names: str) -> int | None:
        """The column that has one of the names, in any case."""
        found = [index for index, name in enumerate(self.header) if column_key(name) in names]
        if len(found) > 1:
            both = " and ".join(quoted(self.header[index]) for index in found)
            raise self.rows[0].origin.refuse(f"the columns {both} mean the same; keep one")
        return found[0] if found else None


class Numbers:
    """Reads numbers. The measured cells show whether the file's decimal mark is a comma."""

    def __init__(self, table: Table, measured: Iterable[Cell]) -> None:
        marks, self._grouped = set[str](), False
        for cell in measured:
            if len(found := _readings(cell.text)) == 1:
                marks.update(found)
                self._grouped |= "." in cell.text and "," in cell.text
        if not marks and table.separator != ";":
            marks = {"."}
        self._mark = marks.pop() if len(marks) == 1 else None

    def measurement(self, cell: Cell) -> float:
        """NaN where the cell says that there is none."""
        if cell.is_missing:
            return math.nan
        if _INFINITE.fullmatch(cell.text):
            return float(cell.text)
        if (number := self._exact(cell)) is None:
            raise cell.refuse("a number")
        return float(number)

    def parameter(self, cell: Cell, *, padded: bool = False) -> int | float | str:
        """`padded` says that the writer fills numbers up with zeros."""
        is_list = "," in cell.text and self._mark == "." and "." not in _readings(cell.text)
        if is_list or (number := self._exact(cell)) is None or not math.isfinite(number):
            return cell.text
        if not padded and _NAME_LIKE.fullmatch(dotted := cell.text.replace(",", ".")):
            return dotted
        return int(number) if number == int(number) else float(number)

    def _exact(self, cell: Cell) -> Decimal | None:
        found = _readings(cell.text)
        if len(set(found.values())) < 2:
            return next(iter(found.values()), None)
        if self._mark and (self._mark in cell.text or self._grouped):
            return found[self._mark]
        small, large = sorted(found.values())
        raise cell.origin.refuse(
            f"{quoted(cell.text)} is ambiguous; write {large} for the whole number, "
            f"or {small}0 for the fraction"
        )


def _readings(text: str) -> dict[str, Decimal]:
    """What the text means under each decimal mark that makes a number of it."""
    text = text.replace("\u2212", "-")
    return {
        mark: Decimal(re.sub(rf"[^\deE+\-{mark}]", "", text).replace(mark, "."))
        for mark, spelling in _SPELLINGS.items()
        if spelling.fullmatch(text)
    }


def is_number(text: str) -> bool:
    return bool(_readings(text))


def is_whole(text: str) -> bool:
    """Whichever the decimal mark is."""
    return is_number(text) and all(number == int(number) for number in _readings(text).values())


def column_key(name: str) -> str:
    return re.sub(r"[\s-]+", "_", name.lower())


def has_columns(*names: str) -> HeaderTest:
    return lambda cells, _: set(names) <= set(map(column_key, cells))


class _Line(NamedTuple):
    number: int
    cells: list[str]


class _Header(NamedTuple):
    line: _Line
    separator: str


def header_of(source: Input, is_header: HeaderTest) -> list[str]:
    """Empty if there is none. Only the start of the file is read."""
    found = _find_header(source, is_header)
    return [name for name in found.line.cells if name] if found else []


def read_table(source: Input, batch: Batch, is_header: HeaderTest, lacking: str) -> Table:
    """`lacking` is the refusal of a file with no such header."""
    text = list(source.lines())
    if not any(line.strip() for line in text):
        raise source.refuse("is empty")
    if (found := _find_header(source, is_header)) is None:
        raise source.refuse(lacking)
    header, body = found.line, []
    for line in _lines(source.name, text, found.separator):
        is_comment = line.cells[0].startswith("#") and not any(line.cells[1:])
        if line.number < header.number or is_comment:
            batch.skip(f"{source.name}:{line.number}", "a title or comment, not a result")
        elif line.cells != header.cells:  # Files that were joined repeat their header.
            body.append(line)
    if not body:
        raise source.refuse("has a header but no rows")
    _refuse_ragged(source.name, header, body)
    kept = _named_columns(source.name, header, body)
    rows = []
    for number, cells in body:
        origin = Origin(f"{source.name}:{number}")
        rows.append(Row(origin, [Cell(cells[at], origin, header.cells[at]) for at in kept]))
    return Table([header.cells[at] for at in kept], rows, found.separator)


def _find_header(source: Input, is_header: HeaderTest) -> _Header | None:
    text = list(io.StringIO(source.head, newline=None))
    stated = _SEP_LINE.fullmatch(text[0]) if text else None
    found = []
    for separator in stated[1] if stated and stated[1] not in '"\n ' else _SEPARATORS:
        lines = []
        # Broken quoting ends the search here; reading the table is what reports it.
        with suppress(InputError):
            for line in islice(_lines(source.name, text, separator), _HEADER_WITHIN):
                lines.append(line)
        if header := _header_among(lines, is_header):
            found.append(_Header(header, separator))
    return min(found, key=lambda one: (one.line.number, -len(one.line.cells)), default=None)


def _header_among(lines: list[_Line], is_header: HeaderTest) -> _Line | None:
    pairs = pairwise([*lines, _Line(0, [])])
    fitting = [line for line, below in pairs if is_header(line.cells, below.cells)]
    # A title with a comma in it can pass for a header, but the real one is wider.
    rivals = [line for line in fitting[1:] if not any(map(is_number, line.cells))]
    return max([*fitting[:1], *rivals], key=lambda line: sum(map(bool, line.cells)), default=None)


def _lines(name: str, text: Sequence[str], separator: str) -> Iterator[_Line]:
    """The rows that hold anything, each with the line that it starts on."""
    reader, done = csv.reader(text, delimiter=separator, skipinitialspace=True), 0
    try:
        for cells in reader:
            raw = text[done : reader.line_num]
            if len(raw) > 1 and "".join(raw).count('"') % 2:
                raise csv.Error("a quotation mark is never closed")
            cells = [normalize("NFC", cell.translate(_NARROW)).strip() for cell in cells]
            if any(cells) and not _SEP_LINE.fullmatch(raw[0]):
                yield _Line(done + 1, cells)
            done = reader.line_num
    except csv.Error as error:
        raise Origin(f"{name}:{done + 1}").refuse(f"not valid CSV: {error}") from None


def _refuse_ragged(name: str, header: _Line, body: list[_Line]) -> None:
    width = max(at for at, cell in enumerate(header.cells, 1) if cell)
    # One row with a spare empty cell may hold an unquoted comma; all rows with one do not.
    uniform = len({len(line.cells) for line in body}) == 1
    for number, cells in body:
        too_long = len(cells) > len(header.cells) and (any(cells[width:]) or not uniform)
        if len(cells) < width or too_long:
            raise Origin(f"{name}:{number}").refuse(
                f"has {len(cells)} cells but the header has {width} "
                f"(found {quoted(' | '.join(cells))}); "
                "give every column a cell, and put a cell that holds the separator in quotes"
            )


def _named_columns(name: str, header: _Line, body: list[_Line]) -> list[int]:
    origin, kept = Origin(f"{name}:{header.number}"), dict[str, int]()
    row_numbers = [str(number) for number in range(len(body) + 1)]
    for at, title in enumerate(header.cells):
        if title in kept:
            raise origin.refuse(f"two columns are named {quoted(title)}; rename or remove one")
        if title:
            kept[title] = at
            continue
        cells = [line.cells[at] for line in body if at < len(line.cells)]
        # pandas and R write the row numbers first, under no name.
        if any(cells) and (at or cells not in (row_numbers[:-1], row_numbers[1:])):
            raise origin.refuse(f"column {at + 1} has values but no name; name or remove it")
    return list(kept.values())
