"""The regression gate's questions to git: what was added, and what a baseline's name means."""

from collections.abc import Sequence

from kistore.actions.open_store import OpenStore
from kistore.arguments import percentage
from kistore.errors import AmbiguousError, NotFoundError, UsageError
from kistore.git.objects import Objects
from kistore.git.store_commit import commit_named, store_at
from kistore.manifests import kinds, layout
from kistore.manifests.canonical import dig
from kistore.query.refs import resolve_all
from kistore.query.snapshot import Snapshot
from kistore.query.timeline.baselines import Base, Pinned
from kistore.query.timeline.check import Gate, check_result
from kistore.query.timeline.naming import revisions_named
from kistore.query.timeline.readings import Added
from kistore.query.timeline.revisions import Revision, revision_in
from kistore.results.regressions import CheckResult


def check(
    store: OpenStore,
    since: str,
    *,
    base: str | None,
    against: str | None,
    threshold: float | str,
    metrics: Sequence[str],
    require_baseline: bool,
    fail_on_inconclusive: bool,
    at: str | None,
) -> CheckResult:
    fraction = percentage("--threshold", threshold)
    if base is not None and against is not None:
        raise UsageError("--base and --against each choose the baseline: give one of them")
    objects = store.objects
    now, start = store_at(objects, at), commit_named(objects, since)
    gate = Gate(
        start,
        added_between(objects, objects.records_at(start), now.records),
        fraction,
        metrics=metrics,
        require_baseline=require_baseline,
        fail_on_inconclusive=fail_on_inconclusive,
    )
    if base is not None:
        gate = gate._replace(earlier=Base(store.checkouts, base).earlier)

    def answer(snapshot: Snapshot) -> CheckResult:
        pinned = None if against is None else _pinned(snapshot, against, objects, now.records)
        return check_result(snapshot, gate._replace(pinned=pinned))

    result = store.ask_at(now, answer, is_head=at is None)
    store.checkouts.remember()
    return result


def added_between(objects: Objects, old_records: str, records: str) -> Added:
    changes = objects.changes(old_records, records)
    places = [layout.place_of(change.path) for change in changes if change.old is None]
    runs, receipts = (
        {place.digest for place in places if place and place.kind in wanted}
        for wanted in ((kinds.RUN, kinds.SERVING_RUN), (kinds.RECEIPT,))
    )
    return Added(runs, receipts)


def _pinned(snapshot: Snapshot, against: str, objects: Objects, records: str) -> Pinned:
    """A run or an implementation, else a source revision, else a commit of the store."""

    def revision_of(digest: str) -> Revision | None:
        spec = snapshot.spec(digest)
        return revision_in(dig(spec, "projectRevision") or dig(spec, "revision") or {})

    def holding(revisions: set[Revision], run: str | None = None) -> Pinned:
        return Pinned(lambda reading: any(map(reading.revision.is_spelled, revisions)), run)

    wanted = (kinds.RUN, kinds.IMPLEMENTATION, kinds.SERVING_RUN)
    try:
        targets = {t.digest for t in resolve_all(snapshot, against, wanted) if t.kind in wanted}
    except AmbiguousError:
        raise
    except NotFoundError:
        targets = set()
    if targets:
        named = snapshot.tables.run(min(targets))
        revisions = {revision_of(named.implementation if named else d) for d in targets}
        if len(revisions) > 1:
            raise NotFoundError(f'--against "{against}" has several revisions: name one of them')
        if revision := revisions.pop():
            return holding({revision}, named and named.digest)
        return Pinned(lambda r: not targets.isdisjoint((r.run, r.implementation)), min(targets))
    sources = (*map(snapshot.tables.digests_of, (kinds.IMPLEMENTATION, kinds.STACK)),)
    known = {revision for digests in sources for d in digests if (revision := revision_of(d))}
    if found := revisions_named(against, known, snapshot.checkouts):
        return holding(set(found))
    if commit := objects.repo.resolve(against):
        later = added_between(objects, objects.records_at(commit), records).runs
        return Pinned(lambda reading: reading.run not in later)
    raise NotFoundError(
        f'--against "{against}" names no run, measured source revision or commit of the store'
    )
