"""pyperf's JSON: the values of all of a benchmark's worker runs are one result's samples."""

from typing import Any

from kistore.formats.harness.result import Harness, Machine, Result, cpus, interpreter, system
from kistore.formats.importer import Importer
from kistore.formats.node import Node
from kistore.manifests.canonical import Json

_UNITS = {"second": "s", "byte": "bytes", "integer": "count"}
# Every `pyperf timeit` is named "timeit" by default, so its code has to tell them apart.
_CODE = {"timeit_stmt": "statement", "timeit_setup": "setup", "timeit_teardown": "teardown"}
_NOTES = ("python_version", "perf_version", "cpu_config", "aslr", "tags")


def matches(document: Any) -> bool:
    if not isinstance(document, dict) or "version" not in document:
        return False
    benchmarks = document.get("benchmarks")
    return isinstance(benchmarks, list) and any(
        isinstance(benchmark, dict) and "runs" in benchmark for benchmark in benchmarks
    )


def read_document(document: Node, importer: Importer) -> None:
    if document["version"].value not in ("1.0", 5, 6):
        raise document["version"].refuse('"1.0", 6 or 5')
    benchmarks = document["benchmarks"].items()
    if not benchmarks:
        importer.batch.skip(document.origin, "it lists no benchmarks")
    for benchmark in benchmarks:
        results = _results(benchmark, document)
        if not results:
            name = _metadata(document, benchmark).text_at("name")
            importer.batch.skip(name or benchmark.origin, "it has no values, only calibration")
        for result in results:
            importer.add(result)


def _metadata(*levels: Node) -> Node:
    """Later levels win."""
    merged: Json = {}
    for level in levels:
        for key in ("common_metadata", "metadata"):
            if found := level.get(key):
                merged |= {name: node.value for name, node in found.fields().items()}
    return Node(merged, levels[-1].origin.at("metadata"))


def _results(benchmark: Node, document: Node) -> list[Result]:
    """One, unless runs that measure different things were joined under one benchmark."""
    pools: dict[str, tuple[Result, list[float]]] = {}
    for run in benchmark["runs"].items():
        values = run.get("values") or run.get("samples")
        if values is None or not values.items():
            continue
        metadata = _metadata(document, benchmark, run)
        new = _described(benchmark, metadata)
        key = repr((new.name, new.parameters, new.unit, new.harness, new.machine, new.commit))
        result, samples = pools.setdefault(key, (new, []))
        samples.extend(node.number() for node in values.items())
        result.samples = samples
        if result.observed_at is None and (date := metadata.get("date")):
            result.observed_at = date.time()
    return [result for result, _ in pools.values()]


def _described(benchmark: Node, metadata: Node) -> Result:
    unit = metadata.text_at("unit") or "second"
    if unit not in _UNITS:
        raise metadata["unit"].refuse("second, byte or integer")
    # The clock's resolution follows its name, and varies between machines of one type.
    timer = (metadata.text_at("timer") or "unknown").partition(",")[0]
    code = {ours: metadata.text_at(key) for key, ours in _CODE.items()}
    if metadata.text_at("name") == "command":  # As is every `pyperf command`.
        code["command"] = metadata.text_at("command")
    cpu = metadata.text_at("cpu_model_name")
    python = metadata.text_at("python_implementation"), metadata.text_at("python_version")
    return Result(
        benchmark.origin,
        metadata["name"].text(),
        Harness("pyperf", timer, {} if unit == "second" else {"measures": unit}),
        {key: text for key, text in code.items() if text not in (None, "'pass'")},
        unit=_UNITS[unit],
        statistic="mean",
        machine=Machine(
            cpu,
            cpus(metadata.number_at("cpu_count")),
            software=interpreter(*python) | system(metadata.text_at("platform"), cpu),
            is_cpu=True,
        ),
        language="python",
        commit=metadata.text_at("commit_id"),
        branch=metadata.text_at("commit_branch"),
        notes={key: str(node.value) for key in _NOTES if (node := metadata.get(key))},
    )
