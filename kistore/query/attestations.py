"""The snapshot's findings in words: who attested, what it did, and why a level is what it is."""

from kistore.cache.rows import GroupRow, RunRow
from kistore.manifests.canonical import short
from kistore.query.snapshot import Snapshot
from kistore.results.trust import Attestation, Identity, TrustView
from kistore.trust import evidence
from kistore.trust.rulings import MAINTAINERS_WORD, REMOVALS, WITHDRAWN
from kistore.trust.statements import Statement, fingerprint


def explanation(snapshot: Snapshot, group: GroupRow, run: RunRow) -> tuple[str, str | None]:
    """Why the evidence level is what it is, and what the next one would take."""
    level = snapshot.evidence.level(group, run)
    names = ", ".join(sorted({name for name, _ in snapshot.evidence.confirmations(run)}))
    within = f"within {snapshot.evidence.rulings.tolerance * 100:g}%"
    if level == evidence.REPLICATED:
        return f"rerun separately by {names}, each {within}", None
    if level == evidence.VERIFIED:
        return f"rerun by {names}, {within}", "replicated takes two verifiers with a rerun each"
    if level == evidence.REPORTED:
        return (
            "no verifier has rerun it",
            f"reproducible takes {', '.join(snapshot.evidence.gaps(group, run))}",
        )
    needed = (
        f"agrees {within}"
        if snapshot.evidence.trust.base
        else "agrees, and a policy (`kistore trust init`)"
    )
    reason = "its parts, source and raw data are named, but no verifier has rerun it"
    return reason, f"verified takes a verifier's rerun that {needed}"


def signer_name(snapshot: Snapshot, key: str) -> str:
    identity, _ = snapshot.evidence.rulings.signer(key)
    return identity["name"] if identity else fingerprint(key)


def notices(snapshot: Snapshot, digest: str) -> list[str]:
    """That a record no longer stands, or that its source says so."""
    rulings, found = snapshot.evidence.rulings, []
    for statement in rulings.removals:
        spec = statement.spec
        if spec["subject"] == digest and _has_effect(snapshot, statement):
            replacement = f"; see {spec['replacement']}" if "replacement" in spec else ""
            who, why = signer_name(snapshot, statement.key), spec.get("note", "no reason given")
            found.append(f"{spec['type'].title()} by {who}: {why}{replacement}")
    label = rulings.imported.get(digest, {})
    force = "" if digest in rulings.imports_in_force else " (unsigned, and of no effect here)"
    if "retraction" in label:
        why = label["retraction"].get("reason", "no reason given")
        found.append(f"Retracted by its source{force}: {why}")
    if "supersededBy" in label:
        found.append(f"Superseded at its source{force}; see {label['supersededBy']}")
    return found


def attestations_of(snapshot: Snapshot, subject: str) -> list[Attestation]:
    return [
        attestation_view(snapshot, statement)
        for statement in snapshot.evidence.attestations(subject)
    ]


def attestation_view(snapshot: Snapshot, statement: Statement) -> Attestation:
    spec, objection = statement.spec, _objection(snapshot, statement)
    identity, is_revoked = snapshot.evidence.rulings.signer(statement.key)
    return Attestation(
        digest=statement.digest,
        type=spec["type"],
        subject=spec["subject"],
        signer=identity["name"] if identity else None,
        fingerprint=fingerprint(statement.key),
        roles=identity["roles"] if identity and not is_revoked else [],
        created_at=spec["createdAt"],
        note=spec.get("note"),
        evidence_url=spec.get("evidenceUrl"),
        observed=spec.get("observed"),
        rerun=spec.get("rerun"),
        replacement=spec.get("replacement"),
        withdrawn=snapshot.evidence.rulings.is_withdrawn(statement),
        objection=objection,
    )


def _has_effect(snapshot: Snapshot, removal: Statement) -> bool:
    return (
        "replacement" not in removal.spec
        or removal.spec["subject"] in snapshot.evidence.rulings.replacements
    )


def _objection(snapshot: Snapshot, statement: Statement) -> str | None:
    kind, rulings = statement.spec["type"], snapshot.evidence.rulings
    if rulings.is_withdrawn(statement):
        return "it was withdrawn"
    if kind == "reproduced":
        return snapshot.evidence.objection(statement)
    if kind == "could_not_reproduce" and rulings.verifier(statement) is None:
        return "its signer is not a verifier"
    if kind in MAINTAINERS_WORD and not rulings.may_remove(statement):
        return "its signer is not a maintainer"
    if kind in REMOVALS and not _has_effect(snapshot, statement):
        return "it is part of a cycle of supersessions"
    if kind == WITHDRAWN and not rulings.may_withdraw(statement):
        return f"its signer may not withdraw {short(statement.spec['subject'])}"
    return None


def trust_view(snapshot: Snapshot) -> TrustView:
    trust = snapshot.evidence.trust
    policy = trust.pinned or (trust.base.spec if trust.base else {})

    def identities(section: str) -> list[Identity]:
        return [
            Identity(i["name"], i["roles"], i["keys"], [fingerprint(key) for key in i["keys"]])
            for i in policy.get(section, ())
        ]

    return TrustView(
        state=trust.state,
        trouble=trust.trouble,
        root=trust.root,
        head=trust.head.digest if trust.head else None,
        tips=[tip.digest for tip in trust.tips],
        identities=identities("identities"),
        revoked=identities("revoked"),
        tolerance=policy.get("tolerance"),
        kept=policy.get("keep", []),
        inert=snapshot.evidence.chain.inert(trust),
    )
