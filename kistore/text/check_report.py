"""The regression gate's findings in words, for a terminal or a pull-request comment."""

from typing import NamedTuple

from kistore.manifests.canonical import hex_of
from kistore.results.regressions import CheckedBenchmark, CheckResult
from kistore.text.quantities import told_apart
from kistore.text.words import counted, markdown, markdown_row

HEADER = ("run", "benchmark", "before", "now", "change")
# Hosts refuse a comment of more than 65,536 characters.
_MOST_ROWS, _LONGEST_CELL = 25, 200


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
        nothing = f"Nothing to check: no runs were added since {result.since[:8]}"
        return f"{'; '.join([nothing, *relabels])}."
    first = f"{counted(len(result.regressions), 'regression')} beyond {result.threshold * 100:g}%"
    return f"{_headline(result)}: {', '.join([first, *rest, *relabels])}."


def _headline(result: CheckResult) -> str:
    judged = (result.inconclusive, result.accepted, result.improvements, result.unchanged)
    return "Failed" if not result.ok else "Passed" if any(judged) else "Nothing was compared"


def remarks(result: CheckResult) -> list[str]:
    """What the check assumed, and each relabel since it starts."""
    found = [
        f"Relabelled{f' in commit {view.commit[:8]}' if view.commit else ''}: {view.title} "
        f"({hex_of(view.digest)[:8]}), {'; '.join(view.changes)}"
        for view in result.relabelled[:_MOST_ROWS]
    ]
    if rest := len(result.relabelled) - len(found):
        found.append(f"And {counted(rest, 'more relabel')}; --json lists them all.")
    return [*result.caveats, *found]


def findings(result: CheckResult) -> list[Findings]:
    accept = 'If one is intended: kistore attest RUN --type slowdown_accepted --note "why"'
    rerun = "The noise is too large to tell. A rerun of the same commit would help."
    sections: tuple[tuple[str, list[CheckedBenchmark], list[str]], ...] = (
        ("Regressions", result.regressions, [accept]),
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
    if view.change == 0:
        return "level"
    return f"{abs(view.change):,.1%} {'worse' if view.change > 0 else 'better'}"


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
    for remark in remarks(result)[: 2 * _MOST_ROWS]:
        lines += ["", markdown(remark[:_LONGEST_CELL])]
    return "\n".join(lines)
