"""Attesting, retracting and withdrawing."""

from typing import NamedTuple

from kistore.actions.access import Access
from kistore.actions.signed import Signed, commit_signed, signed
from kistore.errors import InputError, NotFoundError, UsageError, suggestion
from kistore.manifests import kinds
from kistore.manifests.canonical import present, short
from kistore.manifests.models.signed import TYPES
from kistore.query import refs
from kistore.query.judge import Judge
from kistore.query.runs import group_row, run_row
from kistore.query.testimony import attestation_view
from kistore.ranking.measurement import metric_from_key
from kistore.trust.rulings import REMOVALS, WITHDRAWN
from kistore.views.writes import Written

_RUNS = (kinds.RUN, kinds.SERVING_RUN)


class Testimony(NamedTuple):
    """References are as the user gave them. `observed` is in the run's own unit."""

    type: str
    subject: str
    note: str | None = None
    evidence_url: str | None = None
    observed: float | None = None
    rerun: str | None = None
    replacement: str | None = None


def attest(access: Access, testimony: Testimony, key: str) -> Written:
    if testimony.type not in TYPES:
        hint = suggestion(testimony.type, TYPES) or f": choose from {', '.join(TYPES)}"
        raise UsageError(f'unknown type "{testimony.type}"{hint}')

    def make(judge: Judge) -> tuple[Signed, str]:
        subject = _subject(judge, testimony)
        others = {
            field: refs.resolve_object(judge.snapshot, ref, *_RUNS).digest
            for field, ref in present(
                rerun=testimony.rerun, replacement=testimony.replacement
            ).items()
        }
        if others.get("replacement") == subject:
            raise InputError("a run cannot replace itself")
        spec = present(
            type=testimony.type,
            subject=subject,
            note=testimony.note,
            evidenceUrl=testimony.evidence_url,
            observed=_observed(judge, subject, testimony.observed),
            **others,
        )
        return signed(kinds.ATTESTATION, spec, key), f"Attest {short(subject)}: {testimony.type}"

    written = commit_signed(access, key, make)

    def objection(judge: Judge) -> str | None:
        (statement,) = judge.statements("digest = ?", written.digest)
        return attestation_view(judge, statement).objection

    if reason := access.ask(objection):
        access.warn(f"the attestation is recorded and shown, but changes nothing: {reason}")
    return written


def _subject(judge: Judge, testimony: Testimony) -> str:
    wanted = _RUNS if testimony.type in REMOVALS else ()
    target = refs.resolve_object(judge.snapshot, testimony.subject, *wanted)
    if testimony.type != WITHDRAWN or target.kind == kinds.ATTESTATION:
        return target.digest
    # Naming the run will do where that can mean only one thing.
    standing = [s for s in judge.attestations(target.digest) if not judge.rulings.is_withdrawn(s)]
    in_force = [s for s in judge.rulings.removals if s.spec["subject"] == target.digest]
    if not in_force and target.digest in judge.rulings.imports_in_force:
        return target.digest
    found = [refs.Target(kinds.ATTESTATION, s.digest) for s in in_force or standing]
    if not found:
        raise NotFoundError(f'"{testimony.subject}" has no attestation to withdraw')
    if len(found) > 1:
        raise refs.ambiguous(judge.snapshot, testimony.subject, found)
    return found[0].digest


def _observed(judge: Judge, subject: str, value: float | None) -> dict[str, object] | None:
    if value is None:
        return None
    run = run_row(judge.snapshot, subject)
    if not (metric := run and metric_from_key(group_row(judge.snapshot, run.grp).metric)):
        raise UsageError(
            "an observed value is in the unit of a run's measurement, and this has none"
        )
    return {"value": value, "unit": metric.unit}
