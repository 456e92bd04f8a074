"""Kernel runs and serving runs in one shape: what was measured, at which revision, and how well."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple, Protocol

import orjson

from kistore.batches import batched
from kistore.cache.rows import GroupRow, RunRow, entries_from
from kistore.errors import NotFoundError, suggestion
from kistore.manifests.canonical import Json, dig
from kistore.manifests.instants import moment
from kistore.manifests.labels import COMMITTED, Entry, current_label
from kistore.manifests.naming import token
from kistore.query.series import owner_from, series_from
from kistore.query.serving.runs import rows_in_cohort
from kistore.query.snapshot import Snapshot
from kistore.query.timeline.revisions import Revision, revision_in
from kistore.ranking.measurement import INTERVAL_ENDS, Metric, metric_from_key
from kistore.ranking.serving import SPREADS

_RUNS_AT_ONCE = 20_000
# The notes of a run that place its revision.
BRANCH = "branch"
NOTES = (BRANCH, COMMITTED)


class Place(NamedTuple):
    """A benchmark, but for its metric. A serving run's cohort stands for its environment."""

    series: str
    workload: str
    protocol: str
    environment: str


class Reading(NamedTuple):
    """One value of one run. A run that failed has none, and may have no metric.

    `group` is None for a serving run, whose `implementation` is its configuration.
    `added` is when the store first heard of that implementation.
    """

    run: str
    implementation: str
    group: GroupRow | None
    place: Place
    owner: str | None
    revision: Revision
    observed: str
    moment: str
    added: str
    branch: str | None
    status: str
    metric: Metric | None
    value: Any
    low: float | None = None
    high: float | None = None
    is_further: bool = False
    committed: str | None = None

    @property
    def is_measured(self) -> bool:
        """A time of 0 is a fault of the measuring, and says nothing of the code."""
        if self.status != "passed" or self.metric is None:
            return False
        return bool(self.value > 0) or not self.metric.is_impossible(self.value)

    @property
    def key(self) -> str | None:
        return self.group.key if self.group else self.place.environment


class Added(NamedTuple):
    """What the store has gained since the commit that a check starts from."""

    runs: Collection[str] = frozenset()
    receipts: Collection[str] = frozenset()


NOTHING_ADDED = Added()


class Code(NamedTuple):
    """What an implementation gives each of its readings."""

    series: str
    owner: str | None
    revision: Revision | None
    added: str


def code_from(implementation: str, spec: Json | None, entries: Sequence[Entry]) -> Code:
    owner = owner_from(spec, current_label(entries))
    return Code(
        series_from(implementation, spec, owner),
        owner,
        revision_in(dig(spec, "projectRevision") or {}),
        min((entry.added for entry in entries), default=""),
    )


def note_in(entries: Sequence[Entry], note: str) -> str | None:
    """Where receipts disagree on it, as those of two stores may, the rule of labels decides."""
    having = [entry for entry in entries if note in entry.label.get("notes", ())]
    text: str | None = dig(current_label(having), "notes", note)
    return text


class KernelRun(Protocol):
    @property
    def digest(self) -> str: ...
    @property
    def implementation(self) -> str: ...
    @property
    def status(self) -> str: ...
    @property
    def value(self) -> float | None: ...
    @property
    def low(self) -> float | None: ...
    @property
    def high(self) -> float | None: ...
    @property
    def observed(self) -> str: ...
    @property
    def moment(self) -> str: ...


_metric_of = lru_cache(1024)(metric_from_key)


def reading_of(
    run: KernelRun, group: GroupRow, code: Code, branch: str | None, committed: str | None
) -> Reading:
    return Reading(
        run.digest,
        run.implementation,
        group,
        Place(code.series, group.workload, group.protocol, group.environment),
        code.owner,
        code.revision or Revision(run.observed, is_stated=False),
        run.observed,
        run.moment,
        code.added,
        branch,
        run.status,
        _metric_of(group.metric),
        run.value,
        run.low,
        run.high,
        committed=committed,
    )


class Reader:
    """`further` names the measurements to read besides each run's primary one.

    An earlier run keeps the labels that it had before `added`, or a relabel could take a baseline
    away.
    """

    def __init__(
        self, snapshot: Snapshot, added: Added = NOTHING_ADDED, further: Sequence[str] = ()
    ) -> None:
        self.snapshot, self.added = snapshot, added
        self._further = {token(name): name for name in further}
        self._seen: set[str] = set()
        self._found: set[str] = set()

    def refuse_unseen(self) -> None:
        """A measurement that no run had is a misspelling, and would pass unjudged."""
        for name in sorted(set(self._further.values()) - self._found):
            listed = f"; they have: {', '.join(sorted(self._seen)) or 'none'}"
            hint = suggestion(name, self._seen) or listed
            raise NotFoundError(f'--metric: these runs have no further measurement "{name}"{hint}')

    def of_groups(self, groups: Iterable[GroupRow]) -> Iterator[Reading]:
        """Many runs at a time: their labels lie all over the cache, which is read in order."""
        known = {group.id: group for group in groups}
        runs = (run for number in known for run in self.snapshot.tables.runs_in(number))
        for batch in batched(runs, _RUNS_AT_ONCE):
            yield from self._of_runs(known, batch)

    def of_group(self, group: GroupRow, rows: Sequence[RunRow] | None = None) -> Iterator[Reading]:
        runs = self.snapshot.tables.runs_in(group.id) if rows is None else rows
        return self._of_runs({group.id: group}, runs)

    def _of_runs(self, groups: Mapping[int, GroupRow], rows: Sequence[RunRow]) -> Iterator[Reading]:
        removed = self.snapshot.evidence.removed
        runs = [run for run in rows if run.digest not in removed]
        codes, digests = self._codes(runs), [run.digest for run in runs]
        branches, committed = (self._notes(digests, note) for note in NOTES)
        for run in runs:
            code = codes[run.implementation, run.digest in self.added.runs]
            noted = branches.get(run.digest), committed.get(run.digest)
            reading = reading_of(run, groups[run.grp], code, *noted)
            yield reading
            if self._further and run.status == "passed":
                yield from self._further_of(reading)

    def _notes(self, runs: list[str], note: str) -> dict[str, str | None]:
        tables, found, disputed = self.snapshot.tables, dict[str, str | None](), set()
        for run, text, receipt in tables.notes_of(runs, note):
            if self._counts(run, receipt) and found.setdefault(run, text) != text:
                disputed.add(run)
        for run, entries in entries_from(tables.entry_rows(disputed) if disputed else ()).items():
            found[run] = note_in([e for e in entries if self._counts(run, e.receipt)], note)
        return found

    def _counts(self, run: str, receipt: str) -> bool:
        return run in self.added.runs or receipt not in self.added.receipts

    def _codes(self, runs: Sequence[RunRow]) -> dict[tuple[str, bool], Code]:
        tables, found = self.snapshot.tables, {}
        digests = {run.implementation for run in runs}
        stored, entries = tables.stored(digests), entries_from(tables.entry_rows(digests))
        for digest, is_new in {(run.implementation, run.digest in self.added.runs) for run in runs}:
            own = [e for e in entries[digest] if is_new or e.receipt not in self.added.receipts]
            spec = orjson.loads(stored[digest].spec or "") if digest in stored else None
            found[digest, is_new] = code_from(digest, spec, own)
        return found

    def _further_of(self, primary: Reading) -> Iterator[Reading]:
        for found in dig(self.snapshot.spec(primary.run), "measurements") or ():
            metric = Metric(found["metric"], found["statistic"], found["unit"])
            is_other = not primary.metric or metric.name != primary.metric.name
            if is_other and _is_a_level(metric) and self._is_wanted(metric):
                yield primary._replace(
                    metric=metric, value=found["value"], low=None, high=None, is_further=True
                )

    def _is_wanted(self, metric: Metric) -> bool:
        self._seen.add(metric.name)
        names = {metric.name, f"{metric.name}_{metric.statistic}", *metric.name.split("_")}
        self._found.update(wanted := [self._further[name] for name in names & self._further.keys()])
        return bool(wanted)

    def of_cohort(self, key: str) -> Iterator[Reading]:
        """Every metric whose direction is known, and the further ones."""
        rows = rows_in_cohort(self.snapshot, key)
        branches = self._notes([row.digest for row in rows], BRANCH)
        for row in rows:
            if row.digest in self.snapshot.evidence.removed:
                continue
            spec, configuration = row.spec, row.spec["configurationDigest"]
            series, owner, revision = self._stack_of(configuration)
            reading = Reading(
                row.digest,
                configuration,
                None,
                Place(series, spec["workloadDigest"], "", key),
                owner,
                revision or Revision(spec["observedAt"], is_stated=False),
                spec["observedAt"],
                moment(spec["observedAt"]),
                min((entry.added for entry in self.snapshot.entries(configuration)), default=""),
                branches.get(row.digest),
                "passed" if spec["status"] == "valid" else spec["status"],
                None,
                None,
            )
            if reading.status != "passed":
                yield reading
                continue
            for metric, value in row.values.items():
                if _is_a_level(metric) and (
                    self._is_wanted(metric) or not metric.is_direction_assumed
                ):
                    yield reading._replace(metric=metric, value=value)

    def _stack_of(self, configuration: str) -> tuple[str, str | None, Revision | None]:
        """A serving series is one configuration of one project, across that project's revisions."""
        settings: Json = dict(self.snapshot.spec(configuration) or {})
        if not (stack := self.snapshot.spec(settings.pop("stackDigest", ""))):
            return configuration, None, None
        owner = stack["project"]["name"].casefold()
        series = series_from(configuration, {"callable": settings}, owner)
        return series, owner, revision_in(stack["revision"])


def _is_a_level(metric: Metric) -> bool:
    return metric.statistic not in (*SPREADS, *INTERVAL_ENDS)
