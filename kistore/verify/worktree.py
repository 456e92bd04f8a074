"""Comparing the files in a checkout with the committed ones."""

import os
import shlex
from collections.abc import Iterator
from dataclasses import replace

from kistore.git.objects import FILE, SYMLINK, TREE, Content, Entry, Objects, content_of
from kistore.manifests import layout
from kistore.results.verification import Fault
from kistore.verify.audit import Audit
from kistore.verify.inspection import fault, git_command


def check_work_tree(objects: Objects, records: str, unsound: set[str]) -> list[Fault]:
    """Faults of the checkout alone. `unsound` are the committed paths already reported.

    Every file is read: git's own shortcut trusts sizes and times.
    """
    repo = objects.repo
    if repo.work_tree is None:
        return []
    root = os.path.join(repo.work_tree, layout.ROOT)
    if not (repo.index_file.exists() or os.path.lexists(root)):
        return [Fault("NOT_SEEN", "work tree", "nothing is checked out, so only commits were read")]
    if os.path.islink(root):
        return [Fault("SYMLINK", layout.ROOT, "is a symlink in the work tree", "replace it")]
    audit = Audit()
    absent = []
    for path, committed, found in _walk(objects, root, "", records):
        if found is None:
            absent.append(path)
            continue
        mode, content = _read(found)
        named = layout.named_digest(path)
        is_as_committed = committed and content and content.digest == named
        if not (is_as_committed or (committed and f"{layout.ROOT}/{path}" in unsound)):
            audit.examine(path, mode, content)
    audit.follow(
        lambda path: bool(objects.lookup(records, path)) or os.path.isfile(f"{root}/{path}")
    )
    sparse = _left_out_by_sparse_checkout(objects) if absent else set()
    for path in absent:
        if path not in sparse and f"{layout.ROOT}/{path}" not in unsound:
            audit.faults.append(fault("REMOVED", path, "is missing"))
    return [_as_work_tree_fault(objects, records, found) for found in audit.faults]


def _as_work_tree_fault(objects: Objects, records: str, found: Fault) -> Fault:
    committed = objects.lookup(records, found.path.removeprefix(f"{layout.ROOT}/"))
    fix = git_command("checkout HEAD", found.path) if committed else f"rm {shlex.quote(found.path)}"
    return replace(found, message=f"in the work tree, {found.message}", fix=fix)


def _walk(
    objects: Objects, root: str, prefix: str, tree: str | None
) -> Iterator[tuple[str, Entry | None, os.DirEntry[str] | None]]:
    """Each file that is committed, on disk, or both."""
    committed = objects.entries(tree) if tree else {}
    folder = f"{root}/{prefix}".rstrip("/")
    on_disk = {}
    if os.path.isdir(folder) and not os.path.islink(folder):
        on_disk = {found.name: found for found in os.scandir(folder)}
    for name in sorted(committed.keys() | on_disk.keys()):
        entry, found = committed.get(name), on_disk.get(name)
        subtree = entry.oid if entry and entry.mode == TREE else None
        is_folder = found is not None and found.is_dir(follow_symlinks=False)
        if subtree or is_folder:
            yield from _walk(objects, root, f"{prefix}{name}/", subtree)
        entry, found = (None if subtree else entry), (None if is_folder else found)
        if entry or found:
            yield prefix + name, entry, found


def _read(found: os.DirEntry[str]) -> tuple[str, Content | None]:
    if not found.is_file(follow_symlinks=False):
        return (SYMLINK if found.is_symlink() else ""), None
    with open(found.path, "rb", buffering=0) as file:
        return FILE, content_of(file, os.fstat(file.fileno()).st_size)


def _left_out_by_sparse_checkout(objects: Objects) -> set[str]:
    listed = objects.repo.run("ls-files", "-z", "-t", "--", layout.ROOT).split("\0")
    return {item.removeprefix(f"S {layout.ROOT}/") for item in listed if item.startswith("S ")}
