"""A table as rows of cells, each of which knows where it came from."""

import json
import re
from datetime import datetime
from typing import Any, NamedTuple

from kistore.errors import InputError
from kistore.formats.batch import Origin
from kistore.formats.node import Node
from kistore.manifests.schema_error import quoted

_MISSING = frozenset(("", "-", "nan", "na", "n/a", "#n/a", "none", "null"))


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


def column_key(name: str) -> str:
    return re.sub(r"[\s-]+", "_", name.lower())
