"""The full check of a store: its committed files, its history and its checkout."""

from dataclasses import replace

from kistore.git.chunks import chunks, on_all_cores
from kistore.git.objects import Change, Objects
from kistore.git.pin import read_pin
from kistore.git.store_commit import StoreCommit
from kistore.manifests import kinds, layout
from kistore.manifests.canonical import Json
from kistore.manifests.files import is_hosted, raw_files_in
from kistore.manifests.labels import NOTICE_FIELDS
from kistore.manifests.validation import Record
from kistore.progress import Progress
from kistore.results.verification import FROM_LATER_VERSIONS, Fault, Verification
from kistore.trust.chain import Chain, Pin
from kistore.trust.rulings import Rulings
from kistore.trust.statements import Statement, read_statement
from kistore.verify.audit import Audit
from kistore.verify.inspection import fault
from kistore.verify.policies import inert_faults, trouble_fault
from kistore.verify.removals import lost_files, removals_in
from kistore.verify.repairs import with_repairs
from kistore.verify.worktree import check_work_tree


class _Signatures:
    """What decides trust, gathered while the files go by."""

    def __init__(self) -> None:
        self._signed: dict[str, list[Statement]] = {kind: [] for kind in kinds.SIGNED}
        self._imported: dict[str, Json] = {}

    def note(self, record: Record) -> None:
        if record.kind in kinds.SIGNED:
            self._signed[record.kind].append(read_statement(record.data))
        elif record.kind == kinds.RECEIPT:
            for entry in record.spec["entries"]:
                if not entry.keys().isdisjoint(NOTICE_FIELDS):
                    self._imported[entry["digest"]] = entry

    def absorb(self, other: "_Signatures") -> None:
        self._imported |= other._imported
        for kind, statements in other._signed.items():
            self._signed[kind] += statements

    def faults(self, pin: Pin | None, *, is_head: bool) -> list[Fault]:
        chain = Chain(self._signed[kinds.POLICY])
        trust = chain.trust(pin, is_head=is_head)
        lapsed = [
            fault(
                "LAPSED",
                layout.path_of(
                    kinds.RUN if digest in self._imported else kinds.ATTESTATION, digest
                ),
                "this retraction is not in force: no maintainer signed it, and no policy keeps it",
            )
            for digest in Rulings(trust, self._signed[kinds.ATTESTATION], self._imported).lapsed
        ]
        return [*trouble_fault(trust), *inert_faults(chain, trust).values(), *lapsed]


def _examine(
    objects: Objects, changes: list[Change]
) -> tuple[Audit, _Signatures, list[tuple[str, str]]]:
    """Last come the paths of runs, each with an artifact that the store should have for it."""
    audit, signatures, files = Audit(), _Signatures(), []
    for change, content in objects.with_contents(changes):
        assert change.new
        if record := audit.examine(change.path, change.new.mode, content):
            signatures.note(record)
            named = raw_files_in(record.spec) if record.kind == kinds.RUN else ()
            files += [(change.path, file["digest"]) for file in named if not is_hosted(file)]
    return audit, signatures, files


def verify_store(
    objects: Objects, at: StoreCommit, *, strict: bool, work_tree: bool, progress: Progress
) -> Verification:
    empty = objects.repo.empty_tree
    objects.prefetch(empty, at.records)
    # Hashes of the paths, as the paths themselves would take most of the memory allowed.
    held = {hash(change.path) for change in objects.changes(empty, at.records)}
    audit, signatures = Audit(), _Signatures()
    jobs = ((chunk,) for chunk in chunks(objects, objects.changes(empty, at.records)))
    for _, (found, signed, files) in on_all_cores(objects, _examine, jobs):
        progress("Checking", audit.objects, len(held))
        found.follow(lambda path: hash(path) in held)
        audit.absorb(found)
        for path, digest in files:
            if hash(layout.path_of(kinds.ARTIFACT, digest)) not in held:
                audit.missing.add(digest)
                message = f"names the artifact {digest}, which the store lacks"
                audit.faults.append(fault("MISSING_ARTIFACT", path, message))
        signatures.absorb(signed)
    for name in layout.SUPPORT_FILES.keys() - objects.entries(at.records).keys():
        audit.faults.append(fault("SUPPORT_FILE", name, "is missing"))
    reported = {found.path for found in audit.faults}
    lost = lost_files(objects, removals_in(objects, [at.commit]), at.records)
    audit.faults += [found for found in lost if found.path not in reported]
    if objects.repo.shallow_commits():
        message = "this clone is shallow, so what was removed before its first commit is unknown"
        audit.faults.append(Fault("NOT_SEEN", "history", message, "git fetch --unshallow"))
    if work_tree:
        audit.faults += check_work_tree(objects, at.records, reported)
    audit.faults += signatures.faults(read_pin(objects.repo), is_head=work_tree)
    doubtful = frozenset() if strict else FROM_LATER_VERSIONS | {"POLICY_INERT"}
    result = audit.result(doubtful)
    return replace(result, faults=with_repairs(objects, result.faults))
