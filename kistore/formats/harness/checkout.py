"""What a git checkout says of the code that was measured in it."""

import re
from pathlib import Path
from typing import NamedTuple

from kistore.errors import InputError
from kistore.git.commit_graph import CODE, code_commit
from kistore.git.repository import Git
from kistore.manifests.canonical import digest_of


class Checkout(NamedTuple):
    """`edits` is the digest of the uncommitted changes. `head` may follow `commit` by some adds."""

    project: str | None = None
    commit: str | None = None
    head: str | None = None
    edits: str | None = None
    branch: str | None = None
    repository: str | None = None

    def is_at(self, commit: str) -> bool:
        return any(own and own.startswith(commit.lower()) for own in (self.commit, self.head))


def read_checkout(folder: str) -> Checkout:
    git = Git(Path(folder).absolute())
    head = git.ask("rev-parse", "-q", "--verify", "HEAD") if Path(folder).is_dir() else None
    if head is None:
        raise InputError(f"--checkout: {folder} is not a git checkout with a commit")
    # Plumbing, so that no setting of the user's changes the bytes.
    changes = git.attempt("diff-index", "-p", "--binary", "--full-index", "HEAD", *CODE).stdout
    origin = git.ask("config", "remote.origin.url")
    address = origin or git.ask("rev-parse", "--show-toplevel")
    project = re.split(r"[/:]", (address or "").rstrip("/"))[-1].removesuffix(".git")
    branch = git.ask("symbolic-ref", "-q", "--short", "HEAD")
    edits = digest_of(changes) if changes else None
    return Checkout(
        project or None, code_commit(git, head), head, edits, branch, web_address(origin or "")
    )


def web_address(address: str) -> str | None:
    """A remote's web address, without any user or password. A folder has none."""
    found = re.fullmatch(
        r"(?:https://(?:[^/]*@)?([\w.-]+(?::\d+)?)/"
        r"|(?:ssh://)?[\w.-]+@([\w-]+\.[\w.-]+)(?::\d+/|[:/]))"
        r"([\w./~+-]+?)(?:\.git)?/?",
        address,
    )
    return f"https://{found[1] or found[2]}/{found[3].lstrip('/')}" if found else None
