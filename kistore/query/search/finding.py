"""Running a query: the groups that hold a match, then the runs of the page that was asked for."""

from collections.abc import Iterator, Sequence
from itertools import islice

from kistore.cache.rows import RunRow
from kistore.cache.search_index import SearchIndex
from kistore.errors import suggestion
from kistore.manifests import kinds
from kistore.query.search.conditions import known_values, meeting
from kistore.query.search.filters import FILTERS
from kistore.query.search.language import AXIS, Term
from kistore.query.snapshot import Snapshot
from kistore.query.standings import Standings
from kistore.query.titles import contender_title, group_title, run_title
from kistore.ranking.measurement import metric_from_key
from kistore.results.search import FoundFields, FoundRun, SearchResult
from kistore.trust.evidence import LEVELS, is_stale

_LISTED = 8


class Matches:
    """The runs that meet every term."""

    def __init__(self, snapshot: Snapshot, terms: Sequence[Term]) -> None:
        self.snapshot, self._index = snapshot, snapshot.search_index
        self._runs = self._index.all
        for term in terms:
            self._runs = self._runs & meeting(snapshot, self._index, term)

    def __len__(self) -> int:
        return len(self._runs)

    def __contains__(self, run: RunRow) -> bool:
        return self._index.position(run) in self._runs

    def groups(self) -> Iterator[tuple[int, str]]:
        """Each group with a match, in the order of `rank`, and its workload."""
        for share in self._index.by_operation(self._runs):
            yield from ((group, workload) for group, workload, _ in self._index.groups(share))

    def standings(self, group: int) -> Standings:
        return Standings(self.snapshot, self.snapshot.tables.group(group))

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


def search(snapshot: Snapshot, terms: list[Term], limit: int | None, offset: int) -> SearchResult:
    matches = Matches(snapshot, terms)
    total = len(matches)
    size = total if limit is None else min(limit, total)
    runs = [found_run(*found) for found in islice(matches.after(offset), size)]
    return SearchResult(total, offset, runs, [] if total else hints(snapshot, terms))


def found_run(standings: Standings, run: RunRow) -> FoundRun:
    return FoundRun(**found_fields(standings, run))


def found_fields(standings: Standings, run: RunRow) -> FoundFields:
    snapshot, group = standings.snapshot, standings.group
    metric = metric_from_key(group.metric)
    return FoundFields(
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
        evidence=LEVELS[snapshot.evidence.level(group, run)],
        status=run.status,
        excluded=snapshot.evidence.run_exclusions(run),
        flags=snapshot.evidence.flags(group, run),
        observed_at=run.observed,
        stale=is_stale(run.observed),
    )


def hints(snapshot: Snapshot, terms: list[Term]) -> list[str]:
    """The terms that match no run even on their own, with what the store has instead."""
    return [
        f"No run matches {term.text}{_instead(snapshot.search_index, term)}"
        for term in terms
        if not Matches(snapshot, [term])
    ]


def _instead(index: SearchIndex, term: Term) -> str:
    about = FILTERS.get(term.field)
    # What is of the run itself, or a shape, has too many or too plain values to list.
    is_listed = about and (about.of_spec or about.of_label) and about.takes.compared != "shape"
    if not (is_listed or term.field == AXIS):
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
