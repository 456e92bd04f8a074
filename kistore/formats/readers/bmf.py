"""Bencher Metric Format: for each benchmark, a value of each measure."""

from typing import Any

from kistore.formats.harness.result import Harness, Result
from kistore.formats.importer import Importer
from kistore.formats.node import Node
from kistore.manifests.naming import slug

# A file has no units. These are those of Bencher's built-in measures.
_UNITS = {
    "latency": "ns",
    "throughput": "ops/s",
    "build-time": "s",
    "file-size": "bytes",
    "instructions": "instructions",
    "estimated-cycles": "cycles",
}
_BOUNDS = {"lower_value": "lower_bound", "upper_value": "upper_bound"}


def matches(document: Any) -> bool:
    def is_benchmark(measures: Any) -> bool:
        found = measures.values() if isinstance(measures, dict) else ()
        return bool(found) and all(isinstance(one, dict) and "value" in one for one in found)

    return (
        isinstance(document, dict) and bool(document) and all(map(is_benchmark, document.values()))
    )


def read_document(document: Node, importer: Importer) -> None:
    for name, measures in document.fields().items():
        for measure, metric in measures.fields().items():
            bounds = {
                ours: node.number() for key, ours in _BOUNDS.items() if (node := metric.get(key))
            }
            result = Result(
                metric.origin,
                name,
                Harness("bencher"),
                metric=measure,
                unit=_UNITS.get(slug(measure)) or importer.options.unit or measure,
                statistics={"reported": metric["value"].number(), **bounds},
            )
            importer.add(result)
