"""The folder that the sections work in, and the stores and inputs that they share."""

import os
import shutil
import time
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from benchmarks.data import write_runs
from benchmarks.timing import BIN, Cost, git, kistore, output, run

# Beyond the runs of any store that is built here.
_SPARE_RUNS = 10_000_000


@dataclass
class Workspace:
    folder: Path
    scale: float
    repeats: int

    def runs(self, full: int) -> int:
        """Never so few that a store lacks its typical or its crowded group."""
        return max(200, round(full * self.scale))

    def vacant(self, name: str) -> Path:
        if (path := self.folder / name).exists():
            shutil.rmtree(path)
        return path

    def new_store(self, name: str) -> Path:
        run(BIN / "kistore", "init", "--bare", path := self.vacant(name))
        return path

    def clone(self, origin: Path, name: str, *options: str) -> Path:
        git(self.folder, "clone", "-q", *options, origin, path := self.vacant(name))
        os.sync()  # Or whatever is timed next waits for the checkout to reach the disk.
        return path

    def input(self, count: int, start: int = 0) -> Path:
        write_runs(path := self.folder / "runs.jsonl", count, start)
        return path

    def unseen_input(self, store: Path, count: int) -> Path:
        """Up to 100 runs that the store lacks, also if it is left from an earlier measurement."""
        commits = int(output("git", "-C", store, "rev-list", "--count", "HEAD"))
        return self.input(count, _SPARE_RUNS + 100 * commits)

    def build(self, name: str, count: int) -> tuple[Path, Cost]:
        """A bare store, which gets its name only once it is whole."""
        store = self.new_store("unfinished.git")
        cost = add(store, self.input(count))
        return store.rename(self.vacant(f"{name}-{count}.git")), cost

    def built(self, name: str, count: int) -> Path | None:
        path = self.folder / f"{name}-{count}.git"
        return path if path.exists() else None

    @cached_property
    def small(self) -> Path:
        store, _ = self.build("small", self.runs(1000))
        warm(store)
        return store


def add(store: Path, file: Path) -> Cost:
    cost = kistore(store, "add", file)
    settle(store)
    return cost


def warm(store: Path) -> Cost:
    """A search, because it needs all of the cache."""
    return kistore(store, "search", "gemm", "--limit", "20")


def settle(store: Path) -> None:
    """Wait out git's upkeep in the background, which would slow whatever is timed next."""
    deadline = time.monotonic() + 600
    while time.monotonic() < deadline and any(
        (store / name).exists() for name in ("gc.pid", ".git/gc.pid")
    ):
        time.sleep(0.05)
