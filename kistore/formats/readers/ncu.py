"""Nsight Compute's `--csv`: a row for each launch and metric; with `--page raw`, each launch."""

import re
from collections import defaultdict
from collections.abc import Iterator
from statistics import median
from typing import Any, NamedTuple

from kistore.formats.batch import Origin
from kistore.formats.harness.result import Extra, Harness, Machine, Result
from kistore.formats.importer import Importer
from kistore.formats.inputs import Input
from kistore.formats.tables.header import split_lines
from kistore.formats.tables.parsing import sheet_lines
from kistore.manifests.units import stored_unit

_HEADER = re.compile(r'^"?ID"?([,;\t]).*Kernel Name', re.MULTILINE)
_DURATIONS = (
    "Duration",
    "gpu__time_duration.sum",
    "gpu__time_duration.avg",
    "gpu__time_active.sum",
)
_MOST_METRICS = 100


class _Launch(NamedTuple):
    """`metrics` has each one's value and unit, as text."""

    origin: Origin
    facts: dict[str, str]
    metrics: dict[str, tuple[str, str]]


def matches(source: Input) -> bool:
    return bool(_HEADER.search(source.head))


def read(source: Input, importer: Importer) -> None:
    alike = defaultdict(list)
    for launch in _launches(source, importer):
        sizes = {
            f"{name}_{axis}": int(size)
            for name in ("grid", "block")
            if name not in importer.options.ignore
            for axis, size in zip(
                "xyz",
                re.findall(r"\d{1,12}", launch.facts.get(f"{name.title()} Size", "")),
                strict=False,
            )
        }
        where = launch.facts.get("device__attribute_display_name")
        alike[launch.facts["Kernel Name"], tuple(sizes.items()), where].append(launch)
    if not alike:
        raise source.refuse("has a header but no kernel: no launch was profiled")
    importer.add_all([_result(name, dict(sizes), own) for (name, sizes, _), own in alike.items()])


def _launches(source: Input, importer: Importer) -> Iterator[_Launch]:
    """The program's own output is in the same stream, round the table."""
    text = sheet_lines(source, importer.batch)
    if not (header := next(filter(None, map(_HEADER.match, text)), None)):
        raise source.refuse('has no header row with "ID" and "Kernel Name": run `ncu --csv`')
    is_ours = re.compile(rf'"?(\d*|ID)"?{header[1]}')
    start = text.index(header.string)
    kept = [line if at >= start and is_ours.match(line) else "\n" for at, line in enumerate(text)]
    names, *rows = split_lines(source.name, kept, header[1])
    found: dict[tuple[int, str], _Launch] = {}
    units: dict[str, str] = {}
    session = 0
    for row in rows:
        session += row.cells == names.cells  # Files that were joined each count from 0.
        cells = dict(zip(names.cells, row.cells, strict=False))
        if not cells["ID"]:
            units = cells
        elif cells["ID"] != "ID" and "Kernel Name" in cells:
            fresh = _Launch(Origin(f"{source.name}:{row.number}"), cells, {})
            metrics = found.setdefault((session, cells["ID"]), fresh).metrics
            if "Metric Value" in cells:
                metrics.setdefault(
                    cells.get("Metric Name", ""),
                    (cells["Metric Value"], cells.get("Metric Unit", "")),
                )
            else:
                metrics |= {
                    n: (v, units[n]) for n, v in cells.items() if "__" in n and units.get(n)
                }
    yield from found.values()


def _number(text: str) -> float | None:
    """In the user's locale. ncu never prints three decimals, so those are a group of digits."""
    if not (found := re.fullmatch(r"(\d{1,30}(?:[., '\u00a0\u202f]\d{3})*)(?:[.,](\d+))?", text)):
        return None
    whole = re.sub(r"\D", "", found[1])
    return float(f"0.{whole[1:]}" if whole[0] == "0" and whole[1:] else f"{whole}.{found[2] or 0}")


def _unit(text: str) -> str:
    """As in usecond and Gbyte/second."""
    unit = re.sub(r"^([KMGT])byte", r"\1B", re.sub(r"^([num])second$", r"\1s", text))
    return unit or "unknown"


def _result(name: str, sizes: dict[str, Any], launches: list[_Launch]) -> Result:
    values: dict[tuple[str, str], list[float]] = defaultdict(list)
    durations = []
    for launch in launches:
        timed = next((metric for metric in _DURATIONS if metric in launch.metrics), None)
        text, unit = launch.metrics[timed] if timed else ("", "")
        if (duration := _number(text)) is None or (stored := stored_unit(_unit(unit))).name != "ns":
            raise launch.origin.refuse(
                "has no duration: profile with --metrics gpu__time_duration.sum"
            )
        durations.append(round(duration * stored.factor, 3))
        for metric, (text, unit) in launch.metrics.items():
            if metric != timed and (value := _number(text)) is not None:
                values[metric, _unit(unit)].append(value)
    facts = launches[0].facts
    capability = re.fullmatch(r"(\d+)\.(\d)", facts.get("CC", ""))
    hardware = {"architecture": f"sm_{capability[1]}{capability[2]}"} if capability else {}
    return Result(
        launches[0].origin,
        re.sub(r"^void |\([^()]*\)$", "", name) or name,
        Harness("nsight-compute", "gpu_counters"),
        sizes,
        unit="ns",
        statistic="median",
        samples=durations,
        extras=[
            Extra(metric, "median", median(own), unit) for (metric, unit), own in values.items()
        ][:_MOST_METRICS],
        machine=Machine(facts.get("device__attribute_display_name"), hardware),
        language="cuda",
    )
