"""Numbers in cells, with either decimal mark and with or without grouped digits."""

import math
import re
from collections.abc import Iterable
from decimal import Decimal

from kistore.formats.tables.cells import Cell, Table
from kistore.manifests.schema_error import quoted

_INFINITE = re.compile(r"[+-]?inf(inity)?", re.IGNORECASE)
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
