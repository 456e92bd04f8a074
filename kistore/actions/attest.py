"""Attesting, retracting and withdrawing."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from kistore.actions.check import added_between
from kistore.actions.open_store import OpenStore
from kistore.actions.signed import Signed, commit_signed, signed, warn_if_void
from kistore.errors import InputError, NotFoundError, UsageError, suggestion
from kistore.git.store_commit import commit_named
from kistore.manifests import kinds
from kistore.manifests.canonical import Json, present, short
from kistore.manifests.models.signed import TYPES
from kistore.query import refs
from kistore.query.snapshot import Snapshot
from kistore.ranking.measurement import metric_from_key
from kistore.results.writes import Written
from kistore.text.words import counted
from kistore.trust.rulings import ACCEPTED, REMOVALS, WITHDRAWN

_RUNS = (kinds.RUN, kinds.SERVING_RUN)


class AttestationRequest(NamedTuple):
    """Of `subjects`, as the user gave them, and of the runs that `commit` added.

    `observed` is in the run's own unit.
    """

    type: str
    subjects: Sequence[str]
    commit: str | None
    note: str | None = None
    evidence_url: str | None = None
    observed: float | None = None
    rerun: str | None = None
    replacement: str | None = None


def attest(store: OpenStore, request: AttestationRequest, signer: Callable[[], str]) -> Written:
    if request.type not in TYPES:
        hint = suggestion(request.type, TYPES) or f": choose from {', '.join(TYPES)}"
        raise UsageError(f'unknown type "{request.type}"{hint}')
    if not request.subjects and request.commit is None:
        raise UsageError("name the records, or the runs of an add with --commit")
    of_one = present(
        rerun=request.rerun, replacement=request.replacement, observed=request.observed
    )
    if of_one and (request.subjects[1:] or request.commit is not None):
        raise UsageError(f"--{min(of_one)} is of one run: name just that")
    added = set() if request.commit is None else _added_by(store, request.commit)
    # Before any key is asked for, or made.
    store.ask(lambda snapshot: _specs(snapshot, request, added))
    key = signer()

    def make(snapshot: Snapshot) -> tuple[list[Signed], str]:
        specs = _specs(snapshot, request, added)
        about = counted(len(specs), "record") if specs[1:] else short(specs[0]["subject"])
        return signed(kinds.ATTESTATION, specs, key), f"Attest {about}: {request.type}"

    return warn_if_void(store, commit_signed(store, key, make), "attestation")


def _specs(snapshot: Snapshot, request: AttestationRequest, added: set[str]) -> list[Json]:
    retracted = snapshot.evidence.rulings.retracted
    runs = added & retracted if request.type == WITHDRAWN else added - retracted
    named = (*request.subjects, *sorted(runs))
    if not (
        subjects := list(dict.fromkeys(_subject(snapshot, request.type, ref) for ref in named))
    ):
        state = "not retracted" if request.type == WITHDRAWN else "retracted already"
        raise InputError(f"the runs that {request.commit} added are {state}")
    rerun = (
        request.rerun and refs.resolve_object(snapshot, request.rerun, *_RUNS, kinds.CLAIM).digest
    )
    replacement = (
        request.replacement and refs.resolve_object(snapshot, request.replacement, *_RUNS).digest
    )
    if replacement in subjects:
        raise InputError("a run cannot replace itself")
    return [
        present(
            type=request.type,
            subject=subject,
            note=request.note,
            evidenceUrl=request.evidence_url,
            observed=_observed(snapshot, subject, request.observed),
            rerun=rerun,
            replacement=replacement,
        )
        for subject in subjects
    ]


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


def _subject(snapshot: Snapshot, type: str, ref: str) -> str:
    wanted = _RUNS if type in (*REMOVALS, ACCEPTED) else ()
    target = refs.resolve_object(snapshot, ref, *wanted)
    if type != WITHDRAWN or target.kind in (kinds.ATTESTATION, kinds.LINK):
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
        raise NotFoundError(f'"{ref}" has no attestation to withdraw')
    if len(found) > 1:
        raise refs.ambiguous(snapshot, ref, found)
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
