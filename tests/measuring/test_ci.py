"""The scripts of the action and the workflows, against remotes on disk."""

import os
import shlex
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import yaml

from kistore import Store
from tests.measuring.conftest import COMMAND, Project, cloned
from tests.support import ROOT, assert_sound, clone, commit_all, git, needs

ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
STEPS = {step["name"]: step for step in ACTION["runs"]["steps"] if "name" in step}


def shell(script, job, **env):
    files = {f"GITHUB_{name}": f"{job.path}.{name}" for name in ("STEP_SUMMARY", "OUTPUT")}
    command = ["bash", "-eo", "pipefail", "-c", script]
    done = subprocess.run(
        command, cwd=job.path, env=os.environ | files | env, capture_output=True, text=True
    )
    assert done.returncode in (0, 1), done.stdout + done.stderr
    return done.returncode


def action(job, event, ref, **env):
    given = {name: about.get("default") for name, about in ACTION["inputs"].items()}
    values = {f"${{{{ inputs.{name} }}}}": value for name, value in given.items()}
    values["${{ inputs.command }}"] = shlex.join(COMMAND)
    values["${{ github.event.repository.default_branch }}"] = "main"
    env = {name: values[value] for name, value in STEPS["Measure"]["env"].items()} | env
    github = {"GITHUB_EVENT_NAME": event, "GITHUB_REF": ref, "GITHUB_REF_NAME": ref[11:]}
    return shell(STEPS["Measure"]["run"], job, **github, **env)


def push_job(tmp_path, name="job"):
    job = cloned(tmp_path, name, "--depth=1")
    assert action(job, "push", "refs/heads/main", SETUP="test -e 'bench.py'") == 0
    return job


def summary(job):
    return job.path.with_suffix(".STEP_SUMMARY").read_text()


def open_pull_request(code, tmp_path, **speeds):
    """From a fork. As GitHub does, the remote gets only the result of merging it."""
    fork = cloned(tmp_path, "fork")
    fork.commit(**speeds)
    (code.path / "later").write_text("work on main")
    commit_all(code)
    git(code, "push", "-q")
    git(fork, "pull", "-q", "--no-rebase", "--no-edit")
    git(fork, "push", "-qf", "origin", "HEAD:refs/pull/1/merge")


def pull_request_job(tmp_path):
    job = Project(tmp_path / "job")
    shutil.rmtree(job.path, ignore_errors=True)
    git(tmp_path, "init", "-q", "job")
    git(job, "remote", "add", "origin", f"file://{tmp_path}/origin.git")
    git(job, "remote", "set-url", "--push", "origin", tmp_path / "no-token")
    git(job, "fetch", "-q", "--depth=1", "origin", "refs/pull/1/merge")
    git(job, "checkout", "-q", "FETCH_HEAD")
    return job


def test_main_stores_its_results_and_builds_its_pages(code, tmp_path):
    push_job(tmp_path)
    code.commit(mine=100)
    git(code, "push", "-q")
    job = push_job(tmp_path)
    assert "100.0% worse" in summary(job)
    assert shell(STEPS["Build the pages"]["run"], job, RUNNER_TEMP=str(tmp_path)) == 0
    assert (tmp_path / "kistore-site/index.html").exists()
    store = cloned(tmp_path, "reader").store
    assert [point.value for point in store.trend("mine n=1").benchmarks[0].points] == [5e4, 1e5]
    assert len(git(store, "rev-list", "--max-parents=0", "kistore").split()) == 1


def test_a_slow_pull_request_from_a_fork_fails_every_time(code, tmp_path):
    open_pull_request(code, tmp_path, mine=60)
    refs = git(code, "ls-remote")
    for _ in range(2):
        job = pull_request_job(tmp_path)
        assert action(job, "pull_request", "refs/pull/1/merge", GITHUB_BASE_REF="main") == 1
    assert summary(job).count("3 regressions") == 2
    assert action(job, "pull_request_target", "refs/heads/main") == 1
    assert action(job, "push", "refs/heads/topic", FLAGS="--threshold 30") == 0
    assert git(code, "ls-remote") == refs


def test_twelve_first_jobs_at_once(code, tmp_path):
    with ThreadPoolExecutor(12) as pool:
        list(pool.map(lambda number: push_job(tmp_path, f"job{number}"), range(12)))
    store = cloned(tmp_path, "reader").store
    assert {group.size for group in store.rank().groups} == {12 * 2 * 2}
    assert_sound(store)


def test_the_workflow_for_a_separate_store(code, tmp_path):
    steps = yaml.safe_load((ROOT / "hooks/check-workflow.yml").read_text())["jobs"]["check"][
        "steps"
    ]
    measure, sync = (step["run"] for step in steps[-2:])
    (code.path / "bench.sh").write_text(f'#!/bin/sh\n{shlex.join(COMMAND[:2])} "$1"\n')
    (code.path / "bench.sh").chmod(0o755)
    before = code.commit()
    git(code, "push", "-q")
    code.commit(mine=100)
    assert shell(measure, code, GITHUB_EVENT_NAME="pull_request", GITHUB_BASE_REF="main") == 1
    shared = Store.init(tmp_path / "shared", bare=True)
    clone(shared, tmp_path / "results")
    for known, expected in (("0" * 40, 0), (before, 1), (before, 1)):
        assert shell(measure, code, GITHUB_EVENT_NAME="push", BEFORE=known) == expected
        assert shell(sync, code) == 0
    assert shared.diff(before, git(code, "rev-parse", "HEAD"), "mine").speedup == 0.5


def test_the_gitlab_recipe(code, tmp_path):
    jobs = yaml.safe_load((ROOT / "hooks/gitlab-ci.yml").read_text())
    env = {"BENCHMARKS": shlex.join(COMMAND), "CI_COMMIT_BRANCH": "main"}
    job = cloned(tmp_path, "job")
    git(job, "checkout", "-q", "--detach")
    assert shell("\n".join(jobs["store-benchmarks"]["script"]), job, **env) == 0
    assert cloned(tmp_path, "reader").store.rank().total == 3
    env["CI_MERGE_REQUEST_DIFF_BASE_SHA"] = git(job, "rev-parse", "HEAD")
    job.commit(mine=100)
    assert shell("\n".join(jobs["compare-benchmarks"]["script"]), job, **env) == 1


@needs("actionlint")
def test_actionlint_finds_nothing(code):
    example = (ROOT / "docs/ci.md").read_text().split("```yaml\n")[1].split("```")[0]
    workflows = code.path / ".github/workflows"
    workflows.mkdir(parents=True)
    shutil.copy(ROOT / "action.yml", code.path)
    (workflows / "example.yml").write_text(example.replace("OWNER/kistore@COMMIT", "./"))
    for path in (ROOT / "hooks").glob("*-workflow.yml"):
        shutil.copy(path, workflows)
    done = subprocess.run(["actionlint"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
