"""The rows of the table, and the line above it."""

import os
import platform
import sqlite3
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from benchmarks.timing import Cost, output

HEADER = "| Work | Measured | Ratio | Target | Result |\n|---|---|---|---|---|"
MB = 1_000_000


class Row(NamedTuple):
    work: str
    measured: str
    ratio: str
    target: str
    met: bool

    def __str__(self) -> str:
        return f"| {' | '.join(self[:4])} | {'met' if self.met else 'MISSED'} |"


def duration(seconds: float) -> str:
    return f"{seconds * 1000:.0f} ms" if seconds < 1 else f"{seconds:.2f} s"


def against_floor(work: str, seconds: float, floor: float, limit: float) -> Row:
    ratio, measured = seconds / floor, f"{duration(seconds)}; F {duration(floor)}"
    return Row(work, measured, f"{ratio:.2f} F", f"≤ {limit:g} F", ratio <= limit)


def against(work: str, seconds: float, rival: str, rival_seconds: float, limit: float) -> Row:
    ratio = seconds / rival_seconds
    measured = f"{duration(seconds)}; {rival} {duration(rival_seconds)}"
    return Row(work, measured, f"{ratio:.2f}×", f"≤ {limit:g}× {rival}", ratio <= limit)


def memory(work: str, cost: Cost) -> Row:
    measured = f"{cost.peak_bytes / MB:.0f} MB, in {duration(cost.seconds)}"
    return Row(f"peak memory of {work}", measured, "", "≤ 500 MB", cost.peak_bytes <= 500 * MB)


def machine() -> str:
    gibibytes = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return (
        f"{_processor()}, {_cores()} cores, {gibibytes:.0f} GiB, "
        f"{platform.system()} {platform.release()}; kistore {version('kistore')}, "
        f"Python {platform.python_version()}, git {output('git', '--version').split()[2]}, "
        f"pygit2 {version('pygit2')}, typer {version('typer')}, SQLite {sqlite3.sqlite_version}"
    )


def _cores() -> int | None:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()


def _processor() -> str:
    about = Path("/proc/cpuinfo")
    lines = about.read_text().splitlines() if about.exists() else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(names, platform.machine())
