"""Steps and diffs in words, and a diff's table as cells, Markdown or LaTeX."""

from collections import Counter

from kistore.manifests.naming import abbreviated
from kistore.manifests.units import Direction
from kistore.ranking.measurement import sign_of
from kistore.results.timeline import BenchmarkTrend, Diff, DiffRow, Step, Unpaired
from kistore.text.latex import latex, tabular
from kistore.text.quantities import quantity, quantity_if_any, times, told_apart
from kistore.text.words import counted, markdown, markdown_row, some_of

HEADER = ("benchmark", "before", "after", "change", "verdict")
# Hosts refuse a comment of more than 65,536 characters.
_MOST_ROWS, _MOST_UNPAIRED, _LONGEST_CELL = 50, 10, 200


def change_text(change: float | None) -> str:
    if change is None:
        return "no ratio"
    return f"{abs(change):,.1%} {'worse' if change > 0 else 'better'}" if change else "level"


def is_worse(step: Step, direction: Direction) -> bool:
    return sign_of(direction) * (step.after - step.before) > 0


def movement(step: Step) -> str:
    """Which way the value went, whichever way is better."""
    if not step.before:
        return "up from 0"
    return f"{step.after / step.before - 1:+,.0%}".replace("-", "−")


def levels(step: Step, unit: str | None) -> str:
    texts = told_apart([step.before, step.after], unit)
    return f"{texts[step.before]} → {texts[step.after]}"


def changes_in(view: BenchmarkTrend) -> list[Step]:
    """Oldest first: its steps, and then those too recent to be called so."""
    return [*view.steps, *view.recent]


def notable(view: BenchmarkTrend, threshold: float) -> list[Step]:
    """Its latest change, and the worst before it from which no later level came back."""
    steps, sign = changes_in(view), sign_of(view.direction)
    unmended = (
        step
        for at, step in enumerate(steps[:-1])
        if all(sign * (later.after - step.before) > threshold * step.before for later in steps[at:])
    )
    return [*steps[-1:], *sorted(unmended, key=lambda step: -(step.change or 0))[:1]]


def standing(view: BenchmarkTrend) -> str:
    """Where it is now, and how it got there."""
    if view.failure:
        return f"now fails: {view.failure.replace('_', ' ')}"
    said = [f"{'now' if view.is_current else 'last'} {quantity(view.latest, view.unit)}"]
    for step in changes_in(view)[-1:]:
        doubt = "?" if step in view.recent else ""
        said.append(f"{movement(step)}{doubt} since {abbreviated(step.revision)}")
    return ", ".join(said)


def sides(found: Diff) -> str:
    return f"{abbreviated(found.old)} → {abbreviated(found.new)}"


def summary(found: Diff) -> str:
    if not found.rows:
        return "Nothing to compare."
    counts = Counter(row.verdict for row in found.rows)
    told = [
        counted(counts[verdict], verdict)
        for verdict in ("regression", "improvement")
        if counts[verdict]
    ]
    told += [f"{counts[word]:,} {word}" for word in ("inconclusive", "unchanged") if counts[word]]
    if (ratio := found.speedup) is None:
        return f"{', '.join(told)}."
    mean = (
        "Level"
        if round(max(ratio, 1 / ratio), 2) == 1
        else f"{times(max(ratio, 1 / ratio))} {'better' if ratio > 1 else 'worse'}"
    )
    over = " overall (geometric mean)" if found.rows[1:] else ""
    return f"{mean}{over}: {', '.join(told)}."


def cells(row: DiffRow) -> list[str]:
    texts = told_apart([row.before, row.after], row.unit) | {None: "failed"}
    change = "" if None in (row.before, row.after) else change_text(row.change)
    return [row.title, texts[row.before], texts[row.after], change, row.verdict]


def remarks(found: Diff) -> list[str]:
    """What only one side has, and what was assumed."""

    def listed(side: str, unpaired: list[Unpaired]) -> str:
        named = [
            f"{one.title[:_LONGEST_CELL]} ({quantity_if_any(one.value, one.unit)})"
            for one in sorted(unpaired, key=lambda one: one.title)[:_MOST_UNPAIRED]
        ]
        return f"Only in {abbreviated(side)}: {some_of(named, len(unpaired), '; ')}."

    only = ((found.old, found.only_before), (found.new, found.only_after))
    return [*(listed(side, unpaired) for side, unpaired in only if unpaired), *found.caveats]


def as_markdown(found: Diff) -> str:
    """Changes first. Many unchanged rows are folded away."""
    steady = [row for row in found.rows if row.verdict == "unchanged"]
    folded = steady if len(found.rows) > 20 else []
    shown = [row for row in found.rows if row.verdict != "unchanged"] if folded else found.rows
    blocks = [f"**{markdown(sides(found)[:_LONGEST_CELL])}: {markdown(summary(found))}**"]
    blocks += [_markdown_table(shown)] if shown else []
    if folded:
        head = f"<details><summary>{len(folded):,} unchanged</summary>"
        blocks += [head, _markdown_table(folded), "</details>"]
    return "\n\n".join([*blocks, *map(markdown, remarks(found))])


def _markdown_table(rows: list[DiffRow]) -> str:
    lines = [markdown_row(HEADER), "|---|--:|--:|--:|---|"]
    for row in rows[:_MOST_ROWS]:
        *facts, verdict = (markdown(cell[:_LONGEST_CELL]) for cell in cells(row))
        lines.append(
            markdown_row([*facts, f"**{verdict}**" if verdict == "regression" else verdict])
        )
    rest = len(rows) - _MOST_ROWS
    return "\n".join(lines + (["", f"And {rest:,} more."] if rest > 0 else []))


def as_latex(found: Diff) -> str:
    caption = " ".join(
        [
            f"{abbreviated(found.old)} against {abbreviated(found.new)}.",
            summary(found),
            *remarks(found),
        ]
    )
    return tabular(
        latex(caption), "lrrrl", [[word.title() for word in HEADER]], list(map(cells, found.rows))
    )
