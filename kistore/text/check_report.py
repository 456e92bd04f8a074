"""The regression gate's findings in words, for a terminal or a pull-request comment."""

from collections import Counter
from typing import NamedTuple

from kistore.manifests.canonical import hex_of
from kistore.manifests.naming import abbreviated
from kistore.results.regressions import CheckedBenchmark, CheckResult
from kistore.text.changes import change_text
from kistore.text.quantities import told_apart
from kistore.text.words import counted, markdown, markdown_row, some_of

HEADER = ("run", "benchmark", "before", "now", "change")
# Hosts refuse a comment of more than 65,536 characters.
_MOST_ROWS, _LONGEST_CELL, _MOST_BASELINES = 25, 200, 8
TO_LINK = "If a benchmark was only renamed, or moved to a like machine, this joins its history:"


class Findings(NamedTuple):
    heading: str
    rows: list[tuple[str, ...]]
    notes: list[str]


def verdict(result: CheckResult) -> str:
    counts = (
        (result.inconclusive, "inconclusive"),
        (result.no_baseline, "with no baseline"),
        (result.accepted, "accepted"),
        (result.improvements, "improved"),
        (result.unchanged, "unchanged"),
        (result.vanished, "vanished"),
    )
    rest = [f"{len(found):,} {words}" for found, words in counts if found]
    relabels = [f"{len(result.relabelled):,} relabelled"] if result.relabelled else []
    if not (rest or result.regressions):
        lead = "Nothing to check" if result.ok else "Failed"
        return f"{'; '.join([f'{lead}: no runs were added since {result.since[:8]}', *relabels])}."
    first = f"{counted(len(result.regressions), 'regression')} beyond {result.threshold * 100:g}%"
    return f"{_headline(result)}: {', '.join([first, *rest, *relabels])}."


def is_doubtful(result: CheckResult) -> bool:
    return bool(result.inconclusive) or result.suite_verdict == "inconclusive"


def _headline(result: CheckResult) -> str:
    if is_doubtful(result) and not result.regressions:
        return "Could not tell" if result.ok else "Failed, and could not tell"
    judged = (result.accepted, result.improvements, result.unchanged)
    return "Failed" if not result.ok else "Passed" if any(judged) else "Nothing was compared"


def _of_the_suite(result: CheckResult) -> list[str]:
    shift = f"The whole suite is {change_text(result.suite_shift)}"
    if result.suite_verdict == "inconclusive":
        return [f"{shift}, but the machine may be the cause. Each benchmark is judged net of that."]
    is_real = result.suite_verdict in ("regression", "improvement")
    return [f"{shift}, which is more than this machine's past explains."] if is_real else []


def baselines(result: CheckResult) -> list[str]:
    """For each finding; if there is none, the usual one."""
    found = (*result.regressions, *result.inconclusive, *result.improvements)
    usual = Counter(_baseline(view) for view in result.unchanged).most_common(1)
    spans: dict[str, list[str]] = {span: [] for span, _ in usual if not found}
    for view in found:
        spans.setdefault(_baseline(view), []).append(hex_of(view.digest)[:8])
    if len(spans) == 1:
        return [f"Baseline: {span}." for span in spans if span]
    return [
        f"Baseline of {some_of(runs[:3], len(runs))}: {span}."
        for span, runs in list(spans.items())[:_MOST_BASELINES]
        if span
    ]


def _baseline(view: CheckedBenchmark) -> str:
    names = list(map(abbreviated, view.baseline_revisions))
    if len(names) > 1:
        return f"the level of {len(names)} revisions, {names[0]} to {names[-1]}"
    return (
        names[0] if names else counted(view.baseline_runs, "earlier run") * bool(view.baseline_runs)
    )


def remarks(result: CheckResult) -> list[str]:
    """What the check assumed, and each relabel since it starts."""
    found = [
        f"Relabelled{f' in commit {view.commit[:8]}' if view.commit else ''}: {view.title} "
        f"({hex_of(view.digest)[:8]}), {'; '.join(view.changes)}"
        for view in result.relabelled[:_MOST_ROWS]
    ]
    if rest := len(result.relabelled) - len(found):
        found.append(f"And {counted(rest, 'more relabel')}; --json lists them all.")
    return [*_of_the_suite(result), *result.caveats, *found]


def findings(result: CheckResult) -> list[Findings]:
    accept = 'If one is intended: kistore attest RUN --type slowdown_accepted --note "why"'
    if result.regressions[1:]:
        accept += ". In place of RUN, --commit REV is every run of that add."
    rerun = "The noise is too large to tell. A rerun of the same commit would help."
    sections: tuple[tuple[str, list[CheckedBenchmark], list[str]], ...] = (
        ("Regressions", result.regressions, [*_older_than_this(result.regressions), accept]),
        ("Inconclusive", result.inconclusive, [rerun]),
        ("No baseline", result.no_baseline, _why_no_baseline(result.no_baseline)),
        ("Accepted", result.accepted, []),
        ("Improvements", result.improvements, []),
    )
    found = [Findings(heading, list(map(_row, rows)), notes) for heading, rows, notes in sections]
    gone: list[tuple[str, ...]] = [
        (hex_of(view.digest)[:8], view.title, "", "not run", "") for view in result.vanished
    ]
    return [section for section in (*found, Findings("Vanished", gone, [])) if section.rows]


def _older_than_this(views: list[CheckedBenchmark]) -> list[str]:
    since = Counter(abbreviated(view.worse_since) for view in views if view.worse_since)
    return [f"{count:,} of these began earlier, at {name}." for name, count in since.items()]


def _why_no_baseline(views: list[CheckedBenchmark]) -> list[str]:
    changes = dict.fromkeys(change for view in views for change in view.differences)
    notes = [f"Changed {change}" for change in changes]
    if any(view.baseline for view in views):
        notes.append("Figures across such a change are not comparable, and are not judged.")
    if not all(view.differences for view in views):
        notes.append("A baseline needs earlier runs, from another source revision.")
    return notes


def _row(view: CheckedBenchmark) -> tuple[str, ...]:
    texts = told_apart([view.baseline_value, view.value], view.unit)
    before = "" if view.baseline_value is None else texts[view.baseline_value]
    now = view.status if view.value is None else texts[view.value]
    title = f"{view.title} (not comparable)" if view.differences and before else view.title
    return hex_of(view.digest)[:8], title, before, now, _change(view)


def _change(view: CheckedBenchmark) -> str:
    if view.change is None:
        return "" if view.value is None or view.baseline is None else "no ratio"
    return change_text(view.change)


def as_markdown(result: CheckResult) -> str:
    lines = [f"**{verdict(result)}**"]
    for heading, rows, notes in findings(result):
        lines += ["", f"### {heading}", "", markdown_row(HEADER), "|---|---|--:|--:|--:|"]
        for run, *cells in rows[:_MOST_ROWS]:
            escaped = (markdown(cell[:_LONGEST_CELL]) for cell in cells)
            lines.append(markdown_row([f"`{run}`", *escaped]))
        if len(rows) > _MOST_ROWS:
            lines += ["", f"And {len(rows) - _MOST_ROWS:,} more."]
        for note in notes[-_MOST_ROWS:]:
            lines += ["", markdown(note[:_LONGEST_CELL])]
    if result.suggestions:
        lines += ["", TO_LINK, "", "```sh", *result.suggestions[:_MOST_ROWS], "```"]
    for remark in (*baselines(result), *remarks(result)[: 2 * _MOST_ROWS]):
        lines += ["", markdown(remark[:_LONGEST_CELL])]
    return "\n".join(lines)
