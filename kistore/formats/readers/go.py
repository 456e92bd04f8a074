"""The output of `go test -bench`, as Go's "Benchmark Data Format" lays it down."""

import re
from collections import defaultdict
from statistics import median
from typing import Any

from kistore.formats.batch import Origin
from kistore.formats.harness.result import Extra, Harness, Machine, Result, system
from kistore.formats.importer import Importer
from kistore.formats.inputs import Input

_NAME = r"Benchmark(?![a-z])\S*"
_NUMBER = r"[-+]?(?:[\d.]+(?:e[-+]?\d+)?|NaN|Inf)"
_FIGURES = rf"\s+\d+((?:\s+{_NUMBER} \S+)+)\s*$"
# A benchmark that prints leaves its name and its figures on different lines.
_RESULT = re.compile(rf"^({_NAME})?{_FIGURES}")
_SETTING = re.compile(r"(goos|goarch|pkg|cpu|commit|branch): (.*)")
_FAILURE = re.compile(rf"--- FAIL: ({_NAME})")
_METRICS = {
    "B/op": ("allocated", "bytes"),
    "allocs/op": ("allocations", "allocs"),
    "MB/s": ("bandwidth", "MB/s"),
}


def matches(source: Input) -> bool:
    return bool(
        re.search(rf"^{_NAME}\s+\d+\s+{_NUMBER} \S+/\S|^goarch: ", source.head, re.MULTILINE)
    )


def read(source: Input, importer: Importer) -> None:
    settings: dict[str, str] = {}
    found: dict[str, tuple[Result, dict[str, list[float]]]] = {}
    failed, name = [], None
    for number, line in enumerate(source.text().splitlines(), 1):
        origin = Origin(f"{source.name}:{number}")
        if setting := _SETTING.match(line):
            settings[setting[1]] = setting[2].strip()
        elif failure := _FAILURE.search(line):
            failed.append(_described(origin, failure[1], settings))
        elif started := re.match(_NAME, line):
            name = started[0]
        if name and (figures := _RESULT.match(line)):
            fresh = _described(origin, name, settings), defaultdict[str, list[float]](list)
            values = found.setdefault(repr((name, settings)), fresh)[1]
            for value, unit in re.findall(r"(\S+) (\S+)", figures[2]):
                values[unit].append(_number(value, origin))
    if not (found or failed):
        raise source.refuse("has no benchmark result: run `go test -bench .`")
    procs = {result.parameters["procs"] for result, _ in found.values()}
    for result in failed:
        # A failure's line may lack the suffix that the same benchmark has when it passes.
        result.status = "runtime_error"
        result.parameters["procs"] = min(procs) if len(procs) == 1 else result.parameters["procs"]
    importer.add_all([*(_measured(*pair) for pair in found.values()), *failed])


def _number(text: str, origin: Origin) -> float:
    try:
        return float(text)
    except ValueError:
        raise origin.refuse(f'"{text[:40]}" is not a number') from None


def _described(origin: Origin, name: str, settings: dict[str, str]) -> Result:
    """BenchmarkSort/size=8/random-4 is BenchmarkSort/random, of size 8, on 4 processors."""
    whole, procs = (
        (found[1], found[2]) if (found := re.fullmatch(r"(.+)-(\d{1,5})", name)) else (name, "1")
    )
    parameters: dict[str, Any] = {"procs": int(procs)}
    if "pkg" in settings:
        parameters["pkg"] = settings["pkg"]
    plain = []
    for position, piece in enumerate(whole.split("/")):
        key, equals, value = piece.partition("=")
        if equals and key not in parameters:
            parameters[key] = value
        elif piece.isdecimal():
            parameters[f"arg{position}"] = piece
        else:
            plain.append(piece)
    cpu = settings.get("cpu")
    return Result(
        origin,
        "/".join(plain) or whole,
        Harness("go test", "wall_clock"),
        parameters,
        statistic="median",
        machine=Machine(cpu, software=system(settings.get("goos"), cpu), is_cpu=True),
        language="go",
        commit=settings.get("commit"),
        branch=settings.get("branch"),
    )


def _measured(result: Result, values: dict[str, list[float]]) -> Result:
    """The lines of one name, as -count prints them, are the samples of one run."""
    result.unit = "ns/op" if "ns/op" in values else next(iter(values))
    result.samples = values.pop(result.unit)
    for unit, samples in values.items():
        metric, stored = _METRICS.get(unit, (unit, unit))
        result.extras.append(Extra(metric, "median", median(samples), stored))
    return result
