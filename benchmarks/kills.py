"""Stop adds and syncs at seeded points, and check what is left: python -m benchmarks.kills"""

import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from benchmarks.workspace import settle
from kistore import Store
from tests.support import KISTORE, bundle, clone, commit_all, git, save, try_git


def start_write(store: Store, *command: str | Path) -> subprocess.Popen[bytes]:
    """Returns once the write has begun: before that, there is nothing to interrupt."""
    process = subprocess.Popen(
        [*KISTORE, "-C", store.path, *command],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
        # A shell's background jobs inherit an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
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
        file = save(folder / "runs.json", [bundle(n + 1, size=point + 3) for n in range(count)])
        before = run_count(store)
        process = start_write(store, "add", file)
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


def publish_code_and_records(store: Store, point: int) -> None:
    """Files change, come and go, and a file and a folder trade places."""
    for number in range(40):
        (store.path / f"code-{number}.py").write_text(f"point = {point}\n" * 500)
    git(store, "rm", "-qrf", "--ignore-unmatch", "shifting", f"new-{point - 1}.py")
    shifting = store.path / ("shifting/inner" if point % 2 else "shifting")
    shifting.parent.mkdir(exist_ok=True)
    for file in (shifting, store.path / f"new-{point}.py"):
        file.write_text("new\n")
    commit_all(store)
    store.add([bundle(n + 1, size=point + 3) for n in range(40)])
    store.sync()


def interrupt_syncs(
    folder: Path, points: int, signals: Sequence[signal.Signals], seed: int = 0
) -> Counter[str]:
    """Each sync brings code and records, and sends a record, past an uncommitted edit."""
    chance, outcomes = random.Random(seed), Counter[str]()
    remote = Store.init(folder / "remote.git", bare=True)
    author, store = clone(remote, folder / "author"), clone(remote, folder / "reader")
    (store.path / "mine.py").write_text("committed\n")
    commit_all(store)
    store.sync()
    (store.path / "mine.py").write_text("edited\n")
    duration = 0.0
    for point in range(-1, points):
        author.sync()
        publish_code_and_records(author, point)
        store.add(bundle(point + 2, "mine", size=1))
        before = run_count(store)
        process, began = start_write(store, "sync"), time.monotonic()
        if point < 0:  # The first runs to its end, to learn how long a sync takes.
            assert process.wait() == 0
            duration = time.monotonic() - began
            continue
        time.sleep(duration * chance.triangular(0, 1.1, 0.7))
        with suppress(ProcessLookupError):
            chance.choice([os.kill, os.killpg, os.killpg])(process.pid, chance.choice(signals))
        process.wait()
        time.sleep(0.3)  # A git child that outlives the signal finishes its step.
        settle(store.path)
        outcomes["left a journal"] += (store.path / ".git/kistore-write/journal").exists()
        gained = run_count(store) - before
        has_code = (store.path / f"new-{point}.py").exists()
        assert (gained, has_code) in ((0, False), (40, True)), f"point {point}"
        outcomes["all" if gained else "none"] += 1
        assert git(store, "status", "--porcelain") == " M mine.py", f"point {point}"
        store.sync()
        assert run_count(store) == run_count(remote) == before + 40, f"point {point}"
        assert git(store, "status", "--porcelain") == " M mine.py", f"point {point}"
    assert store.verify().ok and (store.path / "mine.py").read_text() == "edited\n"
    return outcomes


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 200
    with tempfile.TemporaryDirectory() as temporary:
        print("add", dict(kill_adds(Path(temporary), count)))
        both = signal.SIGINT, signal.SIGKILL
        print("sync", dict(interrupt_syncs(Path(temporary), count, both)))
