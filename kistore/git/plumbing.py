"""Writing objects, and walking the commit graph: by libgit2 where it can, else by the git program.

libgit2 does each in microseconds, where the program costs a process. But it takes a tenth of a
second to load, so nothing that must start fast comes here.
"""

import os
from collections.abc import Mapping
from contextlib import suppress
from typing import TYPE_CHECKING

from kistore.git.objects import TREE, Entry, Objects
from kistore.git.repository import DURABLE, Repository

if TYPE_CHECKING:
    import pygit2

_TYPES = {TREE: "tree", "160000": "commit"}


class GitProgram:
    """It works in any repository. Commits are given by their full ids."""

    def __init__(self, repo: Repository) -> None:
        self.repo = repo

    def write_blob(self, data: bytes) -> str:
        return self.repo.run(*DURABLE, "hash-object", "-w", "--stdin", feed=data)

    def write_tree(self, base: str | None, entries: Mapping[str, Entry]) -> str:
        """The tree `base` with these entries put into it."""
        with Objects(self.repo) as objects:
            whole = {**(objects.entries(base) if base else {}), **entries}
        lines = "".join(
            f"{mode} {_TYPES.get(mode, 'blob')} {oid}\t{name}\0"
            for name, (mode, oid) in whole.items()
        )
        return self.repo.run(*DURABLE, "mktree", "-z", "--missing", feed=os.fsencode(lines))

    def resolve(self, revision: str) -> str | None:
        """The commit that a branch, a tag, a prefix or an expression such as HEAD~2 names."""
        return self.repo.resolve(revision)

    def is_ancestor(self, older: str, newer: str) -> bool:
        """A commit is its own."""
        return self.repo.ask("merge-base", "--is-ancestor", older, newer) is not None

    def merge_base(self, one: str, other: str) -> str | None:
        return self.repo.ask("merge-base", one, other)

    def history(self, tip: str) -> list[str]:
        """`tip` and its ancestors, each after its parents."""
        return self.repo.run("rev-list", "--topo-order", "--reverse", tip).split()


class _Libgit2(GitProgram):
    """Where libgit2 fails, as when a gc removes an empty folder under it, the program is asked."""

    def __init__(self, repo: Repository, library: "pygit2.Repository") -> None:
        import pygit2

        super().__init__(repo)
        self._library, self._enums = library, pygit2.enums
        self._failures = (pygit2.GitError, OSError, KeyError, ValueError)

    def write_blob(self, data: bytes) -> str:
        with suppress(*self._failures):
            return str(self._library.create_blob(data))
        return super().write_blob(data)

    def write_tree(self, base: str | None, entries: Mapping[str, Entry]) -> str:
        with suppress(*self._failures):
            builder = self._library.TreeBuilder(*filter(None, [base]))
            for name, (mode, oid) in entries.items():
                builder.insert(name, oid, int(mode, 8))
            return str(builder.write())
        return super().write_tree(base, entries)

    def resolve(self, revision: str) -> str | None:
        try:
            return str(self._library.revparse_single(f"{revision}^{{commit}}").id)
        except KeyError:
            return None
        except self._failures:
            return super().resolve(revision)

    def is_ancestor(self, older: str, newer: str) -> bool:
        with suppress(*self._failures):
            return older == newer or self._library.descendant_of(newer, older)
        return super().is_ancestor(older, newer)

    def merge_base(self, one: str, other: str) -> str | None:
        with suppress(*self._failures):
            base = self._library.merge_base(one, other)
            return str(base) if base else None
        return super().merge_base(one, other)

    def history(self, tip: str) -> list[str]:
        with suppress(*self._failures):
            order = self._enums.SortMode.TOPOLOGICAL | self._enums.SortMode.REVERSE
            return [str(commit.id) for commit in self._library.walk(tip, order)]
        return super().history(tip)


def plumbing(repo: Repository) -> GitProgram:
    """The quicker of the two that can do the work."""
    # libgit2 would not fetch a partial clone's missing objects, or give shared files their group.
    if repo.object_format != "sha1" or repo.promisor or repo.enabled("core.sharedrepository"):
        return GitProgram(repo)
    import pygit2

    pygit2.option(pygit2.enums.Option.ENABLE_FSYNC_GITDIR, True)
    try:
        library = pygit2.Repository(str(repo.git_dir), pygit2.enums.RepositoryOpenFlag.NO_SEARCH)
    except (pygit2.GitError, OSError, ValueError):  # Such as reftable, or another user's.
        return GitProgram(repo)
    return _Libgit2(repo, library)
