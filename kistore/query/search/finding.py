"""Running a query: the groups that hold a match, then the runs of the page that was asked for."""

from collections.abc import Iterator, Sequence
from itertools import islice

from kistore.errors import suggestion
from kistore.manifests import kinds
from kistore.query.judge import Judge
from kistore.query.runs import RunRow, group_row
from kistore.query.search.conditions import known_values, meeting
from kistore.query.search.language import AXIS, Term
from kistore.query.search.postings import Postings
from kistore.query.standings import Standings
from kistore.query.titles import contender_title, group_title, run_title
from kistore.ranking.measurement import metric_from_key
from kistore.trust.evidence import LEVELS, is_stale
from kistore.views.search import FoundRun, SearchResult

_NOT_FACETS = ("word", "status", "date", "source", "trust", "installable", "shape")
_LISTED = 8


class Matches:
    """The runs that meet every term."""

    def __init__(self, judge: Judge, terms: Sequence[Term]) -> None:
        self.judge, self._index = judge, Postings(judge.snapshot.db)
        self._runs = self._index.all
        for term in terms:
            self._runs = self._runs & meeting(judge, self._index, term)

    def __len__(self) -> int:
        return len(self._runs)

    def __contains__(self, run: RunRow) -> bool:
        return self._index.position(run) in self._runs

    def groups(self) -> Iterator[tuple[int, str]]:
        """Each group with a match, in the order of `rank`, and its workload."""
        for share in self._index.by_operation(self._runs):
            yield from ((group, workload) for group, workload, _ in self._index.groups(share))

    def standings(self, group: int) -> Standings:
        return Standings(self.judge, group_row(self.judge.snapshot, group))

    def after(self, skip: int) -> Iterator[tuple[Standings, RunRow]]:
        """All but the first `skip`, in order. Only the groups that are reached get ranked."""
        for share in self._index.by_operation(self._runs):
            if skip >= len(share):
                skip -= len(share)
                continue
            for group, _, count in self._index.groups(share):
                if skip < count:
                    standings = self.standings(group)
                    found = (run for run in standings.listed() if run in self)
                    yield from ((standings, run) for run in islice(found, skip, count))
                skip = max(0, skip - count)


def search(judge: Judge, terms: list[Term], limit: int | None, offset: int) -> SearchResult:
    matches = Matches(judge, terms)
    total = len(matches)
    size = total if limit is None else min(limit, total)
    runs = [found_run(*found) for found in islice(matches.after(offset), size)]
    return SearchResult(total, offset, runs, [] if total else hints(judge, terms))


def found_run(standings: Standings, run: RunRow) -> FoundRun:
    judge, snapshot, group = standings.judge, standings.snapshot, standings.group
    metric = metric_from_key(group.metric)
    return FoundRun(
        digest=run.digest,
        title=run_title(snapshot, group, run),
        implementation=run.implementation,
        implementation_title=contender_title(snapshot, run),
        workload=group.workload,
        workload_title=group_title(snapshot, group),
        hardware=snapshot.title(group.environment, kinds.ENVIRONMENT),
        comparison_key=group.key,
        value=run.value,
        unit=metric and metric.unit,
        direction=group.direction,
        rank=standings.ranks.get(run.digest),
        group_size=len(standings.eligible),
        evidence=LEVELS[judge.level(group, run)],
        status=run.status,
        excluded=judge.run_exclusions(run),
        flags=judge.flags(group, run),
        observed_at=run.observed,
        stale=is_stale(run.observed),
    )


def hints(judge: Judge, terms: list[Term]) -> list[str]:
    """The terms that match no run even on their own, with what the store has instead."""
    return [
        f"No run matches {term.text}{_instead(Postings(judge.snapshot.db), term)}"
        for term in terms
        if not Matches(judge, [term])
    ]


def _instead(index: Postings, term: Term) -> str:
    if term.field in _NOT_FACETS:
        return "."
    known = known_values(index, term)
    if term.field == AXIS:
        if known:
            return f"; {term.axis} goes from {known[0]} to {known[-1]}."
        names = [field.removeprefix("axis ") for field in index.fields("axis ")]
        longer = [name for name in names if name.startswith(term.axis)]
        return suggestion(term.axis, longer or names) or "; no workload has such an axis."
    if not known:
        return "."
    listed = ", ".join(known[:_LISTED]) + (", …" if len(known) > _LISTED else ".")
    return suggestion(term.text.partition(":")[2], known) or f"; the store has {listed}"
