"""The pages of a CI history, where each run has an implementation of its own, and ten times it."""

import os
import re
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import urljoin
from urllib.request import urlopen

from benchmarks.histories import ci_history
from benchmarks.report import Row, against, duration
from benchmarks.timing import BIN, medians, run
from benchmarks.trend import as_asv_results, store_of, with_code
from benchmarks.workspace import Workspace

_LINK = re.compile(r'href="(\.[^"#]*)"')


def dashboards(space: Workspace) -> Iterator[Row]:
    history = ci_history()
    for times in (1, 10):
        code, store = space.vacant("code"), space.vacant("history.git")
        rows = with_code(history[: space.runs(len(history))], times, code)
        store_of(rows, store)
        yield from _measured(space, store, code, rows, is_served=times == 1)


def _measured(
    space: Workspace, store: Path, code: Path, rows: list[dict[str, str]], *, is_served: bool
) -> Iterator[Row]:
    size, kistore = f"a history of {len(rows):,} runs", (BIN / "kistore", "-C", store)
    run(*kistore, "search", "x")

    def site(*options: str) -> float:
        return run(*kistore, "site", space.vacant("site"), *options, cwd=code).seconds

    if is_served:
        seconds, path = max(_served(kistore, code))
        slowest = f"{duration(seconds)}, /{path[:24]}"
        yield Row(f"the slowest served page of {size}", slowest, "", "≤ 1 s", seconds <= 1)
    if (asv := BIN / "asv").exists():
        as_asv_results(rows, code)
        jobs = lambda: site("--only", "trends"), lambda: run(asv, "publish", cwd=code).seconds
        ours, theirs = medians(min(3, space.repeats), *jobs)
        yield against(f"`site --only trends` of {size}", ours, "`asv publish`", theirs, 1)
    each = site() / len(rows)
    yield Row(f"`site` of {size}, a run", f"{each * 1000:.2f} ms", "", "≤ 3 ms", each <= 0.003)
    files = (Path(top, name) for top, _, names in os.walk(space.folder / "site") for name in names)
    weight = sum(file.stat().st_size for file in files) / len(rows) / 1000
    yield Row(f"its files, a run of {len(rows):,}", f"{weight:.1f} KB", "", "≤ 20 KB", weight <= 20)


def _served(kistore: tuple[str | Path, ...], code: Path) -> Iterator[tuple[float, str]]:
    """The first answer for one page of each kind that links lead to from the home page."""
    command = [*kistore, "serve", "--port", "0"]
    with subprocess.Popen(command, cwd=code, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = server.stdout.readline().split()[-1]
            pending, seen = ["", "feed.xml", "search/?q=array"], set()
            while pending:
                path = pending.pop().replace("&amp;", "&")
                if (kind := re.sub(r"[0-9a-f]{8,}|(?<==).*", "", path)) not in seen:
                    seen.add(kind)
                    began = time.perf_counter()
                    body = urlopen(url + path).read()
                    yield time.perf_counter() - began, path
                    links = _LINK.findall(body.decode(errors="replace"))
                    pending += [urljoin(f"/{path}", link)[1:] for link in links]
        finally:
            server.terminate()
