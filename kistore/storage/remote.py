"""One branch of a remote, reached through the git program and so through the user's credentials."""

import hashlib
import os
import re
from typing import Any

from kistore.errors import CheckError, StoreError, UsageError
from kistore.storage.git import DURABLE, GitError, Repository

_LOST_A_RACE = re.compile(
    r"fetch first|non-fast-forward|cannot lock|failed to (update ref|lock)|incorrect old value"
    r"|reference already exists|unable to migrate objects"
)


class Remote:
    def __init__(self, repo: Repository, name: str | None, branch: str | None) -> None:
        self._repo = repo
        local = (repo.branch() or "").removeprefix("refs/heads/")
        known = [key[7:-4] for key in repo.config if re.fullmatch(r"remote\..*\.url", key)]
        upstream = repo.config.get(f"branch.{local}.remote")
        self.name = name or upstream or ("origin" if "origin" in known else _only(known))
        if self.name.startswith("-"):
            raise UsageError(f'"{self.name}" is not a remote')
        tracked = repo.config.get(f"branch.{local}.merge") if self.name == upstream else None
        self.branch = (branch or tracked or local or self._default()).removeprefix("refs/heads/")
        self._ref = f"refs/heads/{self.branch}"
        if repo.ask("check-ref-format", self._ref) is None:
            raise UsageError(f'"{self.branch}" is not a branch name')
        if self.name in known:
            self._tracking = f"refs/remotes/{self.name}/{self.branch}"
            # An address may hold a password, so only a remote's name is ever written down.
            self.title = f"{self.name}/{self.branch}"
        else:
            address = hashlib.sha256(self.name.encode(errors="replace")).hexdigest()[:16]
            self._tracking = f"refs/kistore/remotes/{address}/{self.branch}"
            self.title = f"the remote's {self.branch}"

    def _default(self) -> str:
        listing = self._repo.run("ls-remote", "--symref", self.name, "HEAD")
        if found := re.match(r"ref: (\S+)\tHEAD", listing):
            return found[1]
        raise UsageError("HEAD is detached and the remote has no default branch: give --branch")

    def fetch(self, *options: str) -> str | None:
        """The branch's commit; None if the remote has no such branch yet."""
        command = "fetch --no-tags --no-write-fetch-head --no-recurse-submodules --refmap="
        try:
            # Not forced: merging a rewritten remote would bring back what it purged.
            refspec = f"{self._ref}:{self._tracking}"
            self._repo.run(*DURABLE, *command.split(), *options, self.name, refspec, **_apart())
        except GitError as error:
            if "couldn't find remote ref" in error.said:
                return None
            if "non-fast-forward" in error.said:
                raise CheckError(
                    f"the history of {self.title} was rewritten, so nothing was merged. After a "
                    "purge, clone afresh; to merge all the same, run `git fetch` and sync again"
                ) from None
            raise
        return self._repo.resolve(self._tracking)

    def push(self, commit: str) -> bool:
        """False if someone else pushed first."""
        command = ["push", "--no-follow-tags", "--recurse-submodules=no", self.name]
        done = self._repo.attempt(*command, f"{commit}:{self._ref}", **_apart())
        if done.returncode == 0:
            self._repo.attempt("update-ref", self._tracking, commit, start_new_session=True)
            return True
        error = GitError(command, done.stderr)
        if _LOST_A_RACE.search(error.said):
            return False
        raise error


def _apart() -> dict[str, Any]:
    """In a session of its own, git drops its locks even if our group is killed.

    Not on a terminal, where it may have to ask for a password.
    """
    try:
        os.close(os.open("/dev/tty", os.O_RDONLY))
    except OSError:
        return {"start_new_session": True}
    return {}


def _only(remotes: list[str]) -> str:
    if len(remotes) == 1:
        return remotes[0]
    if remotes:
        raise UsageError(f"name the remote to sync with: {', '.join(remotes)}")
    raise StoreError("there is no remote to sync with: add one with `git remote add origin URL`")
