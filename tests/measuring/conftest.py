import json
import shutil
import sys
from pathlib import Path

import pytest

from kistore import Store
from tests.support import commit_all, git

# It states times and takes none, so that a test's verdict never rests on the machine.
HARNESS = """
import json, os, sys
speeds = json.load(open("speeds.json"))
scale = json.loads(os.environ.get("SCALE", "{}"))
if os.environ.get("NOISE"):
    with open(os.environ["NOISE"], "a+") as seen:
        seen.write(".")
        scale["mine"] = (0.6, 1.3, 2.4)[seen.tell() % 3]
lines = ["name,implementation,n,value,unit"]
for who, value in speeds.items():
    lines += [f"op,{who},{n},{value * n * scale.get(who, 1)},us" for n in (1, 2, 3)]
print("\\n".join(lines), file=open(sys.argv[1], "w") if sys.argv[1:] else None)
"""
COMMAND = (sys.executable, "bench.py", "{out}")


class Project:
    def __init__(self, path):
        self.path = Path(path).absolute()

    def set(self, **speeds):
        (self.path / "speeds.json").write_text(json.dumps({"mine": 50, "torch": 100} | speeds))

    def commit(self, **speeds):
        self.set(**speeds)
        (self.path / "count").write_text(git(self, "rev-list", "--count", "--all"))
        return commit_all(self)

    @property
    def store(self):
        return Store(self.path)


@pytest.fixture(autouse=True)
def no_gpu(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")


@pytest.fixture
def code(tmp_path, monkeypatch):
    """A project with a harness, pushed to origin.git. Tests start in it."""
    git(".", "init", "-q", "--bare", "origin.git")
    git(".", "clone", "-q", tmp_path / "origin.git", "demo")
    project = Project("demo")
    (project.path / "bench.py").write_text(HARNESS)
    project.commit()
    git(project, "push", "-qu", "origin", "main")
    monkeypatch.chdir(project.path)
    return project


@pytest.fixture
def project(code):
    """With its store on a branch."""
    Store.init(branch="kistore")
    return code


def cloned(tmp_path, name, *options):
    shutil.rmtree(tmp_path / name, ignore_errors=True)
    git(tmp_path, "clone", "-q", *options, f"file://{tmp_path}/origin.git", name)
    return Project(tmp_path / name)
