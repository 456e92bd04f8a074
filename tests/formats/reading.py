"""What the tests of readers share."""

import json
from pathlib import Path

FACTS = {"hardware": "Testbox", "observed_at": "2026-08-01T12:00Z"}
FLAGS = ("--hardware", "Testbox", "--observed-at", "2026-08-01T12:00Z")


def write(name, content):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))
    return path


def groups(store):
    return store.rank(limit=10_000).groups


def ranked(store):
    """Each group's values, best first."""
    return sorted([run.value for run in group.runs] for group in groups(store))


def specs(store, result, kind="BenchmarkRun"):
    return [json.loads(store.cat(i.digest))["spec"] for i in result.added if i.kind == kind]
