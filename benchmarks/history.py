"""One benchmark's history among many pytest-benchmark files, against that plugin's own tool."""

import json
import random
import sys
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path
from typing import Any

from benchmarks.data import FIRST_DAY
from benchmarks.report import Row, duration
from benchmarks.timing import BIN, kistore, medians, output, run
from benchmarks.workspace import Workspace, add

RIVAL = BIN / "pytest-benchmark"
BENCHMARKS = 100
_MACHINE = {
    "python_implementation": "CPython",
    "python_version": "3.11.9",
    "cpu": {"brand_raw": "Example CPU", "count": 8},
}


def history(space: Workspace) -> Iterator[Row]:
    if not RIVAL.exists():
        print("history is skipped: pip install pytest-benchmark", file=sys.stderr)
        return
    count = max(2, round(1000 * space.scale))
    storage, store = space.vacant("results"), space.new_store("history.git")
    _write_results(storage / "Linux-CPython-3.11-64bit", count)
    loading = add(store, storage).seconds
    found = output(BIN / "kistore", "-C", store, "search", "test_042", "--limit", "1", "--json")
    ref = json.loads(found)["runs"][0]["digest"]

    def compare(*options: str) -> float:
        return run(RIVAL, "--storage", storage, "compare", *options, cwd=space.folder).seconds

    # With -k it prints only this benchmark too, and is not charged for a table of all the others.
    ours, narrowed = medians(
        space.repeats,
        lambda: kistore(store, "history", ref).seconds,
        lambda: compare("-k", "test_042"),
    )
    for rival, theirs in (("compare", compare()), ("compare -k", narrowed)):
        yield Row(
            f"`history` of one benchmark among {count:,} files of {BENCHMARKS}",
            f"{duration(ours)}, after an `add` of {duration(loading)}; theirs {duration(theirs)}",
            f"{theirs / ours:.1f}× faster",
            f"≥ 20× faster than `pytest-benchmark {rival}`",
            theirs >= 20 * ours,
        )


def _write_results(folder: Path, count: int) -> None:
    folder.mkdir(parents=True)
    chance = random.Random(0)
    for number in range(count):
        commit = chance.randbytes(20).hex()
        document = {
            "machine_info": _MACHINE,
            "commit_info": {"id": commit, "dirty": False, "project": "example", "branch": "main"},
            "benchmarks": [_benchmark(index, chance) for index in range(BENCHMARKS)],
            "datetime": (FIRST_DAY + timedelta(hours=number)).isoformat(),
            "version": "5.1.0",
        }
        (folder / f"{number + 1:04}_{commit}.json").write_text(json.dumps(document, indent=4))


def _benchmark(index: int, chance: random.Random) -> dict[str, Any]:
    mean = (index + 1) * 1e-5 * chance.uniform(0.95, 1.05)
    shares = {"min": 0.9, "max": 1.4, "mean": 1, "stddev": 0.05, "median": 0.99, "iqr": 0.04}
    shares |= {"q1": 0.97, "q3": 1.01, "ld15iqr": 0.92, "hd15iqr": 1.08, "total": 100}
    counts = {"rounds": 100, "iterations": 1, "iqr_outliers": 3, "stddev_outliers": 2}
    return {
        "group": None,
        "name": f"test_{index:03}",
        "fullname": f"tests/test_speed.py::test_{index:03}",
        "params": None,
        "param": None,
        "extra_info": {},
        "options": {"disable_gc": False, "timer": "perf_counter", "warmup": False},
        "stats": {name: mean * share for name, share in shares.items()}
        | counts
        | {"outliers": "2;3", "ops": 1 / mean},
    }
