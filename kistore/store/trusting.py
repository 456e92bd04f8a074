"""Attestations and the policy."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from kistore.actions.access import Access
from kistore.errors import UsageError
from kistore.store.base import Base, PathLike, flat

if TYPE_CHECKING:
    from kistore.views.trust import TrustView
    from kistore.views.writes import Written


class Trusting(Base):
    @contextmanager
    def _signing(self, key: PathLike | None) -> Iterator[tuple[Access, str]]:
        from kistore.storage.signing import signing_key

        with self._access() as access:
            yield access, signing_key(access.repo, key)

    def attest(
        self,
        ref: str,
        *,
        type: str,
        note: str | None = None,
        rerun: str | None = None,
        evidence_url: str | None = None,
        observed: float | None = None,
        key: PathLike | None = None,
    ) -> Written:
        """Sign a statement about a record. `observed` is in the unit of the run's measurement."""
        from kistore.actions.attest import Testimony, attest

        with self._signing(key) as (access, signer):
            return attest(access, Testimony(type, ref, note, evidence_url, observed, rerun), signer)

    def retract(
        self, ref: str, *, reason: str, replacement: str | None = None, key: PathLike | None = None
    ) -> Written:
        """Take a run out of rankings: as superseded if there is a replacement."""
        from kistore.actions.attest import Testimony, attest

        if not reason.strip():
            raise UsageError("a retraction needs a reason")
        kind = "retracted" if replacement is None else "superseded"
        with self._signing(key) as (access, signer):
            return attest(access, Testimony(kind, ref, reason, replacement=replacement), signer)

    def trust_init(
        self,
        name: str,
        *,
        roles: str | Sequence[str] | None = None,
        tolerance: float = 5,
        keep: str | Sequence[str] = (),
        key: PathLike | None = None,
    ) -> Written:
        """Start the policy, with the signer as admin and in `roles` (all). `tolerance` is in %."""
        from kistore.actions.policy import start
        from kistore.trust.amendments import ROLES

        with self._signing(key) as (access, signer):
            return start(
                access, name, signer, flat([roles or ROLES]), tolerance / 100, flat([keep])
            )

    def trust_add(
        self,
        name: str,
        public_key: PathLike,
        *,
        roles: str | Sequence[str] = (),
        key: PathLike | None = None,
    ) -> Written:
        """Add an identity, or give one another key or role."""
        from kistore.actions.policy import grant

        with self._signing(key) as (access, signer):
            return grant(access, name, os.fspath(public_key), flat([roles]), signer)

    def trust_revoke(
        self,
        name: str,
        *,
        public_key: PathLike | None = None,
        keep: str | Sequence[str] = (),
        key: PathLike | None = None,
    ) -> Written:
        """Revoke an identity's keys, or one. `keep` takes "all", "none" and attestations."""
        from kistore.actions.policy import revoke

        only = None if public_key is None else os.fspath(public_key)
        with self._signing(key) as (access, signer):
            return revoke(access, name, only, flat([keep]), signer)

    def trust_merge(self, *, key: PathLike | None = None) -> Written:
        """Heal a forked policy chain."""
        from kistore.actions.policy import merge

        with self._signing(key) as (access, signer):
            return merge(access, signer)

    def trust_show(self, *, at: str | None = None) -> TrustView:
        """The policy that holds."""
        from kistore.query.testimony import trust_view

        return self._ask(trust_view, at)

    def trust_pin(self, ref: str) -> TrustView:
        """Make this clone trust a policy, and so its root."""
        from kistore.actions.policy import pin

        with self._access() as access:
            pin(access, ref)
        return self.trust_show()
