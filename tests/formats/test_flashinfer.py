"""FlashInfer-Bench traces, alone and in their folder."""

import gzip
import json
from pathlib import Path

import pytest

from kistore import Store
from kistore.errors import InputError
from tests.formats.reading import specs
from tests.support import outside


def trace(solution="fast", latency=0.5, uuid="u1", scale=1.0, **evaluation):
    return {
        "definition": "norm_h64",
        "workload": {
            "axes": {"rows": 8},
            "inputs": {"x": {"type": "random"}, "scale": {"type": "scalar", "value": scale}},
            "uuid": uuid,
        },
        "solution": solution,
        "evaluation": {
            "status": "PASSED",
            "environment": {"hardware": "NVIDIA H100", "libs": {"torch": "2.1", "cuda": "12.1"}},
            "timestamp": "2026-02-03T04:05:06.789012",
            "log": "/home/somebody/secret",
            "correctness": {"max_absolute_error": 0.25, "max_relative_error": 0.125},
            "performance": {"latency_ms": latency, "reference_latency_ms": 2, "speedup_factor": 4},
        }
        | evaluation,
    }


def write(*traces, name="traces.jsonl"):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(one) + "\n" for one in traces))
    return path


def values(store):
    return sorted([run.value for run in group.runs] for group in store.rank().groups)


def runs(store, result):
    return [json.loads(store.cat(i.digest)) for i in result.added if i.kind == "BenchmarkRun"]


def test_solutions_share_a_group_only_on_the_same_workload(store):
    other = [trace(latency=3, uuid="u2"), trace(latency=4, scale=0.5)]
    store.add(write(trace(), trace("slow", 1.5), *other))
    assert values(store) == [[0.5e6, 1.5e6], [3e6], [4e6]]


def test_a_trace_has_the_same_digests_in_its_folder(store):
    path = write(trace(), name="set/traces/me/norm/a.jsonl")
    write(name="set/traces/empty.jsonl")
    write({"name": "norm_h64"}, name="set/definitions/norm.json")
    assert Store.digest("set") == Store.digest(path)
    skipped = [skip.item for skip in store.add("set").skipped]
    assert skipped == ["set/traces/empty.jsonl"]


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace("\n", "\r\n\r\n").encode(),
        lambda text: gzip.compress(text.encode()),
    ],
)
def test_a_saved_form_gives_the_same_digests(save):
    path = write(trace(), trace("slow", 1.5))
    clean = Store.digest(path)
    path.write_bytes(save(path.read_text()))
    assert Store.digest(path) == clean


def test_errors_are_kept_and_logs_are_not(store):
    result = store.add(write(trace()))
    (run,) = runs(store, result)
    assert run["spec"]["correctness"]["maximumAbsoluteError"] == 0.25
    assert run["spec"]["correctness"]["maximumRelativeError"] == 0.125
    files = [path for path in store.path.rglob("*") if path.is_file()]
    assert not any(b"somebody" in path.read_bytes() for path in files)


@pytest.mark.parametrize("status", ["INCORRECT_NUMERICAL", "COMPILE_ERROR", "TIMEOUT"])
def test_a_failure_is_stored_and_not_ranked(store, status):
    errors = {"max_absolute_error": "NaN", "max_relative_error": "Infinity"}
    result = store.add(write(trace(status=status, performance=None, correctness=errors)))
    assert [run["spec"]["status"] for run in runs(store, result)] == [status.lower()]
    assert not any(values(store))


def test_a_bare_workload_is_reported(store):
    result = store.add(write(trace(), trace() | {"solution": None, "evaluation": None}))
    assert [skip.item for skip in result.skipped] == ["traces.jsonl:2"]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"status": "GREAT"}, "status: must be one of"),
        ({"performance": None}, "performance: is required"),
        ({"latency": "quick"}, "latency_ms: must be a number"),
        ({"environment": None}, "--hardware"),
    ],
)
def test_a_broken_trace_is_refused_with_the_cause(fields, message):
    with pytest.raises(InputError, match=message):
        Store.digest(write(trace(**fields)))


def test_a_definition_gives_the_operation_its_shapes_and_dtypes(store):
    tensor = {"shape": ["rows", "hidden"], "dtype": "bfloat16"}
    axes = {"rows": {"type": "var"}, "hidden": {"type": "const", "value": 64}}
    definition = {
        "name": "norm_h64",
        "axes": axes,
        "inputs": {"x": tensor},
        "outputs": {"y": tensor},
    }
    write(definition, name="set/definitions/norm.json")
    write(trace(), name="set/traces/a.jsonl")
    (workload,) = specs(store, store.add("set"), "WorkloadCase")
    assert workload["tensors"] == {"x": {"shape": [8, 64], "dtype": "bf16"}}


def test_the_real_folder(store):
    folder = outside("harness/flashinfer")
    store.add(folder)
    stated = {}
    for path in folder.rglob("*.jsonl"):
        for line in map(json.loads, path.read_text().splitlines()):
            latency = line["evaluation"]["performance"]["latency_ms"]
            stated.setdefault(line["workload"]["uuid"], []).append(latency * 1e6)
    assert values(store) == [pytest.approx(one) for one in sorted(map(sorted, stated.values()))]
