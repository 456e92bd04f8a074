"""Finding the store at a revision. The format file is read before anything else."""

from typing import NamedTuple

from kistore.errors import NotFoundError, StoreError
from kistore.git.objects import Objects
from kistore.manifests import layout


class StoreCommit(NamedTuple):
    commit: str
    records: str


def commit_named(objects: Objects, name: str) -> str:
    if commit := objects.repo.resolve(name):
        return commit
    shallow = objects.repo.shallow_commits()
    advice = "; this clone is shallow, so try `git fetch --unshallow`" if shallow else ""
    raise NotFoundError(f'"{name}" names no commit in this repository{advice}')


def store_at(objects: Objects, at: str | None = None) -> StoreCommit:
    """The store at HEAD, or at `at`, where a commit from before the store is an empty one."""
    if at is not None:
        commit = commit_named(objects, at)
        records = objects.records_at(commit)
        check_format(objects, records)
        return StoreCommit(commit, records)
    head = objects.find(objects.repo.head)
    records = objects.records_at(head[0] if head else None)
    if head is None or not holds_store(objects, records):
        raise StoreError(_no_store(objects, has_commits=head is not None))
    check_format(objects, records)
    return StoreCommit(head[0], records)


def holds_store(objects: Objects, records: str) -> bool:
    """Any other project may have a records/ folder; a store that lost its format file is one."""
    entries = objects.entries(records)
    return "format" in entries or (".gitattributes" in entries and "receipts" in entries)


def check_format(objects: Objects, records: str) -> None:
    entry = objects.entries(records).get("format")
    if entry and entry.is_file:
        layout.refuse_newer(layout.format_number(objects.content(entry.oid).data or b""))


def _no_store(objects: Objects, has_commits: bool) -> str:
    repo = objects.repo
    if not has_commits and (branches := repo.run("branch", "--format=%(refname)").split()):
        return (
            f"HEAD in {repo.directory} is on {repo.branch()}, which has no commits: "
            f"point it at the store's branch, as in `git symbolic-ref HEAD {branches[0]}`"
        )
    return (
        f"{repo.directory} has no committed {layout.ROOT}/format: run `kistore init`, or "
        "`kistore init --branch kistore` to keep results beside code. If they are on a branch that "
        "this clone lacks, `git fetch origin kistore:kistore`"
    )
