"""A file as a table. One whose cells might be in the wrong columns is refused."""

import io

from kistore.formats.batch import Batch, Origin
from kistore.formats.inputs import Input
from kistore.formats.tables.cells import Cell, Row, Table
from kistore.formats.tables.header import HeaderTest, Line, find_header, split_lines
from kistore.manifests.schema_error import quoted

_LINES_TO_A_HEADER = 500


def read_table(source: Input, batch: Batch, is_header: HeaderTest, lacking: str) -> Table:
    """`lacking` is the refusal of a file with no such header."""
    text = sheet_lines(source, batch)
    if not any(line.strip() for line in text):
        raise source.refuse("is empty")
    if (found := find_header(source.name, "".join(text[:_LINES_TO_A_HEADER]), is_header)) is None:
        raise source.refuse(lacking)
    header, body = found.line, []
    for line in split_lines(source.name, text, found.separator):
        is_comment = line.cells[0].startswith("#") and not any(line.cells[1:])
        if line.number < header.number or is_comment:
            batch.skip(f"{source.name}:{line.number}", "a title or comment, not a result")
        elif line.cells != header.cells:  # Files that were joined repeat their header.
            body.append(line)
    return table_of(source, header, body, found.separator)


def sheet_lines(source: Input, batch: Batch) -> list[str]:
    text, is_from_windows = source.sheet
    if is_from_windows:
        batch.warnings.append(f"{source.name} is not UTF-8, and was read as Windows-1252")
    return [line.lstrip("\ufeff") for line in io.StringIO(text, newline=None)]


def table_of(source: Input, header: Line, body: list[Line], separator: str) -> Table:
    if not body:
        raise source.refuse("has a header but no rows")
    _refuse_ragged(source.name, header, body)
    kept = _named_columns(source.name, header, body)
    rows = []
    for number, cells in body:
        origin = Origin(f"{source.name}:{number}")
        rows.append(Row(origin, [Cell(cells[at], origin, header.cells[at]) for at in kept]))
    return Table([header.cells[at] for at in kept], rows, separator)


def _refuse_ragged(name: str, header: Line, body: list[Line]) -> None:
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


def _named_columns(name: str, header: Line, body: list[Line]) -> list[int]:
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
