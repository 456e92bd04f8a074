"""The revision that a user's word names."""

import re
from collections.abc import Collection

from kistore.errors import AmbiguousError
from kistore.git.checkouts import Checkouts
from kistore.manifests.naming import UNCOMMITTED
from kistore.query.timeline.revisions import Revision, is_commit

# As the edits on top of a commit are printed: in short, and in full.
_EDITED = re.compile(rf"(.+?)(?:\+| {UNCOMMITTED} ?)([0-9a-f]*)")
_PREFIX = re.compile(r"[0-9a-f]{4,64}")


def revisions_named(
    word: str, known: Collection[Revision], checkouts: Checkouts | None
) -> list[Revision]:
    """By a version, a commit or its prefix, or what a checkout resolves; in each spelling."""
    if exact := [revision for revision in known if str(revision) == word]:
        return exact
    if (edited := _EDITED.fullmatch(word)) and (found := _edits_named(edited, known, checkouts)):
        return found
    clean = [revision for revision in known if revision.edits is None]
    if _PREFIX.fullmatch(word.lower()) and (found := _starting(word.lower(), clean)):
        return found
    for graph in checkouts.graphs if checkouts else ():
        if commit := graph.measured_commit(word):
            commits = graph.commits_of({revision.name for revision in clean})
            if found := [revision for revision in clean if commits.get(revision.name) == commit]:
                return found
    return []


def _edits_named(
    word: re.Match[str], known: Collection[Revision], checkouts: Checkouts | None
) -> list[Revision]:
    commits = revisions_named(word[1], {Revision(revision.name) for revision in known}, checkouts)
    edits = (r for r in known if r.edits is not None and r.edits.startswith(word[2]))
    return [revision for revision in edits if Revision(revision.name) in commits]


def _starting(digits: str, clean: list[Revision]) -> list[Revision]:
    commits = (revision for revision in clean if is_commit(revision.name))
    found = [r for r in commits if r.name.startswith(digits) or digits.startswith(r.name)]
    longest = max((revision.name for revision in found), key=len, default="")
    if not all(longest.startswith(revision.name) for revision in found):
        listed = ", ".join(sorted(revision.name[:12] for revision in found)[:10])
        raise AmbiguousError(f'"{digits}" starts several measured commits: {listed}')
    return found
