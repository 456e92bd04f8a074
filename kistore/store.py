"""The `Store`: each command of the command line is one of its methods, which only delegates.

A method imports what it needs when it is called, so that no command pays for another's modules.
That goes for result types too: defining a dataclass takes a millisecond.
"""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar

from kistore.actions.open_store import OpenStore
from kistore.arguments import checking_arguments, percentage
from kistore.errors import StoreError, UsageError
from kistore.git.objects import Objects
from kistore.git.repository import open_repository
from kistore.git.store_branch import located
from kistore.progress import Progress, no_progress

if TYPE_CHECKING:
    from kistore.actions.record import Recorder
    from kistore.query.snapshot import Snapshot
    from kistore.results.comparison import Comparison
    from kistore.results.coverage import HardwareList, Models, Records
    from kistore.results.history import History
    from kistore.results.measuring import PairedResult, Reproduction, RunResult
    from kistore.results.packs import PackVerification
    from kistore.results.rankings import Group, Ranking
    from kistore.results.records import Citation, RecordView, RunView
    from kistore.results.regressions import CheckResult
    from kistore.results.search import Resolution, SearchResult
    from kistore.results.serving import ServingResult
    from kistore.results.timeline import Diff, Trend
    from kistore.results.trust import TrustView
    from kistore.results.verification import Verification
    from kistore.results.writes import (
        AddResult,
        ExportResult,
        ObjectId,
        PackResult,
        SiteResult,
        SyncResult,
        Undone,
        Written,
    )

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
    except MemoryError:
        raise StoreError("there is not enough memory for this: take less at a time") from None


def _flat(inputs: Sequence[Any]) -> list[Any]:
    return [one for item in inputs for one in (item if isinstance(item, list | tuple) else [item])]


def _refuse_negative(**numbers: int | None) -> None:
    for name, number in numbers.items():
        if number is not None and number < 0:
            raise UsageError(f"the {name} cannot be negative")


@checking_arguments
class Store:
    """The store at or above `path`; else at $KISTORE_DIR; else at or above the current folder.

    `warn` gets what a user should know but that stops nothing, and `progress` follows long work.
    A Store holds nothing open, sees new commits at once, and may be shared between threads.
    """

    # Opening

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

    @classmethod
    def init(
        cls,
        path: PathLike | None = None,
        *,
        bare: bool = False,
        hooks: bool = True,
        branch: str | None = None,
        warn: Callable[[str], None] = _python_warning,
    ) -> Self:
        """Make a store at `path`, or with no path in the repository that the caller is in.

        With `branch`, it is a branch of its own there, and touches no other and no file.
        """
        from kistore.actions.init import ensure_repository, has_code, initialise
        from kistore.git.store_branch import new_branch

        folder = Path(path if path is not None else os.environ.get("KISTORE_DIR") or ".")
        with _disk_errors():
            repo = ensure_repository(folder.absolute(), bare=bare, enclosing=path is None)
            with Objects(repo) as objects:
                repo = located(objects) if branch is None else new_branch(objects, branch)
            is_among_code = not repo.is_apart and has_code(repo)
            initialise(repo)
        if is_among_code:
            warn(
                "each add will be a commit on your code's branch. To keep results on a branch of "
                "their own, drop this commit and run `kistore init --branch kistore`"
            )
        store = cls(repo.directory, warn=warn)
        if hooks and repo.work_tree:
            try:
                store.hooks_install()
            except StoreError as error:
                warn(f"the pre-commit hook was not installed: {error}")
        return store

    @property
    def path(self) -> Path:
        """The work tree's root, or a bare repository's folder."""
        return self._repo.directory

    # Adding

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
        attach: PathLike | Sequence[PathLike] = (),
        **options: Any,
    ) -> AddResult:
        """Store files, folders, "-" or parsed documents in one commit, or none of them.

        `options` are the other flags of `kistore add`, such as format, by and hardware.
        """
        from kistore.actions.add import add_batch
        from kistore.actions.add_labels import (
            credit_project,
            credit_source,
            label_attachments,
            read_attachments,
        )
        from kistore.formats.batch import Batch
        from kistore.formats.detection import read_all
        from kistore.formats.importer import Importer
        from kistore.formats.options import options_from
        from kistore.git.commit_graph import code_commit

        with self._open() as store:
            if not commit and store.repo.work_tree is None:
                raise UsageError("a store with no checkout has no index, so it needs a commit")
            store.head()
            batch = Batch()
            attached = read_attachments(_flat([attach]), batch)
            importer = Importer(options_from(options), batch, self._progress)
            importer.code_commit = cache(partial(code_commit, store.repo))
            read_all(_flat(inputs), importer)
            importer.tell_of_idle_flags()
            label_attachments(attached, batch)
            credit_source(batch, source, license, source_url, attribution)
            credit_project(batch, options.get("project"))
            result = add_batch(store, batch, dry_run=dry_run, commit=commit, relabel=relabel)
            store.remember_checkout(None if dry_run else options.get("checkout"))
            return result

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
        from kistore.actions.record import Recorder, run_view, store_recorded

        recorder = Recorder(options)
        recorder.record(operation, shapes, implementation, timings, unit=unit, statistic=statistic)
        with self._open() as store:
            return run_view(store, *store_recorded(store, recorder))

    @contextmanager
    def batch(self, **options: Any) -> Iterator[Recorder]:
        """Each `record` of the `with` block goes into one commit at its end; none, if it raises."""
        from kistore.actions.record import Recorder, store_recorded

        recorder = Recorder(options)
        with self._open() as store:
            store.head()
        yield recorder
        with self._open() as store:
            store_recorded(store, recorder)

    def run(
        self,
        *command: PathLike | Sequence[PathLike],
        against: str | None = None,
        rounds: int | None = None,
        setup: str | None = None,
        timeout: float | None = None,
        threshold: float | str = 5,
        dry_run: bool = False,
        source: str | None = None,
        license: str | None = None,
        source_url: str | None = None,
        attribution: str | None = None,
        **options: Any,
    ) -> RunResult | PairedResult:
        """Run a harness in the current folder, and store what it measured with its recipe.

        With `against`, that revision and this are measured in turn, for at most `rounds`.
        `options` are the flags of `add`.
        """
        from kistore.actions.add_labels import credit_source
        from kistore.actions.run import RunRequest, run, run_against

        request = RunRequest(
            list(map(os.fspath, _flat(command))),
            setup,
            rounds,
            timeout,
            percentage("--threshold", threshold),
            dry_run,
            options,
            lambda batch: credit_source(batch, source, license, source_url, attribution),
        )
        with self._open() as store:
            return run(store, request) if against is None else run_against(store, request, against)

    def undo(self) -> Undone:
        """Take back the last add, if it was never shared."""
        from kistore.actions.undo import undo

        with self._open() as store:
            return undo(store)

    @staticmethod
    def digest(
        *inputs: Addable | Sequence[Addable],
        warn: Callable[[str], None] = _python_warning,
        **options: Any,
    ) -> list[ObjectId]:
        """The digest of each manifest in the inputs. Needs no store."""
        from kistore.formats.batch import Batch
        from kistore.formats.detection import read_all
        from kistore.formats.importer import Importer
        from kistore.formats.options import options_from
        from kistore.results.writes import ObjectId

        with _disk_errors():
            batch = read_all(_flat(inputs), Importer(options_from(options), Batch(), no_progress))
        if batch.skipped and not batch.items:
            warn(f"skipped {batch.skipped[0].item}: {batch.skipped[0].reason}")
        return [ObjectId(digest, item.kind) for digest, item in batch.items.items()]

    @staticmethod
    def env() -> dict[str, Any]:
        """This machine as an environment manifest, with nothing in it that drifts."""
        from kistore.formats.this_machine import environment_here

        return environment_here()

    def claim(
        self,
        *refs: str | Sequence[str],
        baseline: str | Sequence[str],
        title: str | None = None,
        current: bool = False,
        checkout: PathLike | None = None,
    ) -> Written:
        """Freeze runs and their baseline, paired by group. Search filters may be among `refs`.

        A name means all of its revisions together, or with `current` only the current one.
        """
        from kistore.actions.claim import claim

        with self._open(checkout) as store:
            return claim(store, _flat(refs), _flat([baseline]), title, current)

    # Asking

    def show(self, ref: str, *, at: str | None = None) -> RecordView:
        """Any object, resolved: a RunView for a run, a ServingRunView for a serving run."""
        from kistore.query.records import subject_of, view_of

        return self._ask(lambda snapshot: view_of(snapshot, subject_of(snapshot, ref)), at)

    def bundle(self, ref: str, *, at: str | None = None) -> dict[str, Any]:
        """The object with its parts and metadata, in a form that `add` reads back."""
        from kistore.query.records import bundle_of, subject_of, view_of

        return self._ask(lambda now: bundle_of(now, view_of(now, subject_of(now, ref))), at)

    def cat(self, ref: str, *, at: str | None = None) -> bytes:
        """The stored bytes, exactly."""
        from kistore.query.records import stored_bytes

        return self._ask(lambda snapshot: stored_bytes(snapshot, ref), at)

    def cite(
        self, ref: str | RecordView, *, format: str = "text", at: str | None = None
    ) -> Citation:
        """A citation as text, bibtex, csl or markdown, of a record or of what `show` returned."""
        from kistore.actions.permalinks import permalink
        from kistore.text.citations import citation

        view = self.show(ref, at=at) if isinstance(ref, str) else ref
        return citation(view, permalink(self._repo.refreshed(), view), format)

    def rank(
        self,
        ref: str | None = None,
        *,
        by: str | None = None,
        limit: int | None = None,
        each: Callable[[Group], None] | None = None,
        checkout: PathLike | None = None,
        at: str | None = None,
    ) -> Ranking:
        """The groups that `ref` leads to, or all. `limit` caps the groups, and the runs in each.

        With by="series" it is a SeriesRanking. Groups that go to `each` are not kept in the result.
        """
        from kistore.query.rankings import GroupStream

        _refuse_negative(limit=limit)
        with self._open(checkout) as store:
            return store.ask(GroupStream(ref, by, limit, each), at)

    def search(
        self, query: str, *, limit: int | None = 20, offset: int = 0, at: str | None = None
    ) -> SearchResult:
        """The runs that match every word and filter, group by group and best first."""
        from kistore.query.search.finding import search
        from kistore.query.search.language import parse

        terms = parse(query)
        _refuse_negative(limit=limit, offset=offset)
        return self._ask(lambda snapshot: search(snapshot, terms, limit, offset), at, searches=True)

    def resolve(self, query: str, *, limit: int | None = 5, at: str | None = None) -> Resolution:
        """The best match of each group that meets a need, else of the nearest workloads."""
        from kistore.query.search.language import parse
        from kistore.query.search.resolving import resolve

        if not (terms := parse(query)):
            raise UsageError("say what you need, as in: rmsnorm gpu:H100 hidden=4096")
        _refuse_negative(limit=limit)
        return self._ask(lambda snapshot: resolve(snapshot, terms, limit), at, searches=True)

    def compare(self, *refs: str | Sequence[str], at: str | None = None) -> Comparison:
        """2 to 8 runs: each one's ratio to the first, or the fields that keep them apart."""
        from kistore.query.comparison import comparison

        return self._ask(lambda snapshot: comparison(snapshot, _flat(refs)), at)

    def history(self, ref: str, *, at: str | None = None) -> History:
        """The runs and records of the one group that `ref` leads to."""
        from kistore.query.history import history

        return self._ask(lambda snapshot: history(snapshot, ref), at)

    def serving(
        self,
        *query: str | Sequence[str],
        objective: str | None = None,
        constraints: str | Sequence[str] = (),
        limit: int | None = None,
        at: str | None = None,
    ) -> ServingResult:
        """Serving runs by cohort, ranked by `objective` or else by the Pareto frontier."""
        from kistore.query.serving.finding import serving
        from kistore.query.serving.language import parse

        _refuse_negative(limit=limit)
        parsed = parse(_flat(query), objective, _flat([constraints]))
        return self._ask(lambda snapshot: serving(snapshot, parsed, limit), at)

    def hardware(self, name: str | None = None, *, at: str | None = None) -> HardwareList:
        """How much was measured on each piece of hardware, or on those that `name` fits."""
        from kistore.query.coverage.hardware import hardware

        return self._ask(lambda snapshot: hardware(snapshot, name), at)

    def models(
        self, name: str | None = None, *, limit: int | None = None, at: str | None = None
    ) -> Models:
        """Every model; or one, with its best kernel for each operation and each cohort's best."""
        from kistore.query.coverage.models import models

        _refuse_negative(limit=limit)
        return self._ask(lambda snapshot: models(snapshot, name, slice(limit)), at)

    def records(
        self,
        ref: str | None = None,
        *,
        hardware: str | None = None,
        limit: int | None = None,
        at: str | None = None,
    ) -> Records:
        """Who holds the record of each group, or of those that `ref` leads to."""
        from kistore.query.coverage.records import ledger

        _refuse_negative(limit=limit)
        return self._ask(lambda snapshot: ledger(snapshot, ref, hardware).records(slice(limit)), at)

    def check(
        self,
        since: str,
        *,
        base: str | None = None,
        against: str | None = None,
        checkout: PathLike | None = None,
        threshold: float | str = 5,
        require_baseline: bool = False,
        fail_on_inconclusive: bool = False,
        metrics: str | Sequence[str] = (),
        at: str | None = None,
    ) -> CheckResult:
        """Judge the runs added since a commit of the store. `threshold` is in %.

        `base` is a commit of the code. `metrics` are further measurements to judge, such as memory.
        """
        from kistore.actions.check import check

        with self._open(checkout) as store:
            return check(
                store,
                since,
                base=base,
                against=against,
                threshold=threshold,
                metrics=_flat([metrics]),
                require_baseline=require_baseline,
                fail_on_inconclusive=fail_on_inconclusive,
                at=at,
            )

    def diff(
        self,
        old: str,
        new: str,
        query: str = "",
        *,
        project: str | None = None,
        metrics: str | Sequence[str] = (),
        threshold: float | str = 5,
        checkout: PathLike | None = None,
        at: str | None = None,
    ) -> Diff:
        """Two revisions or implementations, benchmark by benchmark. `query` is as for `search`."""
        from kistore.query.timeline.diff import diff
        from kistore.query.timeline.selection import Selection

        wanted, least = (
            Selection(query, project, _flat([metrics])),
            percentage("--threshold", threshold),
        )
        with self._open(checkout) as store:
            return store.ask(
                lambda now: diff(now, old, new, wanted, least), at, searches=bool(query)
            )

    def trend(
        self,
        query: str = "",
        *,
        project: str | None = None,
        branch: str | None = None,
        metrics: str | Sequence[str] = (),
        threshold: float | str = 5,
        checkout: PathLike | None = None,
        at: str | None = None,
    ) -> Trend:
        """Each benchmark over the revisions of `branch`, or of the main one, with its steps."""
        from kistore.query.timeline.selection import Selection
        from kistore.query.timeline.trend import trend

        wanted, least = (
            Selection(query, project, _flat([metrics])),
            percentage("--threshold", threshold),
        )
        with self._open(checkout) as store:
            return store.ask(
                lambda now: trend(now, wanted, branch, least), at, searches=bool(query)
            )

    def completions(self, start: str) -> list[str]:
        """References that begin so, as a shell completes them."""
        from kistore.query.refs import completions

        return self._ask(lambda snapshot: completions(snapshot, start), None)

    # Checking

    def verify(
        self,
        *,
        staged: bool = False,
        range: str | None = None,
        strict: bool = False,
        at: str | None = None,
    ) -> Verification:
        """Check the files, history and work tree; or only what is staged, or a range A..B."""
        from kistore.actions.verify import verify

        with self._open() as store:
            return verify(store, staged=staged, span=range, strict=strict, at=at)

    @staticmethod
    def verify_pack(path: PathLike, *, strict: bool = False) -> PackVerification:
        """Check a pack, and rank its runs from its own contents. Needs no store."""
        from kistore.actions.packing import verify_pack
        from kistore.formats.inputs import open_input

        return verify_pack(open_input(os.fspath(path)), strict=strict)

    def hooks_install(self, *, server: bool = False) -> Path:
        """Install pre-commit; or pre-receive, on a server or in a bare store."""
        from kistore.git.hooks import install_hook

        name = "pre-receive" if server or self._repo.is_bare else "pre-commit"
        with self._open() as store:
            return install_hook(store.repo, name)

    @staticmethod
    def hooks_run(name: str, updates: Iterable[str] = ()) -> Verification:
        """What a hook checks, in the repository that git runs it in. pre-receive has `updates`."""
        from kistore.actions.verify import run_hook

        with _disk_errors():
            return run_hook(name, updates)

    # Sharing

    def sync(self, remote: str | None = None, *, branch: str | None = None) -> SyncResult:
        """Fetch, verify, merge and push, trying again while others push first."""
        from kistore.actions.sync import sync

        with self._open() as store:
            return sync(store, remote, branch)

    def pack(self, *refs: str, output: PathLike, at: str | None = None) -> PackResult:
        """Write the records with their parts, labels, artifacts and rivals to one file."""
        from kistore.actions.packing import gather, write_pack

        with self._open() as store:
            return write_pack(store.ask(lambda snapshot: gather(snapshot, refs), at), Path(output))

    def export(self, output: PathLike, *, format: str, at: str | None = None) -> ExportResult:
        """Write the store out for other tools."""
        from kistore.actions.export import export
        from kistore.actions.output_file import is_stream
        from kistore.cache.opening import drop_if_damaged

        if is_stream(Path(output)):  # Damage met halfway would make it start again.
            drop_if_damaged(self._repo)
        return self._ask(lambda snapshot: export(snapshot, format, Path(output)), at)

    def site(
        self,
        folder: PathLike,
        *,
        base_url: str | None = None,
        only: str | None = None,
        at: str | None = None,
    ) -> SiteResult:
        """Write every page as a static file, or with only="trends" just the dashboards.

        Only files of an earlier build are replaced.
        """
        from kistore.actions import permalinks
        from kistore.web.site import build_site

        with self._open() as store:
            return build_site(
                store, Path(folder), permalinks.base_url(store.repo, base_url) or "", only, at
            )

    def serve(
        self,
        *,
        host: str = "127.0.0.1",
        port: int = 8000,
        allow_hosts: str | Sequence[str] = (),
        ready: Callable[[str], None] = print,
    ) -> None:
        """Serve the pages and the JSON API until interrupted. `ready` gets the address."""
        from kistore.actions.permalinks import base_url
        from kistore.web.server import serve

        ask = partial(self._ask, at=None, searches=True)
        ask(lambda _: None)  # A store that cannot be read fails here, not on each page.
        base = base_url(self._repo.refreshed())
        serve(ask, base, (host, port), _flat([allow_hosts]), ready)

    def mcp(self) -> None:
        """Serve the queries to an agent, on standard input and output, until the input ends."""
        from copy import copy

        def warning_to(warn: Callable[[str], None]) -> Store:
            twin = copy(self)
            twin._warn = warn
            return twin

        with self._open() as store:
            store.head()  # A missing store fails here, not on each call.
        from kistore.web.agents.server import serve

        serve(warning_to)

    # Trust

    def attest(
        self,
        ref: str | Sequence[str],
        *more: str,
        type: str,
        commit: str | None = None,
        note: str | None = None,
        rerun: str | None = None,
        evidence_url: str | None = None,
        observed: float | None = None,
        key: PathLike | None = None,
    ) -> Written:
        """Sign a statement about records, and the runs that the store's `commit` added.

        For a commit's runs alone, `ref` is []. `observed` is in the unit of the run's measurement.
        """
        from kistore.actions.attest import AttestationRequest, attest
        from kistore.actions.signed import key_for
        from kistore.trust.rulings import MAINTAINERS_WORD, WITHDRAWN

        request = AttestationRequest(
            type, _flat([ref, *more]), commit, note, evidence_url, observed, rerun
        )
        with self._open() as store:
            any_will_do = type in (*MAINTAINERS_WORD, WITHDRAWN)
            return attest(store, request, partial(key_for, store, key, any_will_do=any_will_do))

    def retract(
        self,
        ref: str | Sequence[str],
        *more: str,
        reason: str,
        replacement: str | None = None,
        commit: str | None = None,
        key: PathLike | None = None,
    ) -> Written:
        """Take runs, named as for `attest`, out of every answer. One may have a replacement."""
        from kistore.actions.attest import AttestationRequest, attest
        from kistore.actions.signed import key_for

        if not reason.strip():
            raise UsageError("a retraction needs a reason")
        kind = "retracted" if replacement is None else "superseded"
        request = AttestationRequest(
            kind, _flat([ref, *more]), commit, reason, replacement=replacement
        )
        with self._open() as store:
            return attest(store, request, partial(key_for, store, key, any_will_do=True))

    def reproduce(
        self,
        ref: PathLike,
        *,
        yes: bool = False,
        ask: Callable[[str], bool] | None = None,
        checkout: PathLike | None = None,
        hardware: str | None = None,
        rounds: int | None = None,
        timeout: float | None = None,
        key: PathLike | None = None,
    ) -> Reproduction:
        """Run the recipe of a run, a claim or a pack again, and sign the outcome.

        A recipe is someone else's code. It runs only with `yes`, or if `ask`, shown it, agrees.
        """
        from kistore.actions.reproduce import RerunRequest, reproduce
        from kistore.actions.signed import key_for

        def approve(recipe: str) -> None:
            if not (yes or (ask and ask(recipe))):
                raise UsageError("nothing was run: read the recipe, and give --yes if you trust it")

        with self._open(checkout) as store:
            signer = partial(key_for, store, key, any_will_do=True)
            request = RerunRequest(os.fspath(ref), approve, signer, hardware, rounds, timeout)
            return reproduce(store, request)

    def link(self, old: str, new: str, *, key: PathLike | None = None) -> Written:
        """Say that `new` continues `old`, so that check, diff and trend join their histories."""
        from kistore.actions.link import link

        with self._signing(key, any_will_do=True) as (store, signer):
            return link(store, old, new, signer)

    def trust_init(
        self,
        name: str,
        *,
        roles: str | Sequence[str] | None = None,
        tolerance: float = 5,
        keep: str | Sequence[str] = (),
        key: PathLike | None = None,
    ) -> Written:
        """Start the policy, with the signer as admin and in `roles` (all). `tolerance` is in %."""
        from kistore.actions.policy import start
        from kistore.trust.amendments import ROLES

        with self._signing(key) as (store, signer):
            return start(
                store, name, signer, _flat([roles or ROLES]), tolerance / 100, _flat([keep])
            )

    def trust_add(
        self,
        name: str,
        public_key: PathLike,
        *,
        roles: str | Sequence[str] = (),
        key: PathLike | None = None,
    ) -> Written:
        """Add an identity, or give one another key or role."""
        from kistore.actions.policy import grant

        with self._signing(key) as (store, signer):
            return grant(store, name, os.fspath(public_key), _flat([roles]), signer)

    def trust_revoke(
        self,
        name: str,
        *,
        public_key: PathLike | None = None,
        keep: str | Sequence[str] = (),
        key: PathLike | None = None,
    ) -> Written:
        """Revoke an identity's keys, or one. `keep` takes "all", "none" and attestations."""
        from kistore.actions.policy import revoke

        only = None if public_key is None else os.fspath(public_key)
        with self._signing(key) as (store, signer):
            return revoke(store, name, only, _flat([keep]), signer)

    def trust_merge(self, *, key: PathLike | None = None) -> Written:
        """Heal a forked policy chain."""
        from kistore.actions.policy import merge

        with self._signing(key) as (store, signer):
            return merge(store, signer)

    def trust_show(self, *, at: str | None = None) -> TrustView:
        """The policy that holds."""
        from kistore.query.attestations import trust_view

        return self._ask(trust_view, at)

    def trust_pin(self, ref: str) -> TrustView:
        """Make this clone trust a policy, and so its root."""
        from kistore.actions.policy import pin

        with self._open() as store:
            pin(store, ref)
        return self.trust_show()

    # What the methods share

    @contextmanager
    def _open(self, checkout: PathLike | None = None) -> Iterator[OpenStore]:
        with _disk_errors(), Objects(self._repo.refreshed()) as objects:
            objects.turn_to(located(objects))
            code = None if checkout is None else Path(checkout)
            store = OpenStore(objects, self._warn, self._progress, code)
            store.tidy()
            yield store

    def _ask(
        self, question: Callable[[Snapshot], T], at: str | None, *, searches: bool = False
    ) -> T:
        with self._open() as store:
            return store.ask(question, at, searches=searches)

    @contextmanager
    def _signing(
        self, key: PathLike | None, *, any_will_do: bool = False
    ) -> Iterator[tuple[OpenStore, str]]:
        from kistore.actions.signed import key_for

        with self._open() as store:
            yield store, key_for(store, key, any_will_do=any_will_do)
