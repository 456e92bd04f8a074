"""The static site of 8,000 runs."""

from collections.abc import Iterator

from benchmarks.report import Row, duration
from benchmarks.timing import kistore
from benchmarks.workspace import Workspace


def site(space: Workspace) -> Iterator[Row]:
    count = space.runs(8000)
    store, _ = space.build("site", count)
    seconds = kistore(store, "site", space.vacant("site")).seconds
    yield Row(f"`site` of {count:,} runs", duration(seconds), "", "< 30 s", seconds < 30)
