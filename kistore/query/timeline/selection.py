"""The benchmarks that a query and a project name."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from kistore.errors import AmbiguousError, NotFoundError, UsageError, suggestion
from kistore.manifests import kinds
from kistore.manifests.spellings import folded
from kistore.query import refs
from kistore.query.caveats import assumed_direction
from kistore.query.snapshot import Snapshot
from kistore.query.timeline.benchmarks import Benchmark, Timeline, titles
from kistore.query.timeline.readings import Reader, Reading


class Selection(NamedTuple):
    """`query` is a search, or a benchmark's title. `metrics` are further measurements."""

    query: str = ""
    project: str | None = None
    metrics: Sequence[str] = ()


def selected(snapshot: Snapshot, wanted: Selection) -> list[Benchmark]:
    reader, tables = Reader(snapshot, further=wanted.metrics), snapshot.tables
    objection: Exception | None = None
    benchmarks = None
    if wanted.query:
        try:
            benchmarks, objection = _searched(reader, wanted.query)
        except UsageError as error:
            objection = error
    if benchmarks is None:
        benchmarks = Timeline(reader, tables.every_group(), tables.cohort_keys()).benchmarks()
    if wanted.project is not None:
        benchmarks = _of_project(benchmarks, wanted.project)
    if wanted.query:
        benchmarks = _titled(snapshot, benchmarks, wanted.query, objection)
    reader.refuse_unseen()
    return benchmarks


def _searched(reader: Reader, query: str) -> tuple[list[Benchmark] | None, NotFoundError | None]:
    from kistore.query.search.finding import Matches, hints
    from kistore.query.search.language import parse

    snapshot, tables = reader.snapshot, reader.snapshot.tables
    matches = Matches(snapshot, terms := parse(query))
    if not (groups := dict(matches.groups())):
        said = " ".join(hints(snapshot, terms)) or "No run matches all of the terms."
        return None, NotFoundError(f"no benchmark matches {query}. {said}")
    runs = {run.digest for group in groups for run in tables.runs_in(group) if run in matches}
    near = (g for own in set(groups.values()) for g in tables.groups_of(kinds.WORKLOAD, own))
    timeline = Timeline(reader, near)
    places = {reading.place for reading in timeline.readings if reading.run in runs}

    def keeps(reading: Reading) -> bool:
        """What a link joins to a match comes along, though it goes by another name."""
        return reading.run in runs or reading.place not in places

    found = timeline.benchmarks(keeps)
    matching = [b for b in found if any(r.run in runs for own in b.at.values() for r in own)]
    return matching, None


def _of_project(benchmarks: list[Benchmark], project: str) -> list[Benchmark]:
    if own := [b for b in benchmarks if b.newest.owner in (project, project.casefold())]:
        return own
    owners = sorted(filter(None, {benchmark.newest.owner for benchmark in benchmarks}))
    hint = suggestion(project, owners) or f"; the projects are: {', '.join(owners[:10]) or 'none'}"
    raise NotFoundError(f'no benchmark here is of the project "{project}"{hint}')


def _titled(
    snapshot: Snapshot, benchmarks: list[Benchmark], query: str, objection: Exception | None
) -> list[Benchmark]:
    """A whole title means that benchmark. Serving runs, which search lacks, go by its words."""
    text = folded(query.strip('"').replace('""', '"'))
    names = dict(zip(benchmarks, map(folded, titles(snapshot, benchmarks)), strict=True))
    if exact := [benchmark for benchmark, name in names.items() if name == text]:
        return exact
    if objection is None:
        return benchmarks
    pieces = [piece.strip() for piece in text.split("·")]
    found = [
        benchmark
        for benchmark, name in names.items()
        if set(pieces) <= {piece.strip() for piece in name.split("·")}
        or (benchmark.newest.group is None and all(word in name for word in text.split()))
    ]
    if not (found := found or _named(snapshot, benchmarks, query.strip('"').replace('""', '"'))):
        raise objection
    return found


def _named(snapshot: Snapshot, benchmarks: list[Benchmark], ref: str) -> list[Benchmark]:
    """By a run's digest or title, as `check` prints them, or by a comparison key."""
    try:
        digests = {target.digest for target in refs.resolve_all(snapshot, ref)}
    except AmbiguousError as error:
        digests = set(error.candidates)
    except NotFoundError:
        return []
    return [
        benchmark
        for benchmark in benchmarks
        if any(
            not digests.isdisjoint((r.run, r.key)) for runs in benchmark.at.values() for r in runs
        )
    ]


def mixed_kernels(snapshot: Snapshot, benchmarks: Iterable[Benchmark]) -> list[str]:
    """A caveat, if one revision of a series has implementations of several names."""
    rivals = (
        {r.implementation for r in runs} for b in benchmarks for runs in b.at.values() if runs[1:]
    )
    for digests in rivals:
        names = sorted({snapshot.label(digest).get("name", "") for digest in digests} - {""})
        if names[1:]:
            return [
                f"Kernels that share a project and an entry point, as {names[0]} and {names[1]} "
                "do, count as one benchmark here. `kistore rank` tells them apart."
            ]
    return []


def caveats_of(benchmarks: Sequence[Benchmark]) -> list[str]:
    """What was assumed of their direction."""
    assumed = (b.metric for b in benchmarks if b.is_direction_assumed)
    return sorted({caveat for metric in assumed for caveat in assumed_direction(metric)})
