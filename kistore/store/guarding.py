"""Making a store, and checking it."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Self

from kistore.errors import StoreError, UsageError
from kistore.storage.git import Repository
from kistore.storage.objects import Objects
from kistore.store.base import Base, PathLike, disk_errors, python_warning

if TYPE_CHECKING:
    from kistore.views.checks import Verification
    from kistore.views.packs import PackVerification


class Guarding(Base):
    @classmethod
    def init(
        cls,
        path: PathLike | None = None,
        *,
        bare: bool = False,
        hooks: bool = True,
        warn: Callable[[str], None] = python_warning,
    ) -> Self:
        """Make a store at `path`, or with no path in the repository that the caller is in."""
        from kistore.actions.init import ensure_repository, initialise

        folder = Path(path if path is not None else os.environ.get("KISTORE_DIR") or ".")
        with disk_errors():
            repo = ensure_repository(folder.absolute(), bare=bare, enclosing=path is None)
            initialise(repo)
        store = cls(repo.directory, warn=warn)
        if hooks and repo.work_tree:
            try:
                store.hooks_install()
            except StoreError as error:
                warn(f"the pre-commit hook was not installed: {error}")
        return store

    def verify(
        self,
        *,
        staged: bool = False,
        range: str | None = None,
        strict: bool = False,
        at: str | None = None,
    ) -> Verification:
        """Check the files, history and work tree; or only what is staged, or a range A..B."""
        from kistore.query.cache import drop_if_damaged
        from kistore.storage.gates import verify_range, verify_staged
        from kistore.storage.revisions import revision
        from kistore.storage.staging import staged_tree
        from kistore.storage.verify import verify_store
        from kistore.views.checks import Fault

        if staged + (range is not None) + (at is not None) > 1:
            raise UsageError("give at most one of --staged, --range and --at")
        with self._access() as access:
            objects = access.objects
            if staged:
                return verify_staged(objects, staged_tree(access.repo), strict=strict)
            if range is not None:
                return verify_range(objects, range, strict=strict)
            if at is None:
                access.accept_policy()
            result = verify_store(
                objects,
                revision(objects, at),
                strict=strict,
                work_tree=at is None,
                progress=self._progress,
            )
            message = "was damaged, and is no longer used; the next query builds it again"
            dropped = [Fault("CACHE", path.name, message) for path in drop_if_damaged(access.repo)]
            return replace(result, notices=[*result.notices, *dropped])

    @staticmethod
    def verify_pack(path: PathLike, *, strict: bool = False) -> PackVerification:
        """Check a pack, and rank its runs from its own contents. Needs no store."""
        from kistore.actions.packing import verify_pack
        from kistore.formats.inputs import open_input

        return verify_pack(open_input(os.fspath(path)), strict=strict)

    def hooks_install(self, *, server: bool = False) -> Path:
        """Install pre-commit; or pre-receive, on a server or in a bare store."""
        from kistore.storage.hooks import install_hook

        name = "pre-receive" if server or self._repo.is_bare else "pre-commit"
        with self._access() as access:
            return install_hook(access.repo, name)

    @staticmethod
    def _check_for_hook(pushed: Iterable[str] | None) -> Verification:
        """In the repository that git runs the hook in, whatever $KISTORE_DIR says."""
        from concurrent.futures import ThreadPoolExecutor

        from kistore.storage.staging import staged_tree

        repo = Repository(Path.cwd(), ambient=True)
        with disk_errors(), Objects(repo) as objects, ThreadPoolExecutor(1) as beside:
            # On a large index git takes as long over this as loading the models takes us.
            tree = beside.submit(staged_tree, repo) if pushed is None else None
            from kistore.storage.gates import verify_push, verify_staged

            return (
                verify_staged(objects, tree.result())
                if tree
                else verify_push(objects, pushed or ())
            )
