"""What a git checkout says of the code that was measured in it."""

import re
from pathlib import Path
from typing import NamedTuple

from kistore.errors import InputError
from kistore.git.repository import Git
from kistore.manifests import layout
from kistore.manifests.naming import UNCOMMITTED


class Checkout(NamedTuple):
    project: str | None = None
    commit: str | None = None
    version: str | None = None
    branch: str | None = None


def read_checkout(folder: str) -> Checkout:
    git = Git(Path(folder).absolute())
    head = git.ask("rev-parse", "-q", "--verify", "HEAD") if Path(folder).is_dir() else None
    if head is None:
        raise InputError(f"--checkout: {folder} is not a git checkout with a commit")
    code = ("--", ":/", f":(top,exclude){layout.ROOT}")
    if git.ask("cat-file", "-e", f"HEAD:{layout.ROOT}/format") is not None:
        # Each add is a commit here, and the code has not changed for that.
        head = git.run("rev-list", "-1", "--first-parent", "HEAD", *code) or head
    is_dirty = git.ask("--no-optional-locks", "status", "--porcelain", "-uno", *code)
    address = git.ask("remote", "get-url", "origin") or git.ask("rev-parse", "--show-toplevel")
    project = re.split(r"[/:]", (address or "").rstrip("/"))[-1].removesuffix(".git")
    branch = git.ask("symbolic-ref", "-q", "--short", "HEAD")
    return Checkout(project or None, head, UNCOMMITTED if is_dirty else None, branch)
