"""FlashInfer-Bench traces: one result a line.

Only the trace is read, so that it has the same digests with or without its folder.
"""

import math
import re
from pathlib import Path
from typing import Any

from kistore.formats.documents import documents
from kistore.formats.folders import inputs_in
from kistore.formats.harness.result import Extra, Harness, Machine, Result
from kistore.formats.importer import Importer
from kistore.formats.inputs import unreadable
from kistore.formats.node import Node
from kistore.manifests.canonical import Json

_STATUSES = (
    "PASSED",
    "INCORRECT_SHAPE",
    "INCORRECT_NUMERICAL",
    "INCORRECT_DTYPE",
    "RUNTIME_ERROR",
    "COMPILE_ERROR",
    "TIMEOUT",
)
_ERRORS = {
    "max_absolute_error": "maximumAbsoluteError",
    "max_relative_error": "maximumRelativeError",
}
_EXTRAS = {"reference_latency_ms": ("reference_latency", "ms"), "speedup_factor": ("speedup", "x")}
_NOT_RESULTS = ("definitions", "solutions", "workloads")


def matches(document: Any) -> bool:
    return isinstance(document, dict) and "definition" in document and "workload" in document


def read_folder(path: Path, importer: Importer) -> None:
    traces = path / "traces" if (path / "traces").is_dir() else path
    if traces != path:
        try:
            others = sorted(set(path.iterdir()) - {traces})
        except OSError as error:
            raise unreadable(path, error) from None
        for other in others:
            if other.name in _NOT_RESULTS:
                importer.batch.skip(other, "holds no results; the traces name what they measured")
            elif not other.name.startswith("."):
                importer.batch.skip(other, "not under traces/")
    for number, source in enumerate(inputs_in(traces, importer.batch)):
        importer.progress("Importer traces", number, None)
        if source.head.strip():
            for document, origin in documents(source):
                read_document(Node(document, origin), importer)
        else:
            importer.batch.skip(source.name, "holds no trace")


def read_document(trace: Node, importer: Importer) -> None:
    name, parameters = trace["definition"].text(), _parameters(trace["workload"])
    if (evaluation := trace.get("evaluation")) is None:
        importer.batch.skip(trace.origin, "describes a workload and has no evaluation")
        return
    timestamp = evaluation.get("timestamp")
    result = Result(
        trace.origin,
        name,
        Harness("flashinfer-bench"),
        parameters=parameters,
        implementation=trace["solution"].text(),
        status=_status(evaluation["status"]),
        unit="ms",
        machine=_machine(evaluation),
        observed_at=timestamp.time() if timestamp else None,
    )
    _add_correctness(evaluation, result)
    if result.status == "passed":
        _add_performance(evaluation["performance"], result)
    importer.add(result)


def _status(node: Node) -> str:
    if node.text().upper() not in _STATUSES:
        raise node.refuse(f"one of {', '.join(_STATUSES)}")
    return node.text().lower()


def _parameters(workload: Node) -> dict[str, Any]:
    found = {name: axis.value for name, axis in workload["axes"].fields().items()}
    inputs = workload.get("inputs")
    given = {
        name: node.value
        for name, node in (inputs.fields() if inputs else {}).items()
        if node.value != {"type": "random"}
    }
    # Equal axes do not make equal workloads.
    for key, value in (("uuid", workload.text_at("uuid")), ("inputs", given)):
        if key in found:
            raise workload.origin.at("axes", key).refuse("is a reserved name; rename the axis")
        if value:
            found[key] = value
    return found


def _machine(evaluation: Node) -> Machine:
    libs = evaluation.get("environment", "libs")
    versions = {
        re.sub(r"[^a-z0-9]+", "_", name.lower()): version.text()
        for name, version in (libs.fields() if libs else {}).items()
        if version.value
    }
    software: Json = {"cudaToolkit": versions.pop("cuda")} if "cuda" in versions else {}
    if versions:
        software["libraries"] = versions
    return Machine(evaluation.text_at("environment", "hardware") or None, software=software)


def _add_correctness(evaluation: Node, result: Result) -> None:
    if (correctness := evaluation.get("correctness")) is None:
        return
    result.correctness = {"comparator": "flashinfer_bench"}
    for key, field in _ERRORS.items():
        if node := correctness.get(key):
            size = float(node.value) if node.value in ("NaN", "Infinity") else node.number()
            if math.isfinite(size):
                result.correctness[field] = size
            else:
                result.notes[key] = str(size)  # A record holds only finite numbers.


def _add_performance(performance: Node, result: Result) -> None:
    result.statistics["reported"] = performance["latency_ms"].number()
    for key, (metric, unit) in _EXTRAS.items():
        if (value := performance.number_at(key)) is not None:
            result.extras.append(Extra(metric, "reported", value, unit))
