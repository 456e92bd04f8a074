"""The `Store`: each command of the command line is one of its methods.

Modules are imported where they are used, so that a command loads only what it needs.
"""

import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self, TypeVar

from kistore.actions.access import Access
from kistore.errors import NotFoundError, StoreError, UsageError
from kistore.progress import Progress, no_progress
from kistore.query.judge import Judge
from kistore.storage.git import Repository, open_repository
from kistore.storage.objects import Objects
from kistore.views.checks import PackVerification, Verification
from kistore.views.rankings import Ranking
from kistore.views.records import Citation, RecordView, RunView
from kistore.views.trust import TrustView
from kistore.views.writes import AddResult, ExportResult, ObjectId, PackResult, SyncResult, Written

T = TypeVar("T")
PathLike = str | os.PathLike[str]
Addable = PathLike | Mapping[str, Any]


def _python_warning(message: str) -> None:
    warnings.warn(message, stacklevel=2)


@contextmanager
def _disk_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        raise StoreError(f"{where}{error.strerror or error}") from error


class Store:
    """The store at or above `path`; else at $KISTORE_DIR; else at or above the current folder.

    `warn` gets what a user should know but that stops nothing, and `progress` follows long work.
    A Store holds nothing open, sees new commits at once, and may be shared between threads.
    """

    def __init__(
        self,
        path: PathLike | None = None,
        *,
        warn: Callable[[str], None] = _python_warning,
        progress: Progress = no_progress,
    ) -> None:
        named = path if path is not None else os.environ.get("KISTORE_DIR") or None
        with _disk_errors():
            self._repo = open_repository(None if named is None else Path(named))
        self._warn, self._progress = warn, progress

    @property
    def path(self) -> Path:
        """The work tree's root, or a bare repository's folder."""
        return self._repo.directory

    @contextmanager
    def _access(self) -> Iterator[Access]:
        with _disk_errors(), Objects(self._repo.refreshed()) as objects:
            access = Access(objects, self._warn, self._progress)
            access.tidy()
            yield access

    @contextmanager
    def _signing(self, key: PathLike | None) -> Iterator[tuple[Access, str]]:
        from kistore.storage.signing import signing_key

        with self._access() as access:
            yield access, signing_key(access.repo, key)

    def _ask(self, question: Callable[[Judge], T], at: str | None) -> T:
        with self._access() as access:
            return access.ask(question, at)

    @classmethod
    def init(
        cls,
        path: PathLike | None = None,
        *,
        bare: bool = False,
        hooks: bool = True,
        warn: Callable[[str], None] = _python_warning,
    ) -> Self:
        """Make a store at `path`, or with no path in the repository that the caller is in."""
        from kistore.actions.init import ensure_repository, initialise

        folder = Path(path if path is not None else os.environ.get("KISTORE_DIR") or ".")
        with _disk_errors():
            repo = ensure_repository(folder.absolute(), bare=bare, enclosing=path is None)
            initialise(repo)
        store = cls(repo.directory, warn=warn)
        if hooks and repo.work_tree:
            try:
                store.hooks_install()
            except StoreError as error:
                warn(f"the pre-commit hook was not installed: {error}")
        return store

    def add(
        self,
        *inputs: Addable | Sequence[Addable],
        dry_run: bool = False,
        commit: bool = True,
        relabel: bool = False,
        source: str | None = None,
        license: str | None = None,
        source_url: str | None = None,
        attribution: str | None = None,
        attach: Sequence[PathLike] = (),
        **options: Any,
    ) -> AddResult:
        """Store files, folders, "-" or parsed documents in one commit, or none of them.

        `options` are the other flags of `kistore add`, such as format, by and hardware.
        """
        from kistore.actions.add import add_batch
        from kistore.actions.attaching import label_attachments, read_attachments
        from kistore.actions.credit import credit_project, credit_source
        from kistore.formats.batch import Batch
        from kistore.formats.context import Reading
        from kistore.formats.options import options_from
        from kistore.formats.reading import read_all

        if not commit and self._repo.work_tree is None:
            raise UsageError("a bare store has no index to stage in, so it needs a commit")
        with self._access() as access:
            access.head()
            batch = Batch()
            attached = read_attachments(_flat([attach]), batch)
            read_all(_flat(inputs), Reading(options_from(options), batch, self._progress))
            label_attachments(attached, batch)
            credit_source(batch, source, license, source_url, attribution)
            credit_project(batch, options.get("project"))
            return add_batch(access, batch, dry_run=dry_run, commit=commit, relabel=relabel)

    def record(
        self,
        operation: str,
        shapes: Mapping[str, Any],
        implementation: str,
        timings: Iterable[float],
        *,
        unit: str,
        statistic: str = "median",
        **options: Any,
    ) -> RunView:
        """Store timings taken here and now. `options` are those of `add`."""
        from kistore.actions.record import record, recorded

        result = recorded(operation, shapes, implementation, timings, unit, statistic)
        with self._access() as access:
            return record(access, result, {"hardware": "here", "observed_at": "now"} | options)

    @staticmethod
    def env() -> dict[str, Any]:
        """This machine as an environment manifest, with nothing in it that drifts."""
        from kistore.formats.probe import environment_here

        return environment_here()

    def export(self, output: PathLike, *, format: str, at: str | None = None) -> ExportResult:
        """Write the store out for other tools."""
        from kistore.actions.export import export

        return self._ask(lambda judge: export(judge, format, Path(output)), at)

    @staticmethod
    def digest(*inputs: Addable | Sequence[Addable], **options: Any) -> list[ObjectId]:
        """The digest of each manifest in the inputs. Needs no store."""
        from kistore.formats.batch import Batch
        from kistore.formats.context import Reading
        from kistore.formats.options import options_from
        from kistore.formats.reading import read_all

        batch = read_all(_flat(inputs), Reading(options_from(options), Batch(), no_progress))
        return [ObjectId(digest, item.kind) for digest, item in batch.items.items()]

    def cat(self, ref: str, *, at: str | None = None) -> bytes:
        """The stored bytes, exactly."""
        from kistore.query.refs import resolve_object

        def read(judge: Judge) -> bytes:
            digest = resolve_object(judge.snapshot, ref).digest
            data = judge.snapshot.data(digest) or judge.snapshot.files.artifact(digest)
            if data is None:
                raise NotFoundError(f"{digest} is not in the store")
            return data

        return self._ask(read, at)

    def show(self, ref: str, *, at: str | None = None) -> RecordView:
        """Any object, resolved: a RunView for a run, a ServingRunView for a serving run."""
        from kistore.query.records import subject_of, view_of

        return self._ask(lambda judge: view_of(judge, subject_of(judge, ref)), at)

    def bundle(self, ref: str, *, at: str | None = None) -> dict[str, Any]:
        """The object with its parts and metadata, in a form that `add` reads back."""
        from kistore.query.records import bundle_of, subject_of, view_of

        return self._ask(lambda j: bundle_of(j.snapshot, view_of(j, subject_of(j, ref))), at)

    def rank(
        self, ref: str | None = None, *, limit: int | None = None, at: str | None = None
    ) -> Ranking:
        """The groups that `ref` leads to, or all. `limit` caps the groups, and the runs in each."""
        from kistore.query.rankings import ranking

        return self._ask(lambda judge: ranking(judge, ref, limit), at)

    def cite(self, ref: str, *, format: str = "text", at: str | None = None) -> Citation:
        """A citation as text, bibtex, csl or markdown."""
        return self._citation(self.show(ref, at=at), format)

    def _citation(self, view: RecordView, format: str = "text") -> Citation:
        from kistore.actions.permalinks import permalink
        from kistore.text.citations import citation

        return citation(view, permalink(self._repo.refreshed(), view), format)

    def verify(
        self,
        *,
        staged: bool = False,
        range: str | None = None,
        strict: bool = False,
        at: str | None = None,
    ) -> Verification:
        """Check the files, history and work tree; or only what is staged, or a range A..B."""
        from kistore.storage.gates import verify_range, verify_staged
        from kistore.storage.revisions import revision
        from kistore.storage.verify import verify_store

        if staged + (range is not None) + (at is not None) > 1:
            raise UsageError("give at most one of --staged, --range and --at")
        with self._access() as access:
            objects = access.objects
            if staged:
                return verify_staged(objects, strict=strict)
            if range is not None:
                return verify_range(objects, range, strict=strict)
            if at is None:
                access.accept_policy()
            return verify_store(
                objects,
                revision(objects, at),
                strict=strict,
                work_tree=at is None,
                progress=self._progress,
            )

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
        from kistore.storage.gates import verify_push, verify_staged

        with _disk_errors(), Objects(Repository(Path.cwd(), ambient=True)) as objects:
            return verify_staged(objects) if pushed is None else verify_push(objects, pushed)

    def sync(self, remote: str | None = None, *, branch: str | None = None) -> SyncResult:
        """Fetch, verify, merge and push, trying again while others push first."""
        from kistore.storage.remote import Remote
        from kistore.storage.sync import Sync
        from kistore.storage.writer import writing

        if remote and os.path.isdir(remote) and f"remote.{remote}.url" not in self._repo.config:
            remote = os.path.abspath(remote)
        with self._access() as access:
            access.accept_policy()
            with writing(access.objects, self._progress) as writer:
                result = Sync(writer, Remote(access.repo, remote, branch)).run()
            access.accept_policy()
            return result

    def pack(self, *refs: str, output: PathLike, at: str | None = None) -> PackResult:
        """Write the records with their parts, labels, artifacts and rivals to one file."""
        from kistore.actions.packing import gather, write_pack

        with self._access() as access:
            return write_pack(access.ask(lambda judge: gather(judge, refs), at), Path(output))

    def attest(
        self,
        ref: str,
        *,
        type: str,
        note: str | None = None,
        rerun: str | None = None,
        evidence_url: str | None = None,
        observed: float | None = None,
        key: PathLike | None = None,
    ) -> Written:
        """Sign a statement about a record. `observed` is in the unit of the run's measurement."""
        from kistore.actions.attest import Testimony, attest

        with self._signing(key) as (access, signer):
            return attest(access, Testimony(type, ref, note, evidence_url, observed, rerun), signer)

    def retract(
        self, ref: str, *, reason: str, replacement: str | None = None, key: PathLike | None = None
    ) -> Written:
        """Take a run out of rankings: as superseded if there is a replacement."""
        from kistore.actions.attest import Testimony, attest

        if not reason.strip():
            raise UsageError("a retraction needs a reason")
        kind = "retracted" if replacement is None else "superseded"
        with self._signing(key) as (access, signer):
            return attest(access, Testimony(kind, ref, reason, replacement=replacement), signer)

    def trust_init(
        self,
        name: str,
        *,
        roles: Sequence[str] | None = None,
        tolerance: float = 5,
        keep: Sequence[str] = (),
        key: PathLike | None = None,
    ) -> Written:
        """Start the policy, with the signer as admin and in `roles` (all). `tolerance` is in %."""
        from kistore.actions.policy import start
        from kistore.trust.amendments import ROLES

        with self._signing(key) as (access, signer):
            return start(
                access, name, signer, _flat([roles or ROLES]), tolerance / 100, _flat([keep])
            )

    def trust_add(
        self,
        name: str,
        public_key: PathLike,
        *,
        roles: Sequence[str] = (),
        key: PathLike | None = None,
    ) -> Written:
        """Add an identity, or give one another key or role."""
        from kistore.actions.policy import grant

        with self._signing(key) as (access, signer):
            return grant(access, name, os.fspath(public_key), _flat([roles]), signer)

    def trust_revoke(
        self,
        name: str,
        *,
        public_key: PathLike | None = None,
        keep: Sequence[str] = (),
        key: PathLike | None = None,
    ) -> Written:
        """Revoke an identity's keys, or one. `keep` takes "all", "none" and attestations."""
        from kistore.actions.policy import revoke

        only = None if public_key is None else os.fspath(public_key)
        with self._signing(key) as (access, signer):
            return revoke(access, name, only, _flat([keep]), signer)

    def trust_merge(self, *, key: PathLike | None = None) -> Written:
        """Heal a forked policy chain."""
        from kistore.actions.policy import merge

        with self._signing(key) as (access, signer):
            return merge(access, signer)

    def trust_show(self, *, at: str | None = None) -> TrustView:
        """The policy that holds."""
        from kistore.query.testimony import trust_view

        return self._ask(trust_view, at)

    def trust_pin(self, ref: str) -> TrustView:
        """Make this clone trust a policy, and so its root."""
        from kistore.actions.policy import pin

        with self._access() as access:
            pin(access, ref)
        return self.trust_show()


def _flat(inputs: Sequence[Any]) -> list[Any]:
    return [one for item in inputs for one in (item if isinstance(item, list | tuple) else [item])]
