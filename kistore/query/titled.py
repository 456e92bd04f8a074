"""What a title names: whatever kistore prints as a name works as a reference."""

import re

from kistore.cache.tables import RANKED_KINDS
from kistore.manifests import kinds
from kistore.manifests.naming import loses_letters, slug
from kistore.query.refs import Target
from kistore.query.snapshot import Snapshot
from kistore.query.titles import group_title, run_title

_JOINT = " · "
_LONGEST = 1000


def by_title(snapshot: Snapshot, title: str) -> list[Target]:
    """Titles have no index, so this is asked only where no digest or name fits."""
    if not 0 < len(title) <= _LONGEST:
        return []
    return _objects(snapshot, title) or _composed(snapshot, title)


def _objects(snapshot: Snapshot, title: str) -> list[Target]:
    tables, word = (
        snapshot.tables,
        max(re.findall(r"[a-z0-9]+", title.lower()), key=len, default=""),
    )
    candidates = tables.titled(title) or (tables.parts_mentioning(word) if word else [])
    snapshot.label.load(candidates)
    snapshot.stored.load(candidates)
    found = [
        Target(kind, digest)
        for digest in candidates
        if (kind := snapshot.kind(digest)) and _is_same(snapshot.title(digest, kind), title)
    ]
    if loses_letters(title):
        return found
    # A series is printed without its revision.
    series = [
        Target(kinds.IMPLEMENTATION, digest)
        for digest in tables.named(slug(title.partition(" [")[0]))
        if snapshot.kind(digest) == kinds.IMPLEMENTATION
        and _is_same(snapshot.label(digest).get("title", "").rpartition(" @ ")[0], title)
    ]
    return found + series


def _composed(snapshot: Snapshot, title: str) -> list[Target]:
    """A group's title starts with its operation's, and a run's with its implementation's."""
    found: list[Target] = []
    places: list[Target] = []
    pieces = title.split(_JOINT)
    for count in range(1, min(len(pieces), 4)):
        for kind, digest, _ in _objects(snapshot, _JOINT.join(pieces[:count])):
            for group in snapshot.tables.groups_of(kind, digest) if kind in RANKED_KINDS else ():
                if _is_same(group_title(snapshot, group), title):
                    found.append(
                        Target(snapshot.kind(group.workload) or kinds.WORKLOAD, group.workload)
                    )
                elif kind == kinds.IMPLEMENTATION:
                    found += [
                        Target(kinds.RUN, run.digest)
                        for run in snapshot.tables.runs_in(group.id)
                        if run.implementation == digest
                        and _is_same(run_title(snapshot, group, run), title)
                    ]
                # `diff` and `trend` print a series, without its revision, before the group.
                if _is_same(group_title(snapshot, group), _JOINT.join(pieces[count:])):
                    places.append(
                        Target(snapshot.kind(group.workload) or kinds.WORKLOAD, group.workload)
                    )
    return found or places


def _is_same(one: str, other: str) -> bool:
    return one.casefold() == other.casefold()
