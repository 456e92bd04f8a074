"""`kistore.spark.rank` and `steps` over three overlapping exports, in local mode.

python -m benchmarks.spark [RUNS]. Storing a million runs takes long, so one real store is exported:
a CI history, and as many runs in the shape of a catalog. That export is repeated with fresh digests
and project names, and every tenth copy goes to two of the three folders.
"""

import csv
import json
import sys
import time
from contextlib import ExitStack
from datetime import datetime, timedelta
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow
from pyarrow import compute, parquet

from benchmarks.data import write_runs
from benchmarks.histories import ci_history
from benchmarks.report import machine
from kistore import Store, spark
from kistore.query.dataset import DESCRIPTION

PROJECT = "project-0000"
# Where a copy's number goes: in a digest, in the history's project, and in a repository.
_FRESH = (
    (r"(sha256:[0-9a-f]{60})[0-9a-f]{4}", r"\1{:04x}"),
    (PROJECT, "project-{:04x}"),
    (r"(example\.invalid/)", r"\1{:04x}/"),
)


def real_store(work: Path, most: int) -> Store:
    rows, days = ci_history()[: most // 2], {}
    with (work / "history.csv").open("w", newline="") as file:
        sheet = csv.writer(file)
        sheet.writerow(["name", "value", "unit", "hardware", "date", "commit"])
        for row in rows:
            day = datetime(2025, 1, 1) + timedelta(days.setdefault(row["commit"], len(days)))
            commit = sha256(row["commit"].encode()).hexdigest()[:40]
            measured = (row[field] for field in ("name", "value", "unit", "hardware"))
            sheet.writerow([*measured, f"{day.isoformat()}Z", commit])
    write_runs(work / "catalog.jsonl", len(rows))
    store = Store.init(work / "store", bare=True)
    store.add(work / "history.csv", project=PROJECT, branch="main")
    store.add(work / "catalog.jsonl")
    return store


def copy_of(table: pyarrow.Table, number: int) -> pyarrow.Table:
    def fresh(column: pyarrow.ChunkedArray) -> pyarrow.ChunkedArray:
        for pattern, replacement in _FRESH if column.type == pyarrow.string() else ():
            column = compute.replace_substring_regex(column, pattern, replacement.format(number))
        return column

    return pyarrow.table(list(map(fresh, table.columns)), schema=table.schema)


def repeated(export: Path, copies: int) -> list[Path]:
    folders = [export.with_name(name) for name in ("first", "second", "third")]
    description = json.loads((export / DESCRIPTION).read_text())
    for name in description["files"]:
        table = parquet.ParquetFile(export / name).read()
        with ExitStack() as files:
            writers = []
            for file in (folder / name for folder in folders):
                file.parent.mkdir(parents=True)
                writer = parquet.ParquetWriter(file, table.schema, compression="zstd")
                writers.append(files.enter_context(writer))
            for number in range(copies):
                copy = copy_of(table, number)
                for place in (number, number + 1) if number % 10 == 0 else (number,):
                    writers[place % len(writers)].write_table(copy)
    for folder in folders:
        sizes = {name: (folder / name).stat().st_size for name in description["files"]}
        (folder / DESCRIPTION).write_text(json.dumps(description | {"files": sizes}))
    return folders


def main(wanted: str = "1000000") -> None:
    print(machine(), flush=True)
    with TemporaryDirectory() as temporary:
        work = Path(temporary)
        store = real_store(work, int(wanted))
        steps = sum(len(view.steps) + len(view.recent) for view in store.trend().benchmarks)
        began = time.perf_counter()
        runs = store.export(work / "export", format="dataset").rows
        print(f"export of {runs:,} runs: {time.perf_counter() - began:.1f} s", flush=True)
        copies = -(-int(wanted) // runs)
        exports = repeated(work / "export", copies)
        began, session = time.perf_counter(), spark.local_session()
        print(f"Spark {session.version} starts: {time.perf_counter() - began:.1f} s", flush=True)
        for ask, each in ((spark.rank, runs), (spark.steps, steps)):
            began, answer = time.perf_counter(), str(work / ask.__name__)
            ask(session, exports).write.parquet(answer)
            seconds, rows = time.perf_counter() - began, session.read.parquet(answer).count()
            if rows != copies * each:
                raise SystemExit(f"{ask.__name__} gave {rows:,} rows, and not {copies * each:,}")
            done = f"{rows:,} rows written in {seconds:.1f} s"
            print(f"{ask.__name__} over {copies * runs:,} runs: {done}", flush=True)
        session.stop()


if __name__ == "__main__":
    main(*sys.argv[1:])
