"""Names and titles for objects that no receipt labels, and slugs for those that one does."""

import re
import unicodedata
from functools import lru_cache

from kistore.manifests import kinds
from kistore.manifests.canonical import Json, dig, digest_of, short
from kistore.manifests.spellings import folded

# The version of a revision that was measured in a checkout with edits on top of its commit.
UNCOMMITTED = "with uncommitted changes"
# Revisions form a series only within a project, so they get this one if theirs has no name.
UNNAMED_PROJECT = "unnamed"


def slug(text: str, limit: int = 200) -> str:
    """`text` as a manifest name: lower case, digits and hyphens."""
    plain = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    name = re.sub(r"[^a-z0-9]+", "-", plain.lower()).strip("-")[:limit].rstrip("-")
    return name or short(digest_of(text.encode("utf-8", "replace")))


def loses_letters(text: str) -> bool:
    """Whether its slug lacks what may be all that tells it from another name."""
    letters = unicodedata.normalize("NFKD", text)
    return any(c in "+#" or (c.isalnum() and not c.isascii()) for c in letters)


def own_slug(text: str, limit: int) -> str:
    """A slug that another name gets only if it differs in case, accents or separators alone."""
    plain = slug(text, limit + 2)
    if len(plain) <= limit and not loses_letters(text):
        return plain
    mark = short(digest_of(folded(text).encode("utf-8", "replace")))
    return f"{slug(text, limit - 13)}-{mark}" if re.search("[A-Za-z0-9]", text) else slug(text)


def default_name(kind: str, digest: str) -> str:
    return f"{kinds.noun(kind).replace(' ', '-')}-{short(digest)}"


def default_title(kind: str, digest: str, spec: Json | None) -> str:
    return (spec and _described(kind, spec)) or f"{kinds.noun(kind)} {short(digest)}"


def axes_text(axes: Json) -> str:
    return ", ".join(f"{axis}={value}" for axis, value in axes.items())


def _described(kind: str, spec: Json) -> str | None:
    match kind:
        case kinds.OPERATION:
            found = spec["family"]
        case kinds.WORKLOAD:
            found = axes_text(spec["axes"])
        case kinds.SUITE:
            found = f"suite of {len(spec['cases'])}"
        case kinds.PROJECT:
            found = spec["name"]
        case kinds.IMPLEMENTATION:
            fields = (spec["callable"].get(field) for field in ("symbol", "path", "interface"))
            found = " · ".join(filter(None, fields))
        case kinds.PROTOCOL:
            found = spec["harness"]["name"]
        case kinds.ENVIRONMENT:
            found = spec["hardware"]["product"]
        case kinds.MODEL:
            found = spec["model"]
        case kinds.STACK:
            found = spec["project"]["name"]
        case kinds.SERVING_WORKLOAD:
            found = dig(spec, "dataset", "name")
        case kinds.ATTESTATION:
            found = f"{spec['type']}: {short(spec['subject'])}"
        case kinds.LINK:
            found = f"{short(spec['subject'])} continues {short(spec['old'])}"
        case _:
            found = dig(spec, "sourceNative", "externalId")
    return str(found) if found else None


@lru_cache(1024)
def token(text: str) -> str:
    """`text` as a lower-case token, which starts with a letter."""
    name = slug(text, 100).replace("-", "_")
    return name if name[0].isalpha() else f"x_{name}"


def fitted(text: str, limit: int) -> str:
    """At most `limit` characters, and still different for different texts."""
    data = text.encode("utf-8", "backslashreplace")
    whole = data.decode()
    return whole if len(whole) <= limit else f"{whole[: limit - 13]}…{short(digest_of(data))}"


def abbreviated(revision: str) -> str:
    """As it is shown: a commit by seven digits, and any edits on top of it after a plus."""
    name, edited, edits = revision.partition(f" {UNCOMMITTED}")
    is_commit = re.fullmatch(r"[0-9a-f]{12,}", name) and (len(name) >= 40 or not name.isdecimal())
    return (name[:7] if is_commit else name) + (f"+{edits.strip()}" if edited else "")
