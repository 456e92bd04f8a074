"""What is measured at every size: warm reads, and the add of one run."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.data import CROWDED_RUN, TYPICAL_RUN, run_digest
from benchmarks.report import Row, against, against_floor
from benchmarks.timing import BIN, WRITE_LIMIT, floor, kistore, medians, run
from benchmarks.workspace import Workspace, add

SEARCHES = {
    "with filters": ("family:gemm", "gpu:H100", "dtype:bf16", "batch>=64"),
    "with a bare word": ("gemm",),
}


def small(space: Workspace) -> Iterator[Row]:
    f, seconds = medians(space.repeats, floor, lambda: run(BIN / "kistore", "--version").seconds)
    yield against_floor("`--version`", seconds, f, 1)
    yield from warm_reads(space, space.small, space.runs(1000))
    yield from single_add(space, space.small, space.runs(1000))


def reads() -> dict[str, tuple[str, ...]]:
    runs = {"a typical group": TYPICAL_RUN, "a crowded group": CROWDED_RUN}
    return {
        f"`{command}` in {group}": (command, run_digest(number))
        for command in ("show", "rank", "cite")
        for group, number in runs.items()
    } | {
        f"`search --limit 20` {kind}": ("search", *terms, "--limit", "20")
        for kind, terms in SEARCHES.items()
    }


def warm_reads(space: Workspace, store: Path, count: int) -> Iterator[Row]:
    def read(arguments: tuple[str, ...]) -> float:
        return kistore(store, *arguments).seconds

    commands = reads()
    f, *times = medians(space.repeats, floor, *(partial(read, each) for each in commands.values()))
    for work, seconds in zip(commands, times, strict=True):
        yield against_floor(f"{work}, warm, at {count:,}", seconds, f, 1.5)


def add_one(space: Workspace, store: Path) -> float:
    return add(store, space.unseen_input(store, 1)).seconds


def single_add(space: Workspace, store: Path, count: int) -> Iterator[Row]:
    stores = dict.fromkeys([store, space.small])
    f, *times = medians(space.repeats, floor, *(partial(add_one, space, each) for each in stores))
    work = f"`add` of one run to a bare store of {count:,}"
    yield against_floor(work, times[0], f, WRITE_LIMIT)
    if store != space.small:
        yield against(work, times[0], f"at {space.runs(1000):,}", times[1], 1.3)
