"""Running kistore and git as a user does, and made-up records to give them."""

import hashlib
import io
import json
import os
import shutil
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import NamedTuple

import pytest

from kistore import Store
from kistore.cli.main import run

ROOT = Path(__file__).parent.parent
PUBLISHED = ROOT / "tests/data/published"
EXPECTED = json.loads((PUBLISHED / "expected.json").read_text())
RUN_1 = PUBLISHED / "bundles/run-1.json"
KISTORE = [sys.executable, "-m", "kistore"]
USER = {
    f"GIT_{role}_{part}": value
    for role in ("AUTHOR", "COMMITTER")
    for part, value in (("NAME", "Test"), ("EMAIL", "test@example.invalid"))
}


def outside(path):
    """Another project's data, which is read in place and never committed."""
    found = ROOT.parent / "shared/outside" / path
    if not found.exists():
        pytest.skip("other projects' data is not beside this checkout, in ../shared/outside")
    return found


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


class Outcome(NamedTuple):
    code: int
    data: bytes
    err: str

    @property
    def out(self):
        return self.data.decode()

    @property
    def words(self):
        """The output, whichever way its lines were wrapped."""
        return " ".join(self.out.split())

    @property
    def json(self):
        return json.loads(self.data)


def cli(store, *arguments):
    """Run a command in this process."""
    where = [] if store is None else ["-C", str(getattr(store, "path", store))]
    out, err = (io.TextIOWrapper(io.BytesIO(), encoding="utf-8", write_through=True) for _ in "oe")
    with redirect_stdout(out), redirect_stderr(err):
        code = run([*where, *map(str, arguments)])
    return Outcome(code, out.buffer.getvalue(), err.buffer.getvalue().decode())


def try_git(where, *arguments, **options):
    return subprocess.run(
        ["git", "-C", str(getattr(where, "path", where)), *map(str, arguments)],
        capture_output=True,
        text=True,
        **{"env": os.environ | USER} | options,
    )


def git(where, *arguments, **options):
    done = try_git(where, *arguments, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.rstrip("\n")


def commit_all(store, message="By hand"):
    git(store, "add", "-A")
    git(store, "commit", "-q", "--no-verify", "-m", message)
    return git(store, "rev-parse", "HEAD")


def clone(origin, folder, *options):
    git(".", "clone", "-q", *options, f"file://{getattr(origin, 'path', origin)}", folder)
    return Store(folder)


def assert_sound(store):
    result = store.verify(strict=True)
    assert result.faults == []
    assert git(store, "fsck", "--strict", "--no-dangling") == ""


def file_of(store, digest):
    (path,) = (store.path / "records").glob(f"*/*/*/{digest[7:]}*")
    return path


def plant(store, folder, data):
    """Put bytes where they belong by name, whatever they are."""
    name = hashlib.sha256(data).hexdigest()
    path = store.path / "records" / folder / name[:2] / name[2] / f"{name}.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path


def save(name, document):
    Path(name).write_text(json.dumps(document))
    return Path(name).absolute()


def ssh_key(folder, name, kind="ed25519"):
    if not shutil.which("ssh-keygen"):
        pytest.skip("ssh-keygen is not installed")
    path = Path(folder, name).absolute()
    subprocess.run(["ssh-keygen", "-q", "-t", kind, "-N", "", "-C", name, "-f", path], check=True)
    return path


def manifest(kind, spec, name=None, **metadata):
    document = {"apiVersion": "kernelindex.dev/v1alpha1", "kind": kind, "spec": spec}
    return document | ({"metadata": {"name": name, **metadata}} if name else {})


def bundle(
    value=1000,
    kernel="fast",
    *,
    interval=None,
    at="2026-08-01T12:00:00Z",
    size=1024,
    gpu="NVIDIA H100",
    dtype="bf16",
    family="rmsnorm",
    baseline=False,
    commit="a" * 40,
    implementation=None,
    **run,
):
    """A made-up run with all of its parts, and no digest written in. None removes a field."""
    argument = {"name": "x", "tensor": {"shape": ["n"], "dtype": dtype}}
    latency = {"median": value} | ({"confidence95": list(interval)} if interval else {})
    spec = {
        "status": "passed",
        "observedAt": at,
        "timing": {"primaryStatistic": "median", "latencyNs": latency},
    } | run
    return {
        "operation": manifest(
            "OperationSpec",
            {
                "family": family,
                "axes": {"n": {"role": "variable", "type": "integer"}},
                "inputs": [argument],
                "outputs": [argument],
                "semantics": {"mutation": "none", "determinism": "deterministic"},
            },
            f"{family}-{dtype}",
        ),
        "workload": manifest(
            "WorkloadCase",
            {
                "axes": {"n": size},
                "tensors": {"x": {"shape": [size], "dtype": dtype}},
                "correctness": {"comparator": "allclose"},
            },
        ),
        "implementation": manifest(
            "ImplementationRevision",
            {
                "projectRevision": {"repository": "https://example.invalid/k", "commit": commit},
                "callable": {"language": "triton", "symbol": kernel},
                "support": {"hardwareArchitectures": ["sm_90"], "dtypes": [dtype]},
                "licensing": {"declared": "MIT"},
            }
            | (implementation or {}),
            kernel,
            **({"labels": {"role": "baseline"}} if baseline else {}),
        ),
        "protocol": manifest(
            "BenchmarkProtocol",
            {
                "harness": {"name": "bench"},
                "measurement": {"timer": "cuda_events", "primaryStatistic": "median"},
            },
        ),
        "environment": manifest(
            "ExecutionEnvironment",
            {
                "hardware": {"vendor": "nvidia", "product": gpu, "architecture": "sm_90"},
                "software": {},
            },
        ),
        "run": manifest("BenchmarkRun", {k: v for k, v in spec.items() if v is not None}),
    }


def table(*rows, unit="us"):
    """A CSV of runs, each as (name, implementation, value, day, commit). Its path."""
    lines = [
        f"{n},{who},{value},{unit},H100,2026-08-{day:02},{at}" for n, who, value, day, at in rows
    ]
    text = "\n".join(["name,implementation,value,unit,hardware,date,commit", *lines])
    path = Path(f"{hashlib.sha256(text.encode()).hexdigest()[:8]}.csv").absolute()
    path.write_text(text)
    return path


def digest_in(document, kind="BenchmarkRun"):
    (digest,) = (item.digest for item in Store.digest(document) if item.kind == kind)
    return digest


def add(store, *arguments, **fields):
    """Store one made-up run; its digest."""
    document = bundle(*arguments, **fields)
    store.add(document)
    return digest_in(document)
