"""The paths that only large stores take, against the plain ones."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event

import pytest

from benchmarks.data import write_runs
from kistore import InputError, Store, to_json
from kistore.manifests.canonical import canonical
from kistore.storage.parallel import CHUNK
from tests.support import add, assert_sound, bundle, commit_all, git, plant, try_git


def on_one_core(work):
    """Only the main thread starts workers."""
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(work).result()


def test_several_cores_give_what_one_does(store):
    file = Path("runs.jsonl")
    write_runs(file, 6000)
    lines = file.read_text().splitlines()
    assert len(lines) > 2 * CHUNK
    assert Store.digest(file) == on_one_core(lambda: Store.digest(file))
    store.add(file)
    run = next(d for d in map(json.loads, lines) if d["kind"] == "BenchmarkRun")
    del run["metadata"]
    run["spec"]["workloadDigest"] = run["spec"]["protocolDigest"]
    plant(store, "runs", canonical(run))
    commit_all(store)
    quiet = Store(store.path, warn=lambda _: None)

    def answers():
        shutil.rmtree(store.path / ".git/kistore")
        return to_json([quiet.rank(limit=50), quiet.search("gemm"), quiet.verify(at="HEAD")])

    parallel = answers()
    assert parallel == on_one_core(answers)
    assert [fault["code"] for fault in parallel[2]["faults"]] == ["WRONG_KIND"]
    file.write_text("\n".join([*lines, "{}"]))
    with pytest.raises(InputError, match=f"runs.jsonl:{len(lines) + 1}: "):
        store.add(file)


def test_loose_objects_are_packed_when_they_pile_up(store):
    folder = store.path / ".git/objects/17"
    number = 0
    while not folder.exists() or len(list(folder.iterdir())) <= 6:
        number += 1
        store.add([bundle(number * 50 + n) for n in range(40)])
        if list((store.path / ".git/objects/pack").glob("*.pack")):
            break
    add(store, 1)
    assert "packs: 1" in git(store, "count-objects", "-v")
    assert_sound(store)


def test_adds_go_on_while_git_packs_and_prunes(store):
    is_done = Event()

    def keep_packing():
        while not is_done.is_set():
            try_git(store, "repack", "-dq")

    with ThreadPoolExecutor(1) as beside:
        beside.submit(keep_packing)
        try:
            for value in range(25):
                add(store, value)
        finally:
            is_done.set()
    assert store.rank().groups[0].size == 25
    assert_sound(store)
