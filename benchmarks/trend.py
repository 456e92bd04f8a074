"""`add` and `trend` beside `asv publish` on a real history, and `check` on many commits.

python -m benchmarks.trend [HISTORY.csv.gz]. asv is left out, and named, if it is not installed.
"""

import csv
import json
import shutil
import subprocess
import sys
import time
from collections import defaultdict
from datetime import datetime, timedelta
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.histories import FOLDER, rows_of
from kistore import Store

Row = dict[str, str]


def seconds(*command: object, cwd: Path, repeats: int = 3) -> float:
    taken = []
    for _ in range(repeats):
        start = time.perf_counter()
        done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True)
        taken.append(time.perf_counter() - start)
        if done.returncode > 1 or "Traceback" in done.stderr:
            raise SystemExit(done.stdout + done.stderr)
    return median(taken)


def with_code(rows: list[Row], times: int, code: Path) -> list[Row]:
    """The history so many times over, on the commits of a new repository."""
    by_commit = defaultdict(list)
    for row in rows:
        by_commit[row["commit"]].append(row)
    jobs = list(by_commit.values()) * times
    start = datetime.fromisoformat("2000-01-01T00:00:00Z")
    dates = [start + timedelta(hours=n) for n in range(len(jobs))]
    script = "".join(
        f"commit refs/heads/main\ncommitter a <a@example.invalid> {date.timestamp():.0f} +0000\n"
        "data 0\n"
        for date in dates
    )
    subprocess.run(["git", "init", "-q", "-b", "main", code], check=True)
    subprocess.run(["git", "fast-import", "--quiet"], cwd=code, input=script.encode(), check=True)
    commits = subprocess.check_output(["git", "rev-list", "--reverse", "main"], cwd=code, text=True)
    return [
        row | {"commit": commit, "date": date.isoformat()}
        for job, commit, date in zip(jobs, commits.split(), dates, strict=True)
        for row in job
    ]


def store_of(rows: list[Row], folder: Path) -> None:
    store, table = Store.init(folder, bare=True), folder / "rows.csv"
    with table.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    store.add(table, project="history")
    store.rank(limit=1)  # Builds the cache.


def seconds_to_add(source: Path, work: Path) -> float:
    """Each time to a new store, which is then ready to answer."""
    taken = []
    for _ in range(3):
        with TemporaryDirectory(dir=work) as folder:
            Store.init(folder, bare=True)
            command = sys.executable, "-m", "kistore", "-C", folder, "add", source, "--project=p"
            taken.append(seconds(*command, cwd=work, repeats=1))
    return median(taken)


def as_asv_results(rows: list[Row], code: Path) -> None:
    machine = code / "results/machine"
    machine.mkdir(parents=True)
    names = {name: f"time_{n}" for n, name in enumerate({row["name"]: 0 for row in rows})}
    settings = {"version": 1, "project": "history", "repo": ".", "branches": ["main"]}
    described = {"params": [], "param_names": [], "type": "time", "unit": "seconds", "version": "1"}
    suite = {name: {"name": name, **described} for name in names.values()}
    (code / "asv.conf.json").write_text(json.dumps(settings))
    (code / "results/benchmarks.json").write_text(json.dumps(suite | {"version": 2}))
    (machine / "machine.json").write_text(json.dumps({"machine": "machine", "version": 1}))
    by_commit = defaultdict(dict)
    for row in rows:
        by_commit[row["commit"], row["date"]][names[row["name"]]] = [[float(row["value"])], [], "1"]
    for (commit, date), results in by_commit.items():
        document = {
            "commit_hash": commit,
            "env_name": "env",
            "date": int(datetime.fromisoformat(date).timestamp() * 1000),
            "params": {"machine": "machine"},
            "python": "3.11",
            "requirements": {},
            "env_vars": {},
            "result_columns": ["result", "params", "version"],
            "results": results,
            "durations": {},
            "version": 2,
        }
        (machine / f"{commit[:8]}-env.json").write_text(json.dumps(document))


def main(history: str | Path = FOLDER / "cuda-jl.csv.gz") -> None:
    real, kistore = rows_of(Path(history)), (sys.executable, "-m", "kistore", "-C", "../store")
    for times in (1, 10):
        with TemporaryDirectory() as work:
            rows = with_code(real, times, code := Path(work, "code"))
            store_of(rows, Path(work, "store"))
            print(f"trend, {len(rows):,} results: {seconds(*kistore, 'trend', cwd=code):.2f} s")
            as_asv_results(rows, code)
            for source in (Path(work, "store/rows.csv"), code / "results") if times == 1 else ():
                print(f"add {source.name}: {seconds_to_add(source, Path(work)):.2f} s")
            if shutil.which("asv"):
                print(f"asv publish, the same: {seconds('asv', 'publish', cwd=code):.2f} s")
            else:
                print("asv is not installed")
    few = [row for row in real if row["name"] == real[0]["name"]][:200]
    for times in (1, 10):
        with TemporaryDirectory() as work:
            rows = with_code(few, times, code := Path(work, "code"))
            store_of(rows, Path(work, "store"))
            for options in ((), ("--base", "main")):
                taken = seconds(*kistore, "check", "--since", "HEAD~1", *options, cwd=code)
                print(f"{' '.join(['check', *options])}, {len(rows):,} new commits: {taken:.2f} s")


if __name__ == "__main__":
    main(*sys.argv[1:])
