"""JMH's `-rf json`: a list with an entry for each benchmark, mode and set of parameters."""

import re
from typing import Any

from kistore.formats.harness.result import Extra, Harness, Machine, Result
from kistore.formats.importer import Importer
from kistore.formats.node import Node


def matches(document: Any) -> bool:
    first = document[0] if isinstance(document, list) and document else None
    return isinstance(first, dict) and "primaryMetric" in first


def read_document(document: Node, importer: Importer) -> None:
    importer.add_all([_result(entry) for entry in document.items()])


def _score(metric: Node) -> float:
    """JMH writes a number that is not finite as text."""
    score = metric["score"]
    return float("nan") if score.value in ("NaN", "+INF", "-INF") else score.number()


def _result(entry: Node) -> Result:
    metric, given, others = (
        entry["primaryMetric"],
        entry.get("params"),
        entry.get("secondaryMetrics"),
    )
    parameters = {name: node.value for name, node in (given.fields() if given else {}).items()}
    if (threads := entry.number_at("threads") or 1) != 1:
        parameters["jmh_threads" if "threads" in parameters else "threads"] = threads
    # The patch level drifts on CI runners, so it is left out.
    release = re.match(r"1\.\d+|\d+", entry.text_at("jdkVersion") or "")
    settings = {"mode": entry["mode"].text()}
    if (batch := entry.number_at("measurementBatchSize") or 1) != 1:
        settings["batch_size"] = str(batch)
    forks = metric.items_at("rawData")
    return Result(
        entry.origin,
        entry["benchmark"].text(),
        Harness("jmh", "wall_clock", settings),
        parameters,
        unit=metric["scoreUnit"].text(),
        statistic="mean",
        statistics={"mean": _score(metric)},
        samples=[value.number() for fork in forks for value in fork.items()],
        extras=[
            Extra(name, "mean", _score(other), other["scoreUnit"].text())
            for name, other in (others.fields() if others else {}).items()
            if other.get("score") and other.text_at("scoreUnit")
        ],
        machine=Machine(
            software={"framework": {"name": "jdk", "version": release[0]}} if release else {}
        ),
        language="java",
    )
