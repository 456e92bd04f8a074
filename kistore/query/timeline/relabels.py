"""The labels that changed since the commit that a check starts from."""

from kistore.manifests import kinds
from kistore.manifests.canonical import dig
from kistore.manifests.labels import current_label, project_of, role_of
from kistore.query.comparison import changed
from kistore.query.snapshot import Snapshot
from kistore.query.timeline.readings import Added
from kistore.results.regressions import Relabelled


def relabels_since(snapshot: Snapshot, added: Added) -> list[Relabelled]:
    """Each label that a new receipt replaced, or gave a project or a role that it lacked."""
    found = []
    for receipt in sorted(added.receipts):
        digests = [entry["digest"] for entry in dig(snapshot.spec(receipt), "entries") or ()]
        measured = _with_earlier_runs(snapshot, added, digests)
        for digest in snapshot.tables.relabelled_among(digests) | measured:
            entries = sorted(snapshot.entries(digest), key=lambda e: (e.added, e.receipt))
            (own,) = (entry for entry in entries if entry.receipt == receipt)
            older = entries[: entries.index(own)]
            before = [e for e in entries if e in older or e.receipt not in added.receipts]
            was, now = current_label(before), current_label([*before, own])
            is_telling = any(fact(was) != fact(now) for fact in (project_of, role_of))
            is_telling &= bool(before) or digest in measured
            if (own.replaces or is_telling) and (changes := list(changed("", was, now))):
                commit = snapshot.files.commit_adding(kinds.RECEIPT, receipt)
                title = snapshot.title(digest, snapshot.kind(digest) or kinds.IMPLEMENTATION)
                found.append(Relabelled(digest, title, commit, changes))
    return sorted(found, key=lambda view: (view.title, view.digest))


def _with_earlier_runs(snapshot: Snapshot, added: Added, digests: list[str]) -> set[str]:
    """The implementations among them whose very first label can move runs to another series."""
    runs = snapshot.tables.runs_of(digests)
    return {run.implementation for run in runs if run.digest not in added.runs}
