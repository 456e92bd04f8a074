"""What a user's REF names."""

import re
from collections.abc import Collection
from typing import NamedTuple

from kistore.cache.tables import COHORT, GROUP
from kistore.errors import AmbiguousError, NotFoundError, suggestion
from kistore.manifests import kinds
from kistore.manifests.canonical import hex_of
from kistore.query.snapshot import Snapshot
from kistore.query.titles import run_title

_HEX = re.compile(r"(?:sha256:)?([0-9a-f]+)(?:…|\.\.\.)?")
_PERMALINK = re.compile(r".*/([0-9a-f]{64})(?:/|/index\.html|\.[a-z]+)?(?:[?#].*)?")
_DEFAULT_NAME = re.compile(r"([a-z-]+)-([0-9a-f]{12})")
_SHORTEST = 6
_LISTED = 10
_COMPLETED = 200


class Target(NamedTuple):
    """`kind` may also be GROUP or COHORT, with the key as `digest`."""

    kind: str
    digest: str
    is_stored: bool = True


def resolve(snapshot: Snapshot, ref: str, prefer: Collection[str] = ()) -> Target:
    """Where `ref` fits several things, those of the kinds in `prefer` are meant."""
    found = resolve_all(snapshot, ref, prefer)
    if len(found) > 1:
        raise ambiguous(snapshot, ref, found)
    return found[0]


def resolve_all(snapshot: Snapshot, ref: str, prefer: Collection[str] = ()) -> list[Target]:
    """One kernel's implementations share a name, as do an operation's dtypes: all are meant."""
    text = ref.strip().lower().encode(errors="replace").decode()
    digits = _PERMALINK.fullmatch(text) or _HEX.fullmatch(text)
    hashed = by_digest(snapshot, digits[1]) if digits and len(digits[1]) >= _SHORTEST else []
    is_whole = hashed and digits and len(digits[1]) == 64
    found = hashed + ([] if is_whole else _by_name(snapshot, text))
    if not found:
        from kistore.query.titled import by_title

        found = by_title(snapshot, ref.strip().encode(errors="replace").decode())
    found = sorted(set(found))
    found = [target for target in found if target.kind in prefer] or found
    found = [target for target in found if target.is_stored] or found
    is_one_name = len({target.kind for target in found}) == 1 and not set(found) & set(hashed)
    if len(found) == 1 or (is_one_name and found[0].kind not in (kinds.RUN, kinds.SERVING_RUN)):
        return found
    if found:
        raise ambiguous(snapshot, ref, found)
    if digits and len(digits[1]) < _SHORTEST:
        raise NotFoundError(f'"{ref}" is too short: a prefix needs {_SHORTEST} hex digits or more')
    # A near miss usually starts the same, and so is next to the name in order.
    hint = "" if digits else suggestion(text, snapshot.tables.names_beside(text, 40))
    raise NotFoundError(f'nothing in the store is called "{ref}"{hint}')


def resolve_object(snapshot: Snapshot, ref: str, *wanted: str) -> Target:
    """A stored object, of one of the `wanted` kinds if any are given."""
    target = resolve(snapshot, ref, wanted)
    if target.kind in (GROUP, COHORT):
        members = snapshot.tables.members_of(target.digest)
        kind = kinds.RUN if target.kind == GROUP else kinds.SERVING_RUN
        if len(members) > 1:
            raise ambiguous(snapshot, ref, [Target(kind, digest) for digest in members])
        target = Target(kind, members[0])
    if not target.is_stored:
        raise NotFoundError(
            f"the {kinds.noun(target.kind)} {target.digest} is referred to, "
            "but is not in the store: add it"
        )
    if wanted and target.kind not in wanted:
        needed = " or ".join(kinds.noun(kind) for kind in wanted)
        raise NotFoundError(
            f'"{ref}" is of the wrong kind: {kinds.noun(target.kind)}, not {needed}'
        )
    return target


def ambiguous(snapshot: Snapshot, ref: str, found: list[Target]) -> AmbiguousError:
    lines = [
        f"  {hex_of(digest)[:16]}  {kinds.noun(kind)}  {described(snapshot, kind, digest)}"
        for kind, digest, _ in found[:_LISTED]
    ]
    if len(found) > _LISTED:
        lines.append(f"  and {len(found) - _LISTED:,} more")
    message = "\n".join([f'"{ref}" is ambiguous; use one of these digests:', *lines])
    return AmbiguousError(message, (target.digest for target in found))


def described(snapshot: Snapshot, kind: str, digest: str) -> str:
    if run := snapshot.tables.run(digest):
        return f"{run_title(snapshot, snapshot.tables.group(run.grp), run)}  {run.observed}"
    return snapshot.title(digest, kind)


def by_digest(snapshot: Snapshot, digits: str) -> list[Target]:
    found = [Target(*row) for row in snapshot.tables.starting_with(digits)]
    taken = {target.digest for target in found}
    found += [Target(kinds.ARTIFACT, d) for d in snapshot.files.artifacts(digits) if d not in taken]
    return found or [Target(*row, False) for row in snapshot.tables.referred_to(digits)]


def _by_name(snapshot: Snapshot, name: str) -> list[Target]:
    named, aliased = [], []
    for digest in snapshot.tables.named(name):
        label = snapshot.label(digest)
        if kind := snapshot.kind(digest):
            if label.get("name") == name:
                named.append(Target(kind, digest))
            elif name in (alias.lower() for alias in label.get("aliases", ())):
                aliased.append(Target(kind, digest))
    if not (named or aliased) and (default := _DEFAULT_NAME.fullmatch(name)):
        noun = default[1].replace("-", " ")
        return [t for t in by_digest(snapshot, default[2]) if kinds.noun(t.kind) == noun]
    return named or aliased


def completions(snapshot: Snapshot, start: str) -> list[str]:
    """Names and digests that begin so. A name is listed only if a shell will take it as typed."""
    text = start.lower().encode(errors="replace").decode()
    names = snapshot.tables.names_to_complete(text, _COMPLETED)
    found = [name for name in names if re.fullmatch(r"[\w.-]+", name, re.ASCII)]
    if digits := _HEX.fullmatch(text):
        digests = snapshot.tables.digests_to_complete(digits[1], _COMPLETED)
        found += [text + hex_of(digest)[len(digits[1]) : 12] for digest in digests]
    return found
