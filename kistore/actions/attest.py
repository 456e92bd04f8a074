"""Attesting, retracting and withdrawing."""

from collections.abc import Sequence
from typing import NamedTuple

from kistore.actions.check import added_between
from kistore.actions.open_store import OpenStore
from kistore.actions.signed import Signed, commit_signed, signed, warn_if_void
from kistore.errors import InputError, NotFoundError, UsageError, suggestion
from kistore.git.store_commit import commit_named
from kistore.manifests import kinds
from kistore.manifests.canonical import present, short
from kistore.manifests.models.signed import TYPES
from kistore.query import refs
from kistore.query.snapshot import Snapshot
from kistore.ranking.measurement import metric_from_key
from kistore.results.writes import Written
from kistore.text.words import counted
from kistore.trust.rulings import REMOVALS, WITHDRAWN

_RUNS = (kinds.RUN, kinds.SERVING_RUN)


class AttestationRequest(NamedTuple):
    """References are as the user gave them. `observed` is in the run's own unit."""

    type: str
    subject: str
    note: str | None = None
    evidence_url: str | None = None
    observed: float | None = None
    rerun: str | None = None
    replacement: str | None = None


def attest(store: OpenStore, request: AttestationRequest, key: str) -> Written:
    if request.type not in TYPES:
        hint = suggestion(request.type, TYPES) or f": choose from {', '.join(TYPES)}"
        raise UsageError(f'unknown type "{request.type}"{hint}')

    def make(snapshot: Snapshot) -> tuple[list[Signed], str]:
        subject = _subject(snapshot, request)
        others = {
            field: refs.resolve_object(snapshot, ref, *_RUNS).digest
            for field, ref in present(rerun=request.rerun, replacement=request.replacement).items()
        }
        if others.get("replacement") == subject:
            raise InputError("a run cannot replace itself")
        spec = present(
            type=request.type,
            subject=subject,
            note=request.note,
            evidenceUrl=request.evidence_url,
            observed=_observed(snapshot, subject, request.observed),
            **others,
        )
        return signed(kinds.ATTESTATION, [spec], key), f"Attest {short(subject)}: {request.type}"

    return warn_if_void(store, commit_signed(store, key, make), "attestation")


def retract(
    store: OpenStore,
    named: Sequence[str],
    commit: str | None,
    reason: str,
    replacement: str | None,
    key: str,
) -> Written:
    """The runs that are `named`, and those that `commit` added, in one commit."""
    if len(named) == 1 and commit is None:
        kind = "retracted" if replacement is None else "superseded"
        return attest(
            store, AttestationRequest(kind, named[0], reason, replacement=replacement), key
        )
    added = set() if commit is None else _added_by(store, commit)

    def make(snapshot: Snapshot) -> tuple[list[Signed], str]:
        runs = {refs.resolve_object(snapshot, ref, *_RUNS).digest for ref in named}
        runs |= added - snapshot.evidence.rulings.retracted
        if not runs:
            raise InputError(f"the runs that {commit} added are retracted already")
        specs = [{"type": "retracted", "subject": run, "note": reason} for run in sorted(runs)]
        return signed(kinds.ATTESTATION, specs, key), f"Retract {counted(len(runs), 'run')}"

    return warn_if_void(store, commit_signed(store, key, make), "retraction")


def _added_by(store: OpenStore, revision: str) -> set[str]:
    objects = store.objects
    commit = commit_named(objects, revision)
    if store.repo.resolve(f"{commit}^2") or commit in store.repo.shallow_commits():
        raise InputError(
            f"{revision} is a merge, or this clone lacks its parent: name the add itself"
        )
    parent = objects.records_at(store.repo.resolve(f"{commit}^"))
    if not (runs := set(added_between(objects, parent, objects.records_at(commit)).runs)):
        raise NotFoundError(f"the commit {revision} added no run to the store")
    return runs


def _subject(snapshot: Snapshot, request: AttestationRequest) -> str:
    wanted = _RUNS if request.type in REMOVALS else ()
    target = refs.resolve_object(snapshot, request.subject, *wanted)
    if request.type != WITHDRAWN or target.kind in (kinds.ATTESTATION, kinds.LINK):
        return target.digest
    # Naming the run will do where that can mean only one thing.
    standing = [
        s
        for s in snapshot.evidence.attestations(target.digest)
        if not snapshot.evidence.rulings.is_withdrawn(s)
    ]
    in_force = [s for s in snapshot.evidence.rulings.removals if s.spec["subject"] == target.digest]
    if not in_force and target.digest in snapshot.evidence.rulings.imports_in_force:
        return target.digest
    found = [refs.Target(kinds.ATTESTATION, s.digest) for s in in_force or standing]
    if not found:
        raise NotFoundError(f'"{request.subject}" has no attestation to withdraw')
    if len(found) > 1:
        raise refs.ambiguous(snapshot, request.subject, found)
    return found[0].digest


def _observed(snapshot: Snapshot, subject: str, value: float | None) -> dict[str, object] | None:
    if value is None:
        return None
    run = snapshot.tables.run(subject)
    if not (metric := run and metric_from_key(snapshot.tables.group(run.grp).metric)):
        raise UsageError(
            "an observed value is in the unit of a run's measurement, and this has none"
        )
    return {"value": value, "unit": metric.unit}
