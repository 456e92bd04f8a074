"""A table as it was laid out for the eye, brought to one whole row for each result."""

import re

from kistore.formats.batch import Batch
from kistore.formats.hardware import describe
from kistore.formats.tables.cells import Cell, Row, Table

_TOTALS = ("total", "sum", "mean", "average", "geomean", "overall")
_WITH_UNIT = re.compile(r"(.*?)\s*([(\[][^()\[\]]+[)\]])?")
_SIZE = re.compile(r"(?:(\w+) ?= ?)?(\d+(?: ?[x×] ?\d+)*)")


def without_totals(table: Table, batch: Batch) -> Table:
    rows = table.rows
    while rows[1:] and (label := rows[-1].cells[0].text.lower().rstrip(":")) in _TOTALS:
        # A kernel may be called sum or mean, but then its row is as full as the first.
        pairs = zip(rows[0].cells, rows[-1].cells, strict=True)
        if label in ("sum", "mean") and all(last.text for first, last in pairs if first.text):
            break
        batch.skip(rows[-1].origin, "it sums up the rows above")
        rows = rows[:-1]
    return table._replace(rows=rows)


def filled_down(table: Table) -> Table:
    """Blanks at the start of a row mean "as above", which is also how merged cells are saved."""
    rows = table.rows[:1]
    for row in table.rows[1:]:
        start = next((at for at, cell in enumerate(row.cells) if cell.text), 0)
        above = [cell._replace(line=row.origin) for cell in rows[-1].cells[:start]]
        rows.append(Row(row.origin, [*above, *row.cells[start:]]))
    return table._replace(rows=rows)


def _setting_in(header: str) -> tuple[str, str, str] | None:
    """The setting's name, its value, and the unit, from a header such as "N=1024 (ms)"."""
    if not (parts := _WITH_UNIT.fullmatch(header[:200])):
        return None
    if size := _SIZE.fullmatch(parts[1]):
        return size[1] or "size", size[2], parts[2] or ""
    is_gpu = "_" not in parts[1] and describe(parts[1])["architecture"] != "unknown"
    return ("hardware", parts[1], parts[2] or "") if is_gpu else None


def stacked(table: Table) -> Table:
    """Columns that are headed by sizes or GPUs become one for that, and one for the value."""
    across = {at: found for at, name in enumerate(table.header) if (found := _setting_in(name))}
    shared = {(name, unit) for name, _, unit in across.values()}
    if len(across) < 2 or len(shared) > 1:
        return table
    ((name, unit),) = shared
    kept = [at for at in range(len(table.header)) if at not in across]
    rows = [
        Row(
            row.origin, [*(row.cells[k] for k in kept), Cell(text, row.origin, name), row.cells[at]]
        )
        for row in table.rows
        for at, (_, text, _) in across.items()
    ]
    header = [*(table.header[at] for at in kept), name, f"value {unit}".strip()]
    return table._replace(header=header, rows=rows)
