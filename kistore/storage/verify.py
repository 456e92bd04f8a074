"""The full check of a store: its committed files, its history and its checkout."""

from dataclasses import replace

from kistore.progress import Progress, tracked
from kistore.storage import layout
from kistore.storage.audit import Audit
from kistore.storage.history import losses, takings
from kistore.storage.inspection import fault
from kistore.storage.objects import Objects
from kistore.storage.repairs import with_repairs
from kistore.storage.revisions import Revision
from kistore.storage.worktree import check_work_tree
from kistore.views.checks import FROM_LATER_VERSIONS, Verification


def verify_store(
    objects: Objects, at: Revision, *, strict: bool, work_tree: bool, progress: Progress
) -> Verification:
    empty = objects.repo.empty_tree
    objects.prefetch(empty, at.records)
    audit = Audit(lambda path: objects.lookup(at.records, path) is not None)
    files = objects.with_contents(objects.changes(empty, at.records))
    for change, content in tracked(files, progress, "Checking"):
        assert change.new
        audit.examine(change.path, change.new.mode, content)
    for name in layout.SUPPORT_FILES.keys() - objects.entries(at.records).keys():
        audit.faults.append(fault("SUPPORT_FILE", name, "is missing"))
    reported = {found.path for found in audit.faults}
    lost = losses(objects, takings(objects, [at.commit]), at.records)
    audit.faults += [found for found in lost if found.path not in reported]
    if work_tree:
        audit.faults += check_work_tree(objects, at.records, reported)
    result = audit.result(frozenset() if strict else FROM_LATER_VERSIONS)
    return replace(result, faults=with_repairs(objects, result.faults))
