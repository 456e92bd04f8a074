"""SIGKILL an add at seeded points, and check that nothing is lost: python -m benchmarks.kills"""

import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from benchmarks.workspace import settle
from kistore import Store
from tests.support import KISTORE, bundle, git, save, try_git


def start_add(store: Store, file: Path) -> subprocess.Popen[bytes]:
    """Returns once the write has begun: before that, there is nothing to interrupt."""
    process = subprocess.Popen(
        [*KISTORE, "-C", store.path, "add", file], stdout=subprocess.DEVNULL, start_new_session=True
    )
    while not (store.path / ".git/kistore-write").exists() and process.poll() is None:
        time.sleep(0.0005)
    return process


def run_count(store: Store) -> int:
    return sum(group.size for group in store.rank(limit=None).groups)


def kill_adds(folder: Path, points: int, seed: int = 0) -> Counter[str]:
    chance, outcomes = random.Random(seed), Counter[str]()
    store = Store.init(folder / "store")
    scratch = store.path / ".git/kistore-write"
    durations = {}
    for point in range(-2, points):
        count = 80 if point % 4 == 3 else 2
        file = save(folder / "runs.json", [bundle(n, size=point + 3) for n in range(count)])
        before = run_count(store)
        process = start_add(store, file)
        began = time.monotonic()
        if point < 0:  # One add of each size runs to its end, to learn how long a write takes.
            while scratch.exists():
                time.sleep(0.0005)
            durations[count] = time.monotonic() - began
            process.wait()
            continue
        # Most of what can go wrong is in the last part, where the checkout and the ref change.
        time.sleep(durations[count] * chance.triangular(0, 1.3, 1))
        (os.killpg if point % 2 else os.kill)(process.pid, signal.SIGKILL)
        process.wait()
        time.sleep(0.2)  # A git child that outlives the kill finishes its step.
        settle(store.path)
        outcomes["left a journal"] += (scratch / "journal").exists()
        if chance.random() < 0.5:
            try_git(store, "commit", "-qam", "The user's own commit")
        gained = run_count(store) - before
        assert gained in (0, count), f"point {point}: {gained} of {count} runs"
        outcomes["all" if gained else "none"] += 1
        assert git(store, "status", "--porcelain") == "", f"point {point}"
        assert not scratch.exists() and not list(store.path.glob(".git/**/*.lock")), (
            f"point {point}"
        )
    assert store.verify().ok and git(store, "fsck", "--no-dangling") == ""
    return outcomes


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        print(dict(kill_adds(Path(temporary), int(sys.argv[1]) if sys.argv[1:] else 200)))
