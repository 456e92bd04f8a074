"""Writing blobs, trees and commits. Nothing here moves a branch."""

import os
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from kistore.errors import StoreError
from kistore.storage.git import DURABLE, GitError, Repository
from kistore.storage.objects import FILE, TREE, Entry, Objects

if TYPE_CHECKING:
    import pygit2

_FALLBACK_IDENTITY = {"NAME": "kistore", "EMAIL": "kistore@localhost"}
_ROLES = ("AUTHOR", "COMMITTER")


class Stamp(NamedTuple):
    """Who and when, fixed once so that fast-import and commit-tree write the same commit."""

    author: str
    committer: str
    message: str


class TreeWriter:
    def __init__(self, objects: Objects) -> None:
        self.objects, self.repo = objects, objects.repo

    @cached_property
    def _odb(self) -> "pygit2.Odb":
        import pygit2

        pygit2.option(pygit2.enums.Option.ENABLE_FSYNC_GITDIR, True)
        return pygit2.Odb(str(self.repo.objects_dir))

    def _write(self, kind: str, data: bytes) -> str:
        # libgit2 has no sha256, and would not give a shared repository's files their group.
        if self.repo.object_format == "sha1" and not self.repo.enabled("core.sharedrepository"):
            import pygit2

            # It also fails if a gc removes an empty folder under it. Git is tried again.
            with suppress(pygit2.GitError, OSError, KeyError):
                return str(self._odb.write(pygit2.enums.ObjectType[kind.upper()], data))
        return self.repo.run(*DURABLE, "hash-object", "-w", "-t", kind, "--stdin", feed=data)

    def tree(self, entries: Mapping[str, Entry]) -> str:
        def git_order(name: str) -> bytes:
            return os.fsencode(name) + (b"/" if entries[name].mode == TREE else b"")

        data = b"".join(
            os.fsencode(f"{entries[name].mode} {name}\0") + bytes.fromhex(entries[name].oid)
            for name in sorted(entries, key=git_order)
        )
        return self._write("tree", data)

    def with_files(self, base: str | None, files: Mapping[str, bytes]) -> str:
        """The tree `base` with these files put into it."""
        entries = dict(self.objects.entries(base)) if base else {}
        below: dict[str, dict[str, bytes]] = {}
        for path, data in files.items():
            name, _, rest = path.partition("/")
            if rest:
                below.setdefault(name, {})[rest] = data
            else:
                entries[name] = Entry(FILE, self._write("blob", data))
        for name, inner in below.items():
            old = entries.get(name)
            subtree = old.oid if old and old.mode == TREE else None
            entries[name] = Entry(TREE, self.with_files(subtree, inner))
        return self.tree(entries)

    def stamp(self, message: str) -> Stamp:
        env = _missing_identity(self.repo)
        author, committer = (self.repo.run("var", f"GIT_{role}_IDENT", env=env) for role in _ROLES)
        return Stamp(author, committer, message.rstrip("\n") + "\n")

    def commit(self, tree: str, parents: list[str], stamp: Stamp, key: str | None = None) -> str:
        """Signed with the SSH key `key` if one is given, else as commit.gpgsign says."""
        env = _missing_identity(self.repo)
        for role, ident in zip(_ROLES, (stamp.author, stamp.committer), strict=True):
            env[f"GIT_{role}_DATE"] = "@" + ident.rpartition("> ")[2]
        settings = ("-c", "gpg.format=ssh") if key else ()
        signing = [f"-S{key or ''}"] if key or self.repo.enabled("commit.gpgsign") else []
        links = [word for parent in parents for word in ("-p", parent)]
        command = (*DURABLE, *settings, "commit-tree", *signing, *links, "-m", stamp.message, tree)
        try:
            # With our standard input, a signing program can ask for a passphrase.
            return self.repo.run(*command, env=env, stdin=None)
        except GitError as error:
            if signing and not key:
                raise StoreError(
                    f"commit.gpgsign is set, and the commit could not be signed: {error.said}"
                ) from None
            raise


def author_name(repo: Repository) -> str | None:
    """The name that the user has given git, if any."""
    if "GIT_AUTHOR_NAME" in (env := _missing_identity(repo)):
        return None
    return repo.run("var", "GIT_AUTHOR_IDENT", env=env).rpartition(" <")[0]


def _missing_identity(repo: Repository) -> dict[str, str]:
    """A fresh machine has no git identity, and git's guess would publish a host name."""
    env = {}
    for role in _ROLES:
        for part, fallback in _FALLBACK_IDENTITY.items():
            variable, setting = f"GIT_{role}_{part}", part.lower()
            given = (
                repo.env.get(variable)
                or repo.config.get(f"{role.lower()}.{setting}")
                or repo.config.get(f"user.{setting}")
                or (part == "EMAIL" and repo.env.get("EMAIL"))
            )
            if not given:
                env[variable] = fallback
    return env
