"""Criterion's target/criterion folder: the `new` measurement of each benchmark."""

from pathlib import Path
from typing import Any

from kistore.errors import InputError
from kistore.formats.documents import only_document
from kistore.formats.harness.result import Extra, Harness, Result
from kistore.formats.importer import Importer

_ESTIMATES = "new/estimates.json"
_STATISTICS = {"mean": "mean", "median": "median", "std_dev": "std"}


def read_folder(folder: Path, importer: Importer) -> None:
    if not (found := sorted(folder.rglob(_ESTIMATES))):
        raise InputError(f"{folder}: holds no {_ESTIMATES}: name Criterion's target/criterion")
    importer.add_all([_result(path.parent) for path in found])


def _result(folder: Path) -> Result:
    about, estimates = (
        only_document(folder / f"{name}.json") for name in ("benchmark", "estimates")
    )
    given: dict[str, Any] = {
        "function": about.text_at("function_id"),
        "input": about.text_at("value_str"),
    }
    result = Result(
        estimates.origin,
        about["group_id"].text(),
        Harness("criterion", "wall_clock"),
        {name: value for name, value in given.items() if value},
        unit="ns",
        statistic="mean",
        statistics={
            ours: estimates[key]["point_estimate"].number() for key, ours in _STATISTICS.items()
        },
        language="rust",
    )
    # What Criterion prints is the slope, but it has none for a slow benchmark.
    if (slope := estimates.number_at("slope", "point_estimate")) is not None:
        result.extras.append(Extra("time", "slope", slope, "ns"))
    if (folder / "sample.json").exists():
        sample = only_document(folder / "sample.json")
        pairs = zip(sample.numbers_at("times"), sample.numbers_at("iters"), strict=False)
        result.samples = [time / count for time, count in pairs if count]
    return result
