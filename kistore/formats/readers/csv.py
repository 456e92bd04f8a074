"""A plain CSV: a name and a value in each row, and a column for each parameter."""

import math
import re
from collections.abc import Sequence
from typing import Any, get_args, get_type_hints

from kistore.formats.harness.result import Harness, Machine, Result
from kistore.formats.importer import Importer
from kistore.formats.inputs import Input
from kistore.formats.tables.cells import Cell, Row, Table, column_key
from kistore.formats.tables.columns import column_of
from kistore.formats.tables.header import has_columns, header_of, is_own_header
from kistore.formats.tables.numbers import Numbers
from kistore.formats.tables.parsing import read_table
from kistore.manifests.models.run import BenchmarkRun
from kistore.manifests.schema_error import quoted

_IS_HEADER = has_columns("name", "value")
_LACKING = "has no header row with results below it; add one that names each column"
_ROLES = {
    "name": ("name",),
    "value": ("value",),
    "unit": ("unit", "units"),
    "parameters": ("parameters", "params"),
    "implementation": ("implementation", "provider"),
    "hardware": ("hardware",),
    "date": ("date", "timestamp", "observed_at"),
    "commit": ("commit",),
    "status": ("status",),
    "metric": ("metric",),
}
_STATUSES: tuple[str, ...] = get_args(get_type_hints(BenchmarkRun)["status"])
_STATUS_WORDS = {
    **dict.fromkeys(("", "ok", "pass", "success"), "passed"),
    **dict.fromkeys(("fail", "failed", "error"), "runtime_error"),
    **dict.fromkeys(("skip", "skipped"), "skipped"),
    "oom": "resource_exceeded",
}
# A separator counts only before the next key, so that shape=64,64 stays whole.
_BEFORE_KEY = re.compile(r"[,;\s](?=[^,;\s=]+=)")


def matches(source: Input) -> bool:
    return bool(header_of(source, _IS_HEADER))


def read(source: Input, importer: Importer) -> None:
    is_header = _IS_HEADER if matches(source) else is_own_header
    read_rows(read_table(source, importer.batch, is_header, _LACKING), source, importer)


def read_rows(table: Table, source: Input, importer: Importer) -> None:
    if importer.options.value or not _IS_HEADER(table.header, []):
        from kistore.formats.readers.own_table import read_own

        read_own(table, source, importer)
        return
    sheet = _Sheet(table, importer.options.by, importer.options.ignore)
    if measured := sheet.measured_parameters(table):
        importer.batch.warnings.append(
            f"{source.name}: {', '.join(measured)} looks measured, but was read as a parameter, "
            "which keeps runs apart. If so, `kistore undo`, and add it with --value value"
        )
    found: dict[str, tuple[Result, list[float]]] = {}
    for row in table.rows:
        result, value = sheet.result(row), sheet.cell(row, "value")
        if result.status == "skipped":
            importer.batch.skip(row.origin, "its status is skipped")
        elif result.status != "passed":
            importer.add(result)
        elif 0 <= (sample := sheet.numbers.measurement(value)) < math.inf:
            found.setdefault(_identity(result), (result, []))[1].append(sample)
        else:
            importer.batch.skip(row.origin, f"its value, {quoted(value.text)}, is no measurement")
    for result, samples in found.values():
        result.samples = samples
    importer.add_all([result for result, _ in found.values()])


def _identity(result: Result) -> str:
    """Rows that agree in everything but their value are samples of one run."""
    parameters = sorted(result.parameters.items())
    return repr(vars(result) | {"origin": None, "parameters": parameters})


class _Sheet:
    def __init__(self, table: Table, by: Sequence[str], ignored: Sequence[str]) -> None:
        chosen = {column_key(name): name for name in by}
        self._roles = {
            role: table.find(*(name for name in names if role == "value" or name not in chosen))
            for role, names in _ROLES.items()
        }
        keys = [column_key(name) for name in table.header]
        # Case is kept only where it alone tells two columns apart, as with b and B.
        self._parameters = {
            table.header[at] if keys.count(key) > 1 else chosen.get(key, key): at
            for at, key in enumerate(keys)
            if at not in self._roles.values() and key not in map(column_key, ignored)
        }
        self.numbers = Numbers(table, (self.cell(row, "value") for row in table.rows))

    def measured_parameters(self, table: Table) -> list[str]:
        columns = (
            column_of(at, table.header[at], table.column(at)[:100])
            for at in self._parameters.values()
        )
        return [
            c.header
            for c in columns
            if c.is_result
            or c.role in ("check", "failure")
            or (c.is_numeric and not c.is_whole and not c.heading.is_of_a_setting)
        ]

    def cell(self, row: Row, role: str) -> Cell:
        at = self._roles[role]
        return Cell("", row.origin, role) if at is None else row.cells[at]

    def result(self, row: Row) -> Result:
        def text(role: str) -> str | None:
            return self.cell(row, role).text or None

        return Result(
            row.origin,
            self.cell(row, "name").required(),
            Harness("csv"),
            parameters=self._parameters_of(row),
            implementation=text("implementation"),
            status=_status(self.cell(row, "status")),
            metric=text("metric"),
            unit=text("unit"),
            # Also of a single row, so that the group does not depend on how many there are.
            statistic="median",
            machine=Machine(text("hardware")),
            observed_at=self.cell(row, "date").time(),
            commit=text("commit"),
        )

    def _parameters_of(self, row: Row) -> dict[str, Any]:
        listed = self.cell(row, "parameters")
        is_json = listed.text.startswith("{")
        found = listed.json_object() if is_json else {}
        columns = [(key, row.cells[at]) for key, at in self._parameters.items()]
        for key, cell in columns if is_json else [*_pairs(listed), *columns]:
            if cell.text and key in found:
                raise cell.origin.refuse(f"the parameter {quoted(key)} is given twice; keep one")
            if cell.text:
                found[key] = self.numbers.parameter(cell)
        return found


def _pairs(cell: Cell) -> list[tuple[str, Cell]]:
    pairs = []
    text = "=".join(part.strip() for part in cell.text.split("="))
    for item in _BEFORE_KEY.split(text) if text else ():
        key, equals, value = item.partition("=")
        if not (key and equals) or "=" in value:
            raise cell.refuse("a list like n=1024 dtype=bf16, or a JSON object")
        pairs.append((key, cell._replace(text=value.strip(",; "))))
    return pairs


def _status(cell: Cell) -> str:
    word = column_key(cell.text)
    if word not in _STATUS_WORDS and word not in _STATUSES:
        raise cell.refuse(f"one of failed, skipped, {', '.join(_STATUSES)}")
    return _STATUS_WORDS.get(word, word)
