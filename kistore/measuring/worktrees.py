"""A commit's files in a folder apart from the user's work."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from kistore.errors import NotFoundError
from kistore.git.repository import Git, GitError, Repository

_NO_HOOKS = ("-c", "core.hooksPath=/dev/null")
_PREFIX = "kistore-code-"


@contextmanager
def checked_out(code: Repository, commit: str) -> Iterator[Path]:
    with TemporaryDirectory(prefix=_PREFIX, ignore_cleanup_errors=True) as temporary:
        # Under the same name, since a harness may take its project's from the folder's.
        folder = Path(temporary).resolve() / code.directory.name
        try:
            code.run(*_NO_HOOKS, "worktree", "add", "-q", "--detach", str(folder), commit)
            if (folder / ".gitmodules").exists():
                Git(folder).run(*_NO_HOOKS, "submodule", "update", "-q", "--init", "--recursive")
            yield folder
        finally:
            removal = ("worktree", "remove", "--force", "--force", str(folder))
            code.attempt(*removal, start_new_session=True)


@contextmanager
def fetched(address: str, commit: str) -> Iterator[Repository]:
    """A repository that has the commit. A host may give out only what a branch or tag leads to."""
    with TemporaryDirectory(prefix=_PREFIX) as temporary:
        git = Git(Path(temporary))
        git.run(
            "init", "-q", "--bare", f"--object-format=sha{256 if len(commit) > 40 else 1}", "code"
        )
        code = Repository(Path(temporary, "code"))
        code.run("remote", "add", "origin", "--", address)
        try:
            if code.ask("fetch", "-q", "--tags", "origin", commit) is None:
                code.run("fetch", "-q", "--tags", "origin")
        except GitError as error:
            raise NotFoundError(
                f"the code could not be fetched from {address}: name a clone of it with "
                f"--checkout. Git says: {error.said}"
            ) from None
        if not code.resolve(commit):
            raise NotFoundError(f"{address} lacks the commit {commit[:12]}: give --checkout")
        yield code
