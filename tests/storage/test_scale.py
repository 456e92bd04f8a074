"""The paths that only large stores take, against the plain ones."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from benchmarks.data import write_runs
from kistore import InputError, Store, to_json
from kistore.manifests.canonical import canonical
from kistore.storage.parallel import CHUNK
from tests.support import commit_all, plant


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
