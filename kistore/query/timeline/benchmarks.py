"""Readings gathered into benchmarks, each with its runs at each revision."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import cache, cached_property
from statistics import median
from typing import NamedTuple

from kistore.cache.rows import GroupRow
from kistore.git.checkouts import Checkouts
from kistore.manifests import kinds
from kistore.manifests.canonical import dig, short
from kistore.manifests.naming import default_title
from kistore.manifests.units import TIME, Direction, unit_of
from kistore.query.serving.runs import serving_row
from kistore.query.snapshot import Snapshot
from kistore.query.timeline.links import Links, links_in
from kistore.query.timeline.readings import Reader, Reading
from kistore.query.timeline.revisions import Revision, Revisions, in_full
from kistore.query.titles import group_title
from kistore.ranking.measurement import Metric
from kistore.ranking.regression import Measurement


class Benchmark:
    """A series in a group, and in those that links or another size of its unit join to it."""

    def __init__(self, readings: Sequence[Reading], revisions: Revisions) -> None:
        """`readings` are oldest first, and the last with a metric gives the unit."""
        self.revisions = revisions
        self.newest = next((r for r in reversed(readings) if r.metric), readings[-1])
        self.metric = self.newest.metric
        metrics = {reading.metric for reading in readings if reading.metric}
        # One job that forgets --direction must not turn the gate round.
        stated = [metric for metric in metrics if not metric.is_direction_assumed]
        self.is_direction_assumed = bool(metrics) and not stated
        self.direction: Direction = stated[0].direction if stated else "lower"
        found = defaultdict(list)
        for reading in readings:
            found[reading.revision].append(reading)
        self.at = {
            revision: list(map(self.in_its_unit, _without_doubles(found[revision])))
            for revision in sorted(found, key=revisions.position.__getitem__)
        }

    def in_its_unit(self, reading: Reading) -> Reading:
        """A harness may print GB/s one day, and MB/s the next."""
        if not (reading.metric and self.metric) or reading.metric == self.metric:
            return reading
        factor = reading.metric.factor_to(self.metric) or 1
        value, low, high = (v and v * factor for v in (reading.value, reading.low, reading.high))
        return reading._replace(metric=self.metric, value=value, low=low, high=high)

    @cached_property
    def measured(self) -> dict[Revision, list[Reading]]:
        usable = ((at, [r for r in runs if r.is_measured]) for at, runs in self.at.items())
        return {revision: runs for revision, runs in usable if runs}

    @cached_property
    def _clean(self) -> list[Revision]:
        return [revision for revision in self.measured if revision.edits is None]

    def before(self, revision: Revision) -> Iterator[Revision]:
        """Newest first. Edits were experiments, so they serve only where no commit does."""
        has_commit = next(self.revisions.before(revision, self._clean), None)
        return self.revisions.before(revision, self._clean if has_commit else self._measured_at)

    @cached_property
    def _measured_at(self) -> list[Revision]:
        return list(self.measured)

    @property
    def unit(self) -> str | None:
        return self.metric.unit if self.metric else None

    @property
    def suite(self) -> Hashable:
        """Equal for those that a busy machine slows together."""
        newest, dimension = self.newest, unit_of(self.unit or "").dimension
        if newest.group is None or newest.is_further:
            return self
        kind = TIME if dimension.endswith(TIME) else dimension
        return newest.owner, newest.place.environment, kind


class Point(NamedTuple):
    """One benchmark at one revision. `runs` are oldest first."""

    benchmark: Benchmark
    revision: Revision
    runs: list[Reading]


def _without_doubles(runs: list[Reading]) -> list[Reading]:
    """A revision that was measured on both sides of a link, or added again with a direction."""
    if len(runs) == 1:
        return runs
    here = [run for run in runs if run.place == runs[-1].place]
    last = {(run.moment, run.value): run.metric for run in here}
    return [run for run in here if run.metric == last[run.moment, run.value] or not run.metric]


def measurements(runs: Iterable[Reading]) -> list[Measurement]:
    return [Measurement(run.value, run.low, run.high) for run in runs]


def middle(runs: Sequence[Reading]) -> float:
    return float(median([run.value for run in runs]) if runs[1:] else runs[0].value)


class Projects:
    """Readings by project, each with its revisions in order. No project bears on another."""

    def __init__(
        self,
        readings: Iterable[Reading],
        links: Links,
        checkouts: Checkouts | None = None,
        new_runs: Collection[str] = (),
    ) -> None:
        """`readings` are spelled alike."""
        self.links = links
        self.readings = sorted(
            readings, key=lambda r: (r.moment, r.run in new_runs, r.added, r.run)
        )
        owned = defaultdict(list)
        for reading in self.readings:
            owned[reading.owner].append(reading)
        self.projects = {owner: Revisions(own, checkouts) for owner, own in owned.items()}

    def benchmarks(self, keeps: Callable[[Reading], bool] | None = None) -> list[Benchmark]:
        places, identity = defaultdict(list), cache(self.links.benchmark)
        for reading in filter(keeps, self.readings):
            places[reading.owner, identity(reading.place)].append(reading)
        return [
            Benchmark(alike, self.projects[owner])
            for (owner, _), readings in places.items()
            for alike in _by_metric(readings)
        ]


class Timeline(Projects):
    """The benchmarks of some of a store's groups and serving cohorts."""

    def __init__(
        self, reader: Reader, groups: Iterable[GroupRow], cohorts: Iterable[str] = ()
    ) -> None:
        self.snapshot = snapshot = reader.snapshot
        links = links_in(snapshot)
        linked = (group for end in links.crossing() for group in snapshot.tables.groups_of(*end))
        readings = list(reader.of_groups([*groups, *linked]))
        readings += [reading for key in cohorts for reading in reader.of_cohort(key)]
        super().__init__(spelled_alike(readings), links, snapshot.checkouts, reader.added.runs)


def spelled_alike(readings: list[Reading]) -> list[Reading]:
    return respelled(readings, in_full({reading.revision.name for reading in readings}))


def respelled(readings: list[Reading], longer: Mapping[str, str]) -> list[Reading]:
    return [
        r._replace(revision=r.revision._replace(name=longer[r.revision.name]))
        if r.revision.name in longer
        else r
        for r in readings
    ]


def _by_metric(readings: list[Reading]) -> list[list[Reading]]:
    """A run that failed speaks for the newest primary metric, whichever it has itself."""
    passed = sorted(
        (r for r in reversed(readings) if r.status == "passed"), key=lambda r: r.is_further
    )
    heads: dict[Metric | None, Metric | None] = {}
    for metric in dict.fromkeys(reading.metric for reading in passed):
        alike = (head for head in heads.values() if metric and head and metric.factor_to(head))
        heads[metric] = next(alike, metric)
    first, found = next(iter(heads), None), defaultdict(list)
    for reading in readings:
        if reading.status == "passed":
            found[heads[reading.metric]].append(reading)
        else:
            found[first].append(reading._replace(metric=None, value=None))
    return list(found.values())


def titles(
    snapshot: Snapshot, benchmarks: Sequence[Benchmark], *, with_series: bool = True
) -> list[str]:
    """Each one's name, with whatever else it takes to tell them apart."""
    newest = [benchmark.newest for benchmark in benchmarks]
    names = [_title(snapshot, reading, with_series) for reading in newest]
    details: tuple[Callable[[Reading], str | None], ...] = (
        lambda r: r.owner if with_series else None,
        lambda r: hardware_of(snapshot, r),
        metric_title,
        lambda r: r.key and short(r.key),
    )
    for detail in details:
        uses = Counter(names)
        told = [
            detail(r) if uses[name] > 1 else None for name, r in zip(names, newest, strict=True)
        ]
        variants = Counter(zip(names, told, strict=True))
        names = [
            f"{name} · {text}" if text and variants[name, text] < uses[name] else name
            for name, text in zip(names, told, strict=True)
        ]
    return names


def _title(snapshot: Snapshot, reading: Reading, with_series: bool) -> str:
    if reading.group is None:
        row = serving_row(snapshot, reading.run)
        model = snapshot.title(row.spec["modelDigest"], kinds.MODEL)
        parts = [row.title if with_series else None, model, metric_title(reading)]
    else:
        series = series_title(snapshot, reading) if with_series else None
        further = metric_title(reading) if reading.is_further else None
        parts = [series, group_title(snapshot, reading.group), further]
    return " · ".join(filter(None, parts))


def series_title(snapshot: Snapshot, reading: Reading) -> str | None:
    """Without its revision. None if the code has no name but its project's."""
    digest = reading.implementation
    spec, label = snapshot.spec(digest), snapshot.label(digest)
    title = label.get("title", "").rpartition(" @ ")[0] or label.get("title")
    name = title or label.get("name") or default_title(kinds.IMPLEMENTATION, digest, spec)
    return None if name.casefold() in (reading.owner, "default") else name


def metric_title(reading: Reading) -> str | None:
    metric = reading.metric
    return metric and f"{metric.name} {metric.statistic}".removesuffix(" reported")


def hardware_of(snapshot: Snapshot, reading: Reading) -> str:
    if reading.group:
        return snapshot.title(reading.group.environment, kinds.ENVIRONMENT)
    return str(dig(snapshot.spec(reading.run), "topology", "acceleratorModel"))
