"""The regression gate's questions to git: what was added, and what descends from what."""

import math
from functools import cache
from pathlib import Path

from kistore.actions.open_store import OpenStore
from kistore.errors import AmbiguousError, NotFoundError, StoreError, UsageError
from kistore.git.objects import Objects
from kistore.git.plumbing import plumbing
from kistore.git.repository import Repository
from kistore.git.store_commit import commit_named, store_at
from kistore.manifests import kinds, layout
from kistore.query.baselines import Added, Baselines, Pinned, revision_of, same_revision
from kistore.query.refs import resolve_object
from kistore.query.regressions import check_result
from kistore.query.snapshot import Snapshot
from kistore.results.regressions import CheckResult

_DEEPEN = "fetch the whole history (`git fetch --unshallow`, or fetch-depth: 0)"


def check(
    store: OpenStore,
    since: str,
    *,
    base: str | None,
    against: str | None,
    checkout: Path | None,
    threshold: float | str,
    require_baseline: bool,
    at: str | None,
) -> CheckResult:
    fraction = _fraction(threshold)
    if base is not None and against is not None:
        raise UsageError("--base and --against each choose the baseline: give one of them")
    objects = store.objects
    now, start = store_at(objects, at), commit_named(objects, since)
    code = store.repo if checkout is None else _code_in(checkout)
    precedes = None if base is None else Ancestry(code, base).precedes
    added = _added(objects, start, now.records)

    def answer(snapshot: Snapshot) -> CheckResult:
        pinned = None
        if against is not None:
            pinned = _pinned(snapshot, against, code, objects, now.records)
        baselines = Baselines(snapshot, added, precedes, pinned)
        return check_result(baselines, start, fraction, require_baseline)

    return store.ask_at(now, answer, is_head=at is None)


def _fraction(threshold: float | str) -> float:
    try:
        percent = float(str(threshold).strip().removesuffix("%"))
    except ValueError:
        percent = math.nan
    if not 0 <= percent < math.inf:
        raise UsageError(f'--threshold takes a percentage such as 5 or 5%, not "{threshold}"')
    return percent / 100


def _code_in(checkout: Path) -> Repository:
    try:
        return Repository(checkout.absolute())
    except StoreError:
        raise NotFoundError(f"--checkout {checkout} is not a git repository") from None


def _added(objects: Objects, since: str, records: str) -> Added:
    changes = objects.changes(objects.records_at(since), records)
    places = [layout.place_of(change.path) for change in changes if change.old is None]
    runs, receipts = (
        {place.digest for place in places if place and place.kind == kind}
        for kind in (kinds.RUN, kinds.RECEIPT)
    )
    return Added(runs, receipts)


class Ancestry:
    """Which source commits lie behind the point where a commit left `base`."""

    def __init__(self, code: Repository, base: str) -> None:
        self._graph = graph = plumbing(code)
        self._shallow = code.shallow_commits()
        if (commit := graph.resolve(base)) is None:
            advice = _DEEPEN if self._shallow else "name the code's repository with --checkout"
            raise NotFoundError(f'--base "{base}" names no commit in {code.directory}: {advice}')
        self._base = commit
        self._commit, self._fork = cache(graph.resolve), cache(self._merge_base)
        self._behind = cache(lambda fork: set(graph.history(fork)))
        self._follows = cache(graph.is_ancestor)

    def _merge_base(self, candidate: str | None) -> str:
        tip = (self._commit(candidate) if candidate else None) or self._commit("HEAD")
        if tip and (fork := self._graph.merge_base(self._base, tip)):
            return fork
        advice = f"; this clone is shallow, so {_DEEPEN}" if self._shallow else ""
        raise StoreError(f"--base and {tip} have no common ancestor{advice}")

    def precedes(self, older: str | None, candidate: str | None) -> bool:
        fork = self._fork(candidate)
        behind = self._behind(fork)
        if older is None:
            return candidate is None
        commit = older if older in behind else self._commit(older)
        if commit in behind:
            return True
        if not self._shallow.isdisjoint(behind) and not (commit and self._follows(fork, commit)):
            raise StoreError(
                f"this shallow clone cannot tell whether {older[:12]} is behind --base: {_DEEPEN}"
            )
        return False


def _pinned(
    snapshot: Snapshot, against: str, code: Repository, objects: Objects, records: str
) -> Pinned:
    """A run or an implementation, else a source revision, else a commit of the store."""
    named, wanted = None, None
    try:
        target = resolve_object(snapshot, against, kinds.RUN, kinds.IMPLEMENTATION).digest
    except AmbiguousError:
        raise
    except NotFoundError:
        known = {revision_of(snapshot, d) for d in snapshot.tables.digests_of(kinds.IMPLEMENTATION)}
        spellings = (against, against.lower(), code.resolve(against))
        wanted = next((s for s in spellings if any(same_revision(s, k) for k in known)), None)
    else:
        named = snapshot.tables.run(target)
        wanted = revision_of(snapshot, named.implementation if named else target)
        if wanted is None:
            return Pinned(lambda run: target in (run.digest, run.implementation), named)
    if wanted:
        return Pinned(
            lambda run: same_revision(revision_of(snapshot, run.implementation), wanted), named
        )
    if commit := objects.repo.resolve(against):
        later = _added(objects, commit, records).runs
        return Pinned(lambda run: run.digest not in later)
    raise NotFoundError(
        f'--against "{against}" names no run, measured source revision or commit of the store'
    )
