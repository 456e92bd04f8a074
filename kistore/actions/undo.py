"""Taking back an add that nobody else has seen."""

from kistore.actions.open_store import OpenStore
from kistore.errors import InputError, NotFoundError, StoreError
from kistore.git.objects import Objects
from kistore.git.plumbing import GitProgram
from kistore.git.repository import Repository
from kistore.git.writer import HeadMoved, writing
from kistore.manifests import kinds, layout
from kistore.results.writes import Undone

_RUNS = (kinds.RUN, kinds.SERVING_RUN)


def undo(store: OpenStore) -> Undone:
    objects, repo = store.objects, store.repo
    with writing(objects, store.progress) as writer:
        writer.refuse_if_unfinished()
        head = store.head().commit
        # `git revert` removes records, which no store may. Both commits go.
        is_reverted = objects.tree_of(head) == objects.tree_of(repo.resolve(f"{head}~2"))
        add = (repo.resolve(f"{head}^") if is_reverted else None) or head
        if not (paths := _added_by(objects, add)) or _is_shared(objects, add, paths):
            raise _refusal(objects)
        parent = repo.resolve(f"{add}^")
        assert parent
        try:
            writer.advance(head, parent, "undo")
        except HeadMoved:
            raise StoreError("another commit was made meanwhile, so nothing was undone") from None
    places = filter(None, map(layout.place_of, paths))
    return Undone(parent, add, sum(place.kind in _RUNS for place in places))


def _added_by(objects: Objects, commit: str) -> list[str]:
    """The paths in records/, if adding unsigned records is all that the commit did."""
    repo = objects.repo
    if repo.resolve(f"{commit}^2") or not (parent := repo.resolve(f"{commit}^")):
        return []
    changes = list(objects.changes(objects.tree_of(parent), objects.tree_of(commit)))
    paths = [
        c.path.removeprefix(f"{layout.ROOT}/")
        for c in changes
        if layout.holds(c.path) and not c.old
    ]
    places = [
        place for place in map(layout.place_of, paths) if place and place.kind not in kinds.SIGNED
    ]
    return paths if len(places) == len(changes) else []


def _is_shared(objects: Objects, commit: str, paths: list[str]) -> bool:
    """A sync from a detached HEAD sends the records without their commit."""
    repo = objects.repo
    remotes = ("refs/remotes", "refs/kistore/remotes")
    tips = set(repo.run("for-each-ref", "--format=%(objectname)", *remotes).split())
    # Others may have added the same parts, or even runs. A receipt has its own time in it.
    own = [path for path in paths if path.startswith(kinds.KINDS[kinds.RECEIPT].folder)] or paths
    stores = set(map(objects.records_at, tips))
    return (
        repo.is_bare
        or bool(repo.run("for-each-ref", "--contains", commit, *remotes))
        or any(objects.lookup(records, own[0]) for records in stores)
    )


def _refusal(objects: Objects) -> InputError | NotFoundError:
    repo = objects.repo
    before, now = (objects.records_at(repo.resolve(name)) for name in ("HEAD^", "HEAD"))
    places = (layout.place_of(change.path) for change in objects.changes(before, now))
    if not repo.resolve("HEAD^2") and any(place and place.kind in kinds.SIGNED for place in places):
        return InputError(
            "the last commit is a signed statement, and no add. To take back a link or an "
            "attestation: kistore attest REF --type withdrawn"
        )
    if not (add := _last_add(objects.repo)):
        return NotFoundError("there is no add to undo")
    paths = _added_by(objects, add)
    why = "has later commits on top of it"
    if objects.repo.is_bare:
        why = "is in a bare store, which others may have fetched"
    elif paths and _is_shared(objects, add, paths):
        why = "was shared"
    if not any(place and place.kind in _RUNS for place in map(layout.place_of, paths)):
        return InputError(f"the last add, {add[:8]}, {why}, and it has no run to retract")
    return InputError(
        f"the last add, {add[:8]}, {why}, so it stays. To take its runs out of every answer:\n"
        f'  kistore retract --commit {add[:12]} --reason "Added by mistake"'
    )


def _last_add(repo: Repository) -> str | None:
    """One that was made in this clone, if its reflog tells: a sync may have brought others'."""
    own = (
        repo.ask("log", "-g", "-n50", "--format=%H", "--grep-reflog=kistore: Add", repo.head, "--")
        or ""
    )
    graph = GitProgram(repo)
    if found := next(
        (commit for commit in own.split() if graph.is_ancestor(commit, repo.head)), None
    ):
        return found
    folders = (f"{layout.ROOT}/{kinds.KINDS[kind].folder}" for kind in _RUNS)
    return (
        repo.ask("rev-list", "-1", "--no-merges", "--min-parents=1", repo.head, "--", *folders)
        or None
    )
