"""Attestations and the policy."""

from dataclasses import dataclass

from kistore.manifests.canonical import Json


@dataclass(frozen=True)
class Attestation:
    """`signer` is the policy's name for the key. `objection` says why it has no effect."""

    digest: str
    type: str
    subject: str
    signer: str | None
    fingerprint: str
    roles: list[str]
    created_at: str
    note: str | None
    evidence_url: str | None
    observed: Json | None
    rerun: str | None
    replacement: str | None
    withdrawn: bool
    objection: str | None


@dataclass(frozen=True)
class Identity:
    name: str
    roles: list[str]
    keys: list[str]
    fingerprints: list[str]


@dataclass(frozen=True)
class TrustView:
    """`state` is none, ok, forked, rollback, ambiguous or unreadable. `inert` gives reasons."""

    state: str
    trouble: str | None
    root: str | None
    head: str | None
    tips: list[str]
    identities: list[Identity]
    revoked: list[Identity]
    tolerance: float | None
    kept: list[str]
    inert: dict[str, str]
