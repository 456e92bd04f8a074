"""Running a query: the groups that hold a match, then the runs of the page that was asked for."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice

from kistore.errors import suggestion
from kistore.manifests import kinds
from kistore.query.judge import Judge
from kistore.query.runs import RunRow, group_row
from kistore.query.search.conditions import all_of, condition, facet_test, known_values
from kistore.query.search.language import AXIS, Term
from kistore.query.snapshot import Snapshot
from kistore.query.standings import Standings, contender_title, group_title, run_title
from kistore.ranking.measurement import metric_from_key
from kistore.trust.evidence import LEVELS, is_stale
from kistore.views.search import FoundRun, SearchResult

_NOT_FACETS = ("word", "status", "date", "source", "trust", "installable", "shape")
_LISTED = 8


class Matches:
    """The runs that meet every term."""

    def __init__(self, judge: Judge, terms: Sequence[Term]) -> None:
        self.judge, self._db = judge, judge.snapshot.db
        conditions = [condition(judge, term) for term in terms]
        self._groups = all_of(one.groups for one in conditions)
        self._runs = all_of(one.runs for one in conditions)

    def counts(self) -> list[tuple[int, str, int]]:
        """Each group with a match, in the order of `rank`: its id, workload and matches."""
        rows = self._db.execute(
            f"""SELECT id, workload,
                (SELECT count(*) FROM runs r WHERE r.grp = g.id AND {self._runs.text})
                FROM groups g WHERE {self._groups.text}
                ORDER BY operation, position, workload, protocol, environment, metric""",
            self._runs.values + self._groups.values,
        )
        return [row for row in rows if row[2]]

    def standings(self, group: int) -> Standings:
        return Standings(self.judge, group_row(self.judge.snapshot, group))

    def within(self, group: int) -> set[int]:
        """The ids of a group's matching runs."""
        query = (
            "SELECT r.id FROM groups g CROSS JOIN runs r ON r.grp = g.id "
            f"WHERE g.id = ? AND {self._runs.text}"
        )
        return set(self.judge.snapshot.column(query, group, *self._runs.values))


def search(judge: Judge, terms: list[Term], limit: int | None, offset: int) -> SearchResult:
    matches = Matches(judge, terms)
    counts = matches.counts()
    total = sum(count for *_, count in counts)
    size = total if limit is None else min(limit, total)
    runs = [found_run(*found) for found in islice(_from(matches, counts, offset), size)]
    return SearchResult(total, offset, runs, [] if total else hints(judge, terms))


def _from(
    matches: Matches, counts: list[tuple[int, str, int]], skip: int
) -> Iterator[tuple[Standings, RunRow]]:
    """Only the groups that the page reaches are ranked."""
    for group, _, count in counts:
        if skip < count:
            standings, ids = matches.standings(group), matches.within(group)
            ordered = chain((run for _, run in standings.ordered()), standings.excluded)
            for run in islice((run for run in ordered if run.id in ids), skip, None):
                yield standings, run
        skip = max(0, skip - count)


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
        f"No run matches {term.text}{_instead(judge.snapshot, term)}"
        for term in terms
        if not Matches(judge, [term]).counts()
    ]


def _instead(snapshot: Snapshot, term: Term) -> str:
    if term.field in _NOT_FACETS:
        return "."
    known = known_values(snapshot, term)
    if term.field == AXIS:
        if known:
            return f"; {term.axis} goes from {known[0]} to {known[-1]}."
        fields = snapshot.column("SELECT DISTINCT field FROM facets WHERE field GLOB 'axis *'")
        names = [field.removeprefix("axis ") for field in fields]
        longer = [name for name in names if name.startswith(term.axis)]
        return suggestion(term.axis, longer or names) or "; no workload has such an axis."
    test = facet_test(snapshot, term)
    if not known or snapshot.column(f"SELECT 1 FROM facets WHERE {test.text}", *test.values):
        return "."
    listed = ", ".join(known[:_LISTED]) + (", …" if len(known) > _LISTED else ".")
    return suggestion(term.text.partition(":")[2], known) or f"; the store has {listed}"
