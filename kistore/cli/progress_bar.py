"""A progress bar on stderr, for work that turns out to take a while."""

import os
import sys
import time
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress

_PATIENCE_SECONDS = 0.7


class ProgressBar:
    def __init__(self) -> None:
        self._started = time.monotonic()
        self._bar: Progress | None = None
        self._task = ""

    def __call__(self, task: str, done: int, total: int | None) -> None:
        if self._bar is None:
            if time.monotonic() - self._started < _PATIENCE_SECONDS or not sys.stderr.isatty():
                return
            self._bar, self._task = _start(), ""
        if task != self._task:
            for old in self._bar.task_ids:
                self._bar.remove_task(old)
            self._bar.add_task(task, total=total, count="")
            self._task = task
        count = f"{done:,} of {total:,}" if total else f"{done:,}" if done else ""
        self._bar.update(self._bar.task_ids[0], completed=done, count=count)

    def clear(self) -> None:
        if self._bar:
            self._bar.stop()
            self._bar = None


# One for the process, so that whatever is printed can take it away first.
BAR = ProgressBar()


def _start() -> "Progress":
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TimeElapsedColumn

    colours = None if os.environ.get("NO_COLOR") else "auto"
    bar = Progress(
        "{task.description}",
        BarColumn(),
        "{task.fields[count]}",
        TimeElapsedColumn(),
        console=Console(stderr=True, color_system=colours),  # type: ignore[arg-type]
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    )
    bar.start()
    return bar
