"""Making a pack from a store, and checking one without a store."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from kistore.actions.output_file import replacing
from kistore.errors import InputError
from kistore.formats.inputs import Input
from kistore.formats.pack import Pack, decode, encode
from kistore.manifests import kinds
from kistore.manifests.canonical import dig, digest_of
from kistore.manifests.receipts import write_receipts
from kistore.query import refs
from kistore.query.claims import runs_of
from kistore.query.groups import RANKED_KINDS, groups_of
from kistore.query.judge import Judge
from kistore.query.loose import snapshot_of
from kistore.query.records import artifacts_of, part_of, parts_of, project_digest, view_of
from kistore.query.runs import runs_in
from kistore.query.snapshot import Snapshot
from kistore.storage import layout
from kistore.storage.audit import Audit
from kistore.storage.objects import FILE
from kistore.storage.policies import trouble_fault
from kistore.views.checks import FROM_LATER_VERSIONS, Fault, verdict
from kistore.views.packs import PackVerification
from kistore.views.writes import PackResult


def gather(judge: Judge, references: Sequence[str]) -> Pack:
    snapshot = judge.snapshot
    subjects = list(dict.fromkeys(d for ref in references for d in _subjects(snapshot, ref)))
    featured = [*subjects, *(run for digest in subjects for run in _claimed(snapshot, digest))]
    rivals = {rival for digest in featured for rival in _rivals(snapshot, digest)}
    policies = judge.chain.first_copy.keys() - judge.chain.inert(judge.trust).keys()
    members = _closure(judge, [*subjects, *rivals, *policies])
    stored = {digest: found for digest in sorted(members) if (found := snapshot.stored(digest))}
    blobs = snapshot.files.blobs([found.oid for found in stored.values()])
    files = {
        layout.path_of(found.kind, digest): data
        for (digest, found), data in zip(stored.items(), blobs, strict=True)
    }
    for digest in _artifacts(snapshot, featured):
        if (data := snapshot.files.artifact(digest)) is not None:
            files[layout.path_of(kinds.ARTIFACT, digest)] = data
    labels = {digest: label for digest in members if (label := snapshot.label(digest))}
    return Pack(snapshot.commit or "", subjects, files, labels)


def _subjects(snapshot: Snapshot, ref: str) -> list[str]:
    target = refs.resolve(snapshot, ref)
    if target.kind == refs.COHORT:
        return sorted(
            snapshot.column("SELECT digest FROM serving_runs WHERE cohort = ?", target.digest)
        )
    if target.kind == kinds.RUN or target.kind not in RANKED_KINDS:
        return [refs.resolve_object(snapshot, ref).digest]
    runs = [run for group in groups_of(snapshot, target)[1] for run in runs_in(snapshot, group.id)]
    if target.kind == kinds.IMPLEMENTATION:
        runs = [run for run in runs if run.implementation == target.digest]
    return sorted(run.digest for run in runs) or [target.digest]


def _claimed(snapshot: Snapshot, digest: str) -> list[str]:
    """A claim's runs are packed as fully as if each had been named."""
    spec = snapshot.spec(digest) if snapshot.kind(digest) == kinds.CLAIM else None
    return runs_of(spec) if spec else []


def _rivals(snapshot: Snapshot, digest: str) -> list[str]:
    return snapshot.column(
        """SELECT digest FROM runs WHERE grp = (SELECT grp FROM objects WHERE digest = ?1)
           UNION SELECT digest FROM serving_runs
           WHERE cohort = (SELECT cohort FROM serving_runs WHERE digest = ?1)""",
        digest,
    )


def _closure(judge: Judge, digests: Iterable[str]) -> set[str]:
    """With what they point at, what is said of them, and the runs that those sayings name."""
    snapshot, found, pending = judge.snapshot, set(), set(digests)
    while pending:
        found.add(digest := pending.pop())
        kind, spec = snapshot.kind(digest), snapshot.spec(digest)
        reached = [to for _, to in kinds.references(kind, spec)] if kind and spec else []
        reached += snapshot.column("SELECT digest FROM signed WHERE subject = ?", digest)
        named = [dig(spec, field) for field in ("subject", "rerun", "replacement")]
        named += [project_digest(snapshot, digest), snapshot.label(digest).get("supersededBy")]
        reached += filter(None, named)
        pending |= set(reached) - found
    return found


def _artifacts(snapshot: Snapshot, subjects: list[str]) -> set[str]:
    """Those of the subjects and their parts. A rival's are not needed to rank against it."""
    found = set()
    for digest in subjects:
        itself = part_of(snapshot, digest, kinds.ARTIFACT)
        parts = parts_of(snapshot, itself.kind, itself.spec) if itself.spec else {}
        found |= {
            digest,
            *(file.digest for file in artifacts_of(snapshot, [itself, *parts.values()])),
        }
    return found


def write_pack(pack: Pack, path: Path) -> PackResult:
    data = encode(pack)
    with replacing(path) as file:
        file.write(data)
    return PackResult(str(path), digest_of(data), len(data), len(pack.files), pack.subjects)


def verify_pack(source: Input, *, strict: bool) -> PackVerification:
    try:
        pack = decode(source)
    except InputError as error:
        fault = Fault("PACK", source.name, str(error).removeprefix(f"{source.name}: "))
        refused = verdict(0, [fault], (), frozenset())
        return PackVerification(**vars(refused), commit=None, subjects=[], policy_root=None)
    audit = Audit()
    for path in pack.files:
        audit.examine(path, FILE, pack.content(path))
    audit.follow(pack.files.__contains__)
    held = {layout.named_digest(path) for path in pack.files}
    audit.faults += [
        Fault("PACK", source.name, f"lacks {d}") for d in pack.subjects if d not in held
    ]
    receipts = {
        layout.path_of(kinds.RECEIPT, digest_of(data)): data
        for data in write_receipts(pack.labels, "1970-01-01T00:00Z")
    }
    with snapshot_of(pack.files | receipts, pack.commit) as snapshot:
        judge = Judge(snapshot)
        audit.faults += trouble_fault(judge.trust)
        result = audit.result(frozenset() if strict else FROM_LATER_VERSIONS)
        known = [(snapshot.kind(digest), digest) for digest in pack.subjects if result.ok]
        subjects = [view_of(judge, refs.Target(kind, digest)) for kind, digest in known if kind]
    return PackVerification(
        **vars(result), commit=pack.commit, subjects=subjects, policy_root=judge.trust.root
    )
