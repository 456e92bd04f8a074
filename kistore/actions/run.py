"""Measuring with the user's own harness: here, or here and at another revision in turn."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import fields, replace
from pathlib import Path
from typing import Any, NamedTuple

from kistore.actions.add import add_batch
from kistore.actions.init import scratch_store
from kistore.actions.open_store import OpenStore
from kistore.errors import InputError, NotFoundError, StoreError, UsageError
from kistore.formats import registry
from kistore.formats.batch import Batch
from kistore.formats.harness.checkout import Checkout, read_checkout
from kistore.formats.options import options_from
from kistore.git.repository import Git, Repository
from kistore.git.store_commit import holds_store
from kistore.manifests import kinds
from kistore.manifests.canonical import hex_of, present
from kistore.measuring.harness import Harness, Job
from kistore.measuring.own_code import import_first_from, turn_to_own_code
from kistore.measuring.privacy import relative
from kistore.measuring.rounds import USUAL_LIMIT, in_turn
from kistore.measuring.toolchain import is_in_environment
from kistore.measuring.worktrees import checked_out
from kistore.query.series_rankings import ranking_with
from kistore.query.timeline.absences import new_setting
from kistore.query.timeline.diff import diff_from_previous, diff_of_runs
from kistore.query.timeline.revisions import Revision
from kistore.results.measuring import PairedResult, RunResult
from kistore.results.timeline import Diff
from kistore.results.writes import AddResult
from kistore.text.words import counted

_MOST_RANKED = 500


class RunRequest(NamedTuple):
    """`threshold` is a fraction. `label` is given the runs before they are stored."""

    command: Sequence[str]
    setup: str | None
    rounds: int | None
    timeout: float | None
    threshold: float
    dry_run: bool
    options: Mapping[str, Any]
    label: Callable[[Batch], None]


def run(store: OpenStore, request: RunRequest) -> RunResult:
    harness = _here(request)
    if not request.dry_run:
        store.head()
    harness.set_up()
    batches = []
    for number in range(request.rounds or 1):
        store.progress("Measuring", number, request.rounds or 1)
        batches.append(harness.measure())
    runs = _runs_in(batches)
    with _keeping(store, not request.dry_run) as kept:
        added = _stored(kept, batches, request, is_kept=kept is store)
        ranking = kept.ask(lambda snapshot: ranking_with(snapshot, runs, _MOST_RANKED))
        change = kept.ask(lambda snapshot: diff_from_previous(snapshot, runs, request.threshold))
        if change is None:
            store.warn(kept.ask(lambda snapshot: new_setting(snapshot, runs)))
    if not request.dry_run:
        _after_storing(store, harness)
    return RunResult(**_fields(added), rounds=len(batches), ranking=ranking, since_previous=change)


def run_against(store: OpenStore, request: RunRequest, against: str) -> PairedResult:
    new = _here(request)
    if new.checkout.commit is None:
        raise UsageError("--against takes a revision of the code: run this in its git checkout")
    code = Repository(new.root)
    if not (commit := code.resolve(against) or code.resolve(f"refs/remotes/origin/{against}")):
        advice = "; this clone is shallow, so fetch it first" if code.shallow_commits() else ""
        raise NotFoundError(f'--against "{against}" names no commit in {new.root}{advice}')
    keeps = not request.dry_run and _can_keep(store, code)
    with checked_out(code, commit) as root:
        branch = against if code.resolve(f"refs/heads/{against}") else None
        checkout = read_checkout(str(root))._replace(project=new.checkout.project, branch=branch)
        options = {n: v for n, v in new.job.options.items() if n not in ("branch", "source_commit")}
        old = Harness(new.job._replace(options=options), root, checkout, against)
        # The user's own comes last, so that whatever a set-up installs ends up pointing at it.
        old.set_up()
        new.set_up()
        caveats = list(turn_to_own_code(old, new.root, against))
        # The same for the user's side, where an installed copy may be out of date.
        old.imports = new.imports
        import_first_from(new, new.imports)
        if (old.checkout.commit, None) == (new.checkout.commit, new.checkout.edits):
            caveats = [f"Both sides are the same code: {against} is your commit, with no edits."]
        rounds = in_turn(old, new, request.rounds or USUAL_LIMIT, request.threshold, store.progress)
    sides = _runs_in(rounds.old), _runs_in(rounds.new)
    with _keeping(store, keeps) as kept:
        added = _stored(kept, [*rounds.old, *rounds.new], request, is_kept=keeps)
        found = kept.ask(lambda now: diff_of_runs(now, *sides, rounds.judged, request.threshold))
    if keeps:
        _after_storing(store, new)
    if any(row.verdict == "inconclusive" for row in found.rows):
        caveats.append(
            f"Some are unclear after {counted(len(rounds.new), 'round')}, and fail nothing."
        )
    found = replace(found, caveats=[*caveats, *found.caveats])
    return PairedResult(
        **_fields(added),
        **_fields(replace(found, old=_revision(old.checkout), new=_revision(new.checkout))),
        rounds=len(rounds.new),
        ok=all(row.verdict != "regression" for row in found.rows),
    )


def _here(request: RunRequest) -> Harness:
    """Everything that can be refused is, before the command takes its time."""
    if not request.command:
        raise UsageError("name the command, as in: kistore run -- pytest --benchmark-json {out}")
    if not all(limit is None or 0 < limit < 1e9 for limit in (request.rounds, request.timeout)):
        raise UsageError("--rounds and --timeout must be above 0")
    given = options_from(request.options)
    if given.format:
        registry.reader(given.format)
    folder = Path(given.checkout or ".").resolve()
    try:
        root, checkout = Repository(folder).work_tree or folder, read_checkout(str(folder))
    except (StoreError, InputError):
        if given.checkout:
            raise InputError(
                f"--checkout: {given.checkout} is not a git checkout with a commit"
            ) from None
        root, checkout = folder, Checkout()
    folder = Path.cwd() if Path.cwd().is_relative_to(root) else folder
    program, *arguments = request.command
    # The other checkout will lack a virtual environment that lies in this one.
    if "/" in program and is_in_environment(folder / program):
        program = os.path.normpath(folder / program)
    options = present(repository=checkout.repository) | {
        name: value for name in request.options if (value := getattr(given, name)) is not None
    }
    job = Job(
        [relative(word, root, folder) for word in (program, *arguments)],
        request.setup and relative(request.setup, root, folder),
        folder.relative_to(root).as_posix(),
        options,
        request.timeout,
    )
    return Harness(job, root, checkout)


def _can_keep(store: OpenStore, code: Repository) -> bool:
    """The comparison needs no store, so it goes ahead where its runs cannot be kept."""
    if not holds_store(store.objects, store.objects.records_at(store.repo.resolve("HEAD"))):
        store.warn("there is no store here, so nothing is kept: `kistore init --branch kistore`")
        return False
    store.head()
    if store.repo.work_tree == code.work_tree and code.is_bisecting:
        store.warn("nothing is kept during a bisect, which a commit here would lead astray")
        return False
    return True


@contextmanager
def _keeping(store: OpenStore, keeps: bool) -> Iterator[OpenStore]:
    if keeps:
        yield store
    else:
        with scratch_store(store) as scratch:
            yield scratch


def _runs_in(batches: Sequence[Batch]) -> set[str]:
    return {digest for batch in batches for digest in batch.digests(kinds.RUN, kinds.SERVING_RUN)}


def _stored(
    store: OpenStore, batches: Sequence[Batch], request: RunRequest, *, is_kept: bool
) -> AddResult:
    whole = Batch.of(batches)
    request.label(whole)
    added = add_batch(store, whole)
    return added if is_kept else replace(added, commit=None)


def _after_storing(store: OpenStore, harness: Harness) -> None:
    if harness.checkout.commit:
        store.remember_checkout(harness.root)
    # Edits are the usual state of work, and the runs' titles say so already.
    if (gap := harness.recipe.gap) and not harness.checkout.edits:
        store.warn(f"nobody can reproduce this: {gap}")
    words = " ".join([harness.job.setup or "", *harness.job.command]).split()
    files = [
        f":(literal){w}"
        for w in words
        if not os.path.isabs(w) and os.path.isfile(harness.folder / w)
    ]
    if files and (
        new := Git(harness.folder).ask("ls-files", "-o", "--exclude-standard", "--", *files)
    ):
        first = new.splitlines()[0]
        store.warn(f"{first} is not in git: unless it is built, nobody can reproduce this")


def _revision(checkout: Checkout) -> str:
    return str(Revision(checkout.commit or "", checkout.edits and hex_of(checkout.edits)))


def _fields(result: AddResult | Diff) -> dict[str, Any]:
    return {field.name: getattr(result, field.name) for field in fields(result)}
