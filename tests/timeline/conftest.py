from datetime import datetime, timedelta
from itertools import count
from pathlib import Path

import pytest

from tests.support import commit_all, git

_minutes = count()


def measure(store, revision, values, *, unit="us", hardware="H100", at=None, **options):
    """One add of {benchmark: value or values}, later than every one before it."""
    lines = ["name,value,unit,hardware,date,commit"]
    runs = {name: found if isinstance(found, list) else [found] for name, found in values.items()}
    for number in range(max(map(len, runs.values()))):
        date = at or (datetime(2026, 1, 1) + timedelta(minutes=next(_minutes))).isoformat()
        lines += [
            f'"{name}",{found[number]},{unit},{hardware},{date}Z,{revision}'
            for name, found in runs.items()
            if number < len(found)
        ]
    Path("job.csv").write_text("\n".join(lines))
    return store.add("job.csv", **{"project": "demo"} | options)


def past(store, jobs, unit="us"):
    """One add of many revisions, v1 and on, each with {benchmark: value}."""
    lines = ["name,value,unit,hardware,date,commit"]
    for number, job in enumerate(jobs, 1):
        date = (datetime(2025, 1, 1) + timedelta(hours=number)).isoformat()
        lines += [f'"{name}",{value},{unit},H100,{date}Z,v{number}' for name, value in job.items()]
    Path("past.csv").write_text("\n".join(lines))
    store.add("past.csv", project="demo")


class Code:
    def __init__(self, path):
        self.path, self._edits = path, count()
        git(".", "init", "-q", path)

    def edit(self):
        (self.path / "kernel").write_text(str(next(self._edits)))

    def commit(self, branch=None):
        if branch:
            is_new = not git(self, "branch", "--list", branch)
            git(self, "switch", "-q", *(["-c"] if is_new else []), branch)
        self.edit()
        return commit_all(self)


@pytest.fixture
def repo(tmp_path):
    return Code(tmp_path / "code")
