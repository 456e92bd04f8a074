"""Running real processes, and timing them side by side."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

BIN = Path(sys.executable).parent

# The most that work on a few new runs may take, in F. It also loads pygit2 and pydantic.
WRITE_LIMIT = 5.4

Job = Callable[[], float]
"""Does its own preparation, and returns the seconds of the part that counts."""


class Cost(NamedTuple):
    seconds: float
    peak_bytes: int


class CommandFailed(Exception):
    pass


def run(
    *command: str | Path,
    cwd: Path | None = None,
    stdin: Path | None = None,
    stdout: Path | None = None,
) -> Cost:
    """The peak is that of the largest process: the command, or a child that it waited for."""
    with ExitStack() as files:
        source = files.enter_context(open(stdin or os.devnull, "rb"))
        sink = files.enter_context(open(stdout or os.devnull, "wb"))
        errors = files.enter_context(tempfile.TemporaryFile())
        began = time.perf_counter()
        process = subprocess.Popen(command, cwd=cwd, stdin=source, stdout=sink, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - began
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            errors.seek(0)
            said = errors.read()[-2000:].decode(errors="replace")
            raise CommandFailed(f"{' '.join(map(str, command))}: exit {process.returncode}\n{said}")
    return Cost(seconds, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024))


def kistore(store: Path, *arguments: str | Path) -> Cost:
    return run(BIN / "kistore", "-C", store, *arguments)


def git(repository: Path, *arguments: str | Path) -> Cost:
    return run("git", "-C", repository, *arguments)


def output(*command: str | Path) -> str:
    return subprocess.check_output(command, text=True).strip()


def floor() -> float:
    """F: what a command with a parser and a database pays before it does any work."""
    return run(sys.executable, "-c", "import typer, sqlite3").seconds


def medians(repeats: int, *jobs: Job) -> list[float]:
    """The jobs take turns, so that a change in the machine's load falls on all of them."""
    rounds = [[job() for job in jobs] for _ in range(repeats)]
    return [statistics.median(times) for times in zip(*rounds, strict=True)]
