"""kistore add, kistore undo, kistore digest and kistore env"""

import json
from collections import Counter
from typing import Annotated, Any

import typer

from kistore.cli.common import AsJson, opened, report, text_option, warn
from kistore.cli.output import Screen, Styled, write
from kistore.errors import UsageError
from kistore.manifests.kinds import noun
from kistore.results.groups import Placing
from kistore.results.writes import AddResult, ObjectId, Undone
from kistore.store import Store
from kistore.text.quantities import standing_lines
from kistore.text.words import counted

Paths = Annotated[
    list[str], typer.Argument(metavar="PATH...", help="Files, folders, or - for standard input.")
]
Text = str | None
Texts = list[str] | None
Switch = bool | None

# The headings of --help.
_FILE = "Reading the file"
_CODE = "The code that was measured"
_SETTING = "Where and how it ran"
_CHECK = "Correctness"
_SERVING = "Serving"
_CREDIT = "Someone else's results"

_MOST_LISTED = 8
_NOT_OPTIONS = ("paths", "command", "no_commit", "summary", "as_json")


def add(
    context: typer.Context,
    paths: Paths,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Check, and write nothing.")] = False,
    no_commit: Annotated[bool, typer.Option("--no-commit", help="Only stage the files.")] = False,
    relabel: Annotated[bool, typer.Option("--relabel", help="Replace earlier labels.")] = False,
    attach: Annotated[
        Texts, text_option("--attach", "FILE", "A log or source to store too.")
    ] = None,
    format: Annotated[
        Text, text_option("--format", "F", "Where it is not detected.", _FILE)
    ] = None,
    by: Annotated[
        Texts, text_option("--by", "PARAM", "Its values are rivals; or: name.", _FILE)
    ] = None,
    timezone: Annotated[
        Text, text_option("--timezone", "ZONE", "Of times with no zone.", _FILE)
    ] = None,
    unit: Annotated[Text, text_option("--unit", "U", "Such as ms or GB/s.", _FILE)] = None,
    direction: Annotated[
        Text,
        text_option("--direction", "lower|higher", "Which is better, for an unknown unit.", _FILE),
    ] = None,
    name: Annotated[Text, text_option("--name", "NAME", "The benchmark's name.", _FILE)] = None,
    parameters: Annotated[
        Texts, text_option("--parameters", "A,B", "A table's parameter columns.", _FILE)
    ] = None,
    value: Annotated[
        Texts,
        text_option("--value", "COLUMN", "A table's ranked column; several are rivals.", _FILE),
    ] = None,
    ignore: Annotated[Texts, text_option("--ignore", "A,B", "Columns to leave out.", _FILE)] = None,
    implementation: Annotated[
        Text, text_option("--implementation", "NAME", "Its name.", _CODE)
    ] = None,
    baseline: Annotated[
        Text, text_option("--baseline", "NAME", "The one to compare with.", _CODE)
    ] = None,
    config: Annotated[
        Texts, text_option("--config", "K=V", "The kernel's configuration.", _CODE)
    ] = None,
    project: Annotated[
        Text, text_option("--project", "NAME", "Whose code was measured.", _CODE)
    ] = None,
    repository: Annotated[
        Text, text_option("--repository", "URL", "Where that code is.", _CODE)
    ] = None,
    source_commit: Annotated[
        Text, text_option("--source-commit", "ID", "Its commit.", _CODE)
    ] = None,
    branch: Annotated[Text, text_option("--branch", "NAME", "Its branch.", _CODE)] = None,
    checkout: Annotated[
        Text, text_option("--checkout", "DIR", "Take those from here.", _CODE)
    ] = None,
    hardware: Annotated[
        Text, text_option("--hardware", "NAME", "What it ran on, or: here.", _SETTING)
    ] = None,
    observed_at: Annotated[
        Text, text_option("--observed-at", "TIME", "When, or: now.", _SETTING)
    ] = None,
    timer: Annotated[Text, text_option("--timer", "NAME", "Such as cuda_events.", _SETTING)] = None,
    warmup: Annotated[
        int | None, text_option("--warmup", "N", "Warm-up iterations.", _SETTING)
    ] = None,
    precision: Annotated[
        Text, text_option("--precision", "DTYPE", "Such as fp32 or bf16.", _SETTING)
    ] = None,
    cache_flush: Annotated[
        Switch, typer.Option(help="Whether caches were flushed.", rich_help_panel=_SETTING)
    ] = None,
    cuda_graphs: Annotated[
        Switch, typer.Option(help="Whether CUDA graphs were used.", rich_help_panel=_SETTING)
    ] = None,
    check: Annotated[Text, text_option("--check", "NAME", "The correctness check.", _CHECK)] = None,
    max_error: Annotated[
        float | None, text_option("--max-error", "X", "Its largest error.", _CHECK)
    ] = None,
    correct: Annotated[
        Switch, typer.Option("--correct/--incorrect", help="Its result.", rich_help_panel=_CHECK)
    ] = None,
    model: Annotated[
        Text, text_option("--model", "NAME", "The model that was served.", _SERVING)
    ] = None,
    gpus: Annotated[int | None, text_option("--gpus", "N", "How many served it.", _SERVING)] = None,
    dataset: Annotated[
        Text, text_option("--dataset", "NAME", "Where its prompts came from.", _SERVING)
    ] = None,
    source: Annotated[
        Text, text_option("--source", "NAME", "Who published the results.", _CREDIT)
    ] = None,
    license: Annotated[
        Text, text_option("--license", "SPDX", "The source's licence.", _CREDIT)
    ] = None,
    source_url: Annotated[
        Text, text_option("--source-url", "URL", "The source's page.", _CREDIT)
    ] = None,
    attribution: Annotated[
        Text, text_option("--attribution", "TEXT", "Its credit line.", _CREDIT)
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Store benchmark results in one commit, and say where they rank.

    Flags about the measurement supply what a harness's file lacks; what it states wins.

    Example: kistore add results.json --hardware here --checkout .
    """
    options = given_options(context)
    with opened(context) as store:
        result = store.add(*paths, commit=not no_commit, **options)
    verb = "Would add" if dry_run else "Staged" if no_commit else "Added"
    report(result, as_json, lambda screen, result: _render(screen, result, verb))


def undo(context: typer.Context, as_json: AsJson = False) -> None:
    """Take back the last add, if it was never shared; else say how to retract it.

    Example: kistore undo
    """

    def render(screen: Screen, done: Undone) -> None:
        runs = counted(done.runs, "run")
        screen.paragraph(
            f"Undid commit {done.undone[:8]}, with {runs}; the store is at {done.commit[:8]}."
        )

    with opened(context) as store:
        result = store.undo()
    report(result, as_json, render)


def digest(
    context: typer.Context,
    paths: Paths,
    format: Annotated[Text, text_option("--format", "F", "As for add.")] = None,
    by: Annotated[Texts, text_option("--by", "PARAM", "As for add.")] = None,
    hardware: Annotated[Text, text_option("--hardware", "NAME", "As for add.")] = None,
    observed_at: Annotated[Text, text_option("--observed-at", "TIME", "As for add.")] = None,
    unit: Annotated[Text, text_option("--unit", "U", "As for add.")] = None,
    direction: Annotated[Text, text_option("--direction", "lower|higher", "As for add.")] = None,
    as_json: AsJson = False,
) -> None:
    """Print the digest of each manifest in a file. Needs no store.

    Example: kistore digest run.json
    """

    def render(screen: Screen, found: list[ObjectId]) -> None:
        for item in found:
            screen.line(f"{item.digest}  {item.kind}")

    report(Store.digest(*paths, warn=warn, **given_options(context)), as_json, render)


def given_options(context: typer.Context) -> dict[str, Any]:
    """The flags that were given. Each has the name of the argument of `Store.add` that it sets."""
    given = {
        name: value
        for name, value in context.params.items()
        if name not in _NOT_OPTIONS and value not in (None, (), [])
    }
    for name in given.keys() & {"parameters", "value", "ignore"}:
        given[name] = [column.strip() for column in ",".join(given[name]).split(",")]
    if any("=" not in setting for setting in given.get("config", ())):
        raise UsageError("--config takes KEY=VALUE, as in --config BLOCK=128")
    if "config" in given:
        given["config"] = dict(setting.split("=", 1) for setting in given["config"])
    return given


def _render(screen: Screen, result: AddResult, verb: str) -> None:
    screen.paragraph(outcome(result, verb))
    render_reading(screen, result)
    for placing in result.placings:
        _render_placing(screen, placing, result.placings)
    summary = result.summary
    if summary.groups and not result.placings:
        screen.paragraph(
            f"{counted(summary.runs, 'run')} in {counted(summary.groups, 'group')}: "
            f"{summary.first:,} at rank 1, {summary.excluded:,} left out. See `kistore rank`."
        )
    if not summary.runs and len(result.added) <= _MOST_LISTED:
        screen.rows((noun(item.kind), item.digest) for item in result.added)
    render_leftovers(screen, result)


def render_reading(screen: Screen, result: AddResult) -> None:
    for remark in result.remarks[:_MOST_LISTED]:
        screen.paragraph(remark)


def render_leftovers(screen: Screen, result: AddResult) -> None:
    missing = [(noun(part.kind), part.digest) for part in result.missing_parts]
    _render_some(screen, "Missing, and used once added:", missing)
    _render_some(screen, "Skipped:", [("", f"{s.item}: {s.reason}") for s in result.skipped])


def outcome(result: AddResult, verb: str) -> str:
    done = []
    if result.added:
        counts = Counter(item.kind for item in result.added)
        done.append(", ".join(counted(count, noun(kind)) for kind, count in counts.items()))
    if result.relabelled:
        done.append(f"labels for {counted(len(result.relabelled), 'object')}")
    stored = f"{counted(len(result.existing), 'object')} already stored"
    if not done:
        return f"Nothing new: {stored}."
    commit = f" in commit {result.commit[:8]}" if result.commit else ""
    return f"{verb} {' and '.join(done)}{commit}" + (f"; {stored}." if result.existing else ".")


def _render_placing(screen: Screen, placing: Placing, shown: list[Placing]) -> None:
    unit = placing.primary and placing.primary.unit
    rivals = [
        other.primary.value for other in shown if other.primary and other.primary.unit == unit
    ]
    screen.line()
    screen.paragraph(placing.title, "bold")
    screen.line("  ", Styled(placing.digest, "cyan"))
    for line in standing_lines(placing, rivals):
        screen.paragraph(line, indent=2)


def _render_some(screen: Screen, title: str, rows: list[tuple[str, str]]) -> None:
    if rows:
        screen.line()
        screen.line(Styled(title, "yellow"))
        screen.rows(rows[:_MOST_LISTED])
        if len(rows) > _MOST_LISTED:
            screen.line(f"  and {len(rows) - _MOST_LISTED:,} more; --json lists them all")


def env(as_json: AsJson = False) -> None:
    """Print this machine as an environment manifest. It is JSON with or without --json.

    Example: kistore env > environment.json
    """
    write(json.dumps(Store.env(), indent=2))
