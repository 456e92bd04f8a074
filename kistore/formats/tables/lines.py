"""A file's text as lines of cells, given its separator."""

import csv
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple
from unicodedata import normalize

from kistore.formats.batch import Origin

# Excel reads the separator from a first line like sep=;
SEP_LINE = re.compile(r'"?sep=(.)"?[,;\s]*', re.IGNORECASE)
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
            if any(cells) and not SEP_LINE.fullmatch(raw[0]):
                yield Line(done + 1, cells)
            done = reader.line_num
    except csv.Error as error:
        raise Origin(f"{name}:{done + 1}").refuse(f"not valid CSV: {error}") from None
