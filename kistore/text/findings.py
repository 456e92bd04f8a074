"""What a search or a comparison found, in the words of the terminal and the pages alike."""

from __future__ import annotations

from typing import TYPE_CHECKING

from kistore.ranking.measurement import sign_of, speedup
from kistore.ranking.ratios import speedup_interval
from kistore.text.quantities import advantage
from kistore.text.words import about_variant, counted, some_of, why_left_out

if TYPE_CHECKING:
    from kistore.results.comparison import ComparedRun, Comparison
    from kistore.results.search import Answer, FoundServing, Recipe, SearchResult, WorkloadGap

_MOST_NAMED = 4


def difference(gap: WorkloadGap) -> str:
    asked = gap.wanted if gap.relation == "=" else gap.relation + gap.wanted
    return f"{gap.field} is {gap.found or 'not stated'}; you asked for {asked}"


def warnings(answer: Answer) -> list[str]:
    nearest = (f"Only the nearest: {difference(gap)}." for gap in answer.differences)
    aggregate = [f"This is the {answer.best.aggregate}."] if answer.best.aggregate else []
    return [*nearest, *aggregate, *answer.caveats]


def record(answer: Answer) -> str:
    """On how many workloads it leads, and with whom."""
    first = "the first " if answer.compared < answer.workloads else ""
    wins = f"best on {answer.wins} of {first}{answer.compared} matching workloads"
    if answer.best.group_size == 1:
        wins += ", with no rival on this one"
    tie = f"tied here with {counted(answer.tied, 'other')}"
    return "; ".join([wins] * (answer.compared > 1) + [tie] * bool(answer.tied))


def about_recipe(recipe: Recipe) -> str:
    return about_variant(recipe.variant, recipe.requirements, recipe.by_author)


def entrant(submitter: str | None, title: str | None, round: str | None) -> str:
    """Who entered a serving run, and when."""
    return " · ".join(filter(None, [submitter, title, round]))


def serving_count(found: FoundServing) -> str:
    return f"{counted(found.runs, 'serving run')} in {counted(found.total, 'cohort')}"


def totals(result: SearchResult) -> str:
    is_elsewhere = result.serving.runs or result.understood.objects
    runs = [f"{counted(result.total, 'run')}."] if result.total or not is_elsewhere else []
    serving = [f"{serving_count(result.serving)}."] if result.serving.runs else []
    return " ".join([*runs, *serving, *result.hints])


def summary(comparison: Comparison) -> str:
    """Who is best and by how much, or what keeps the runs apart. static/compare.js says it too."""
    runs, names = comparison.runs, _names(comparison.runs)
    gone = [
        f"{names[r.digest]} is left out ({why_left_out(r.excluded)})" for r in runs if r.excluded
    ]
    gone += [f"{names[r.digest]} is disputed" for r in runs if "could_not_reproduce" in r.flags]
    if not comparison.comparable:
        roles = list(dict.fromkeys(d.field.partition(".")[0] for d in comparison.differences))
        apart = some_of(roles[:_MOST_NAMED], len(roles)) or "what the store lacks"
        return "; ".join([f"Not comparable: they differ in {apart}", *gone]) + "."
    return "Comparable. " + "; ".join([*_verdict(runs, names), *gone] or ["No ratio"]) + "."


def _names(runs: list[ComparedRun]) -> dict[str, str]:
    """Two runs of one implementation are told apart by their digests."""
    titles = [run.title for run in runs]
    return {
        run.digest: f"{run.title} ({run.digest[7:15]})"
        if titles.count(run.title) > 1
        else run.title
        for run in runs
    }


def _verdict(runs: list[ComparedRun], names: dict[str, str]) -> list[str]:
    primaries = {r.digest: r.primary for r in runs if r.primary and not r.excluded}
    units = {primary.unit for primary in primaries.values()}
    if len(primaries) < 2 or len(units) > 1:
        return []
    sign = sign_of(next(iter(primaries.values())).direction)
    (best, ours), (second, theirs), *rest = sorted(
        primaries.items(), key=lambda p: sign * p[1].value
    )
    ratio = speedup(ours.value, theirs.value, ours.direction)
    said = (
        f"{names[best]} {'is' if ratio else 'has'} {advantage(ratio, ours.unit, ours.direction)} "
    )
    said += f"the next best, {names[second]}" if rest else names[second]
    if any(len(run.metric_ratios or ()) > 1 for run in runs):
        said += f", in {ours.metric}"
    low, high = speedup_interval(ours, theirs, ours.direction) or (2, 2)
    return [f"{said}, which may be noise" if ratio != 1 and low <= 1 <= high else said]
