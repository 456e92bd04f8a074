"""kistore run"""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from inspect import signature
from pathlib import Path
from threading import current_thread, main_thread
from typing import Annotated, Any

import typer

from kistore.cli.add import add, given_options, render_leftovers, render_reading
from kistore.cli.common import AsJson, Threshold, opened, report, text_option
from kistore.cli.diff import render_diff
from kistore.cli.grid import is_sweep, render_grids
from kistore.cli.output import Screen, tell
from kistore.cli.rank import render_group
from kistore.errors import InputError, KistoreError, StoreError
from kistore.git.repository import Repository
from kistore.manifests import kinds
from kistore.manifests.canonical import hex_of
from kistore.results.measuring import PairedResult, RunResult
from kistore.text import changes
from kistore.text.quantities import quantity
from kistore.text.words import counted, markdown

Timeout = Annotated[
    float | None, text_option("--timeout", "SECONDS", "Give up if one command takes longer.")
]

_MOST_TABLES = 10
# What `git bisect run` takes for a commit that cannot be judged, and for a reason to stop.
_SKIP, _STOP = 125, 128


def _with_flags_of_add(command: Callable[..., None]) -> Callable[..., None]:
    """Those that say what a harness's file lacks. They reach it through its context."""
    own = {n: p for n, p in signature(command).parameters.items() if p.kind != p.VAR_KEYWORD}
    unwanted = ("paths", "no_commit", "relabel", "attach", *own)
    more = [p for name, p in signature(add).parameters.items() if name not in unwanted]
    command.__signature__ = signature(command).replace(parameters=[*own.values(), *more])  # type: ignore[attr-defined]
    command.__annotations__ |= {p.name: p.annotation for p in more}
    return command


@contextmanager
def interruptible() -> Iterator[None]:
    """A cancelled CI job, or a closed terminal, is cleaned up after as Ctrl-C is."""
    numbers = (signal.SIGTERM, signal.SIGHUP) if current_thread() is main_thread() else ()
    heeded = [number for number in numbers if signal.getsignal(number) == signal.SIG_DFL]
    for number in heeded:
        signal.signal(number, signal.default_int_handler)
    try:
        yield
    finally:
        for number in heeded:
            signal.signal(number, signal.SIG_DFL)


@_with_flags_of_add
def run(
    context: typer.Context,
    command: Annotated[
        list[str],
        typer.Argument(metavar="-- CMD...", help="{out} in it is a file for it to write."),
    ],
    against: Annotated[
        str | None,
        text_option("--against", "REV", "Measure that revision and this in turn; exit 1 if worse."),
    ] = None,
    rounds: Annotated[
        int | None,
        text_option("--rounds", "N", "How often to run it: 1, or with --against at most 30."),
    ] = None,
    setup: Annotated[
        str | None, text_option("--setup", "CMD", "A shell command to run first, in each checkout.")
    ] = None,
    timeout: Timeout = None,
    threshold: Threshold = "5%",
    summary: Annotated[
        str | None, text_option("--summary", "FILE", "Append the comparison to it, as Markdown.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Measure, and store nothing.")] = False,
    as_json: AsJson = False,
    **_: Any,
) -> None:
    """Run your benchmarks, and store the results with the recipe that repeats them.

    Hardware, time, project, commit and branch come from here.

    Example: kistore run --against main -- pytest --benchmark-json {out}
    """
    is_bisecting = against is not None and _is_bisecting()
    if summary:
        Path(summary).open("a").close()  # Better refused now than after the measuring.
    try:
        with interruptible(), opened(context) as store:
            result = store.run(*command, **given_options(context))
    except KistoreError as error:
        _append(summary, f"**Not measured.** {markdown(str(error).splitlines()[0])}")
        if not is_bisecting:
            raise
        tell(f"error: {error}")
        raise typer.Exit(_SKIP if isinstance(error, InputError) else _STOP) from None
    found = result if isinstance(result, PairedResult) else result.since_previous
    if found:
        _append(summary, changes.as_markdown(found))
    report(result, as_json, _render)
    if isinstance(result, PairedResult):
        if not result.ok:
            raise typer.Exit(1)
        if is_bisecting and _is_unclear(result):
            raise typer.Exit(_SKIP)


def _append(summary: str | None, text: str) -> None:
    if summary:
        with Path(summary).open("a", encoding="utf-8") as file:
            file.write(f"{text}\n\n")


def _is_bisecting() -> bool:
    with suppress(StoreError):
        return Repository(Path.cwd()).is_bisecting
    return False


def _is_unclear(result: PairedResult) -> bool:
    unclear = (row for row in result.rows if row.verdict == "inconclusive")
    return not result.rows or any((row.change or 0) > result.threshold for row in unclear)


def _render(screen: Screen, result: RunResult | PairedResult) -> None:
    runs = sum(item.kind in (kinds.RUN, kinds.SERVING_RUN) for item in result.added)
    stored = (
        f"stored {counted(runs, 'run')} in commit {result.commit[:8]}"
        if result.commit
        else "stored nothing"
    )
    screen.paragraph(f"Measured {counted(result.rounds, 'round')}, and {stored}.")
    render_reading(screen, result)
    render_leftovers(screen, result)
    screen.line()
    if isinstance(result, PairedResult):
        render_diff(screen, result)
        return
    _render_ranking(screen, result)
    if result.since_previous:
        render_diff(screen, result.since_previous)


def _render_ranking(screen: Screen, result: RunResult) -> None:
    contested = [
        group for group in result.ranking if group.size + group.excluded_count > 1 or not group.runs
    ]
    if is_sweep(contested):
        render_grids(screen, contested)
        screen.line()
    else:
        for group in contested[:_MOST_TABLES]:
            render_group(screen, group)
            screen.line()
        if rest := len(contested[_MOST_TABLES:]):
            screen.line(f"{counted(rest, 'more group')}; see `kistore rank --by series --all`.")
    # With no rival there is nothing to rank, and the comparison below has the values.
    alone = [group for group in result.ranking if group not in contested]
    if alone and not result.since_previous:
        rows = [
            [
                hex_of(g.runs[0].digest)[:8],
                g.title,
                quantity(g.runs[0].value, g.unit),
                "rank 1 of 1",
            ]
            for g in alone
        ]
        screen.table(("run", "benchmark", "value", ""), rows, "<<><", flexible=1)
