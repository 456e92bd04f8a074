"""10,000 adds of one run each, through the Python API."""

import json
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from statistics import median
from time import perf_counter

from benchmarks.data import manifests
from benchmarks.report import MB, Row, duration
from benchmarks.workspace import Workspace, settle


def appends(space: Workspace) -> Iterator[Row]:
    # A child's peak memory starts from its parent's, so the other sections go without this.
    from kistore import Store

    count = max(10, round(10_000 * space.scale))
    window = min(200, count // 2)
    path = space.new_store("appends.git")
    store, timed, began = Store(path), [], perf_counter()
    for number in range(count):
        document = list(manifests(1, number))
        before = perf_counter()
        store.add(document)
        if not window <= number < count - window:
            timed.append((perf_counter() - before, _reference()))
    total = perf_counter() - began
    first, last = timed[:window], timed[window:]
    ratio = _relative(last) / _relative(first)
    yield Row(
        f"{count:,} single adds: the last {window} against the first",
        f"last {_describe(last)}; first {_describe(first)}; {duration(total)} in all",
        f"{ratio:.2f}×",
        "≤ 1.3×",
        ratio <= 1.3,
    )
    settle(path)
    size = _disk_use(path)
    measured = f"{size / MB:.1f} MB, of which objects {_disk_use(path / 'objects') / MB:.1f} MB"
    yield Row(f"git directory after {count:,} adds", measured, "", "≤ 50 MB", size <= 50 * MB)


def _reference() -> float:
    """Fixed work of an add's kinds, Python and a child process, which load slows alike."""
    began = perf_counter()
    json.loads(json.dumps([{"number": number} for number in range(5000)]))
    subprocess.run(["git", "--version"], stdout=subprocess.DEVNULL, check=True)
    return perf_counter() - began


def _relative(timed: list[tuple[float, float]]) -> float:
    return median(seconds / reference for seconds, reference in timed)


def _describe(timed: list[tuple[float, float]]) -> str:
    seconds, reference = (median(times) for times in zip(*timed, strict=True))
    return f"{seconds * 1000:.1f} ms (reference {reference * 1000:.1f} ms)"


def _disk_use(folder: Path) -> int:
    """Whole blocks, which is what loose objects really cost."""
    blocks = 0
    for path in folder.rglob("*"):
        with suppress(FileNotFoundError):
            blocks += path.lstat().st_blocks
    return 512 * blocks
