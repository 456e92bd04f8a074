"""Storing a batch: what is new, the receipts for its labels, and one commit."""

from collections import Counter
from dataclasses import dataclass, field
from itertools import groupby

from kistore.actions.add_warnings import warnings_for
from kistore.actions.open_store import OpenStore
from kistore.errors import InputError
from kistore.formats.batch import Batch
from kistore.git.store_commit import StoreCommit
from kistore.git.trees import staged_tree
from kistore.git.writer import Draft, writing
from kistore.manifests import instants, kinds, layout
from kistore.manifests.canonical import Json, digest_of, short
from kistore.manifests.labels import corrected, current_label, news
from kistore.manifests.receipts import write_receipts
from kistore.query.snapshot import Snapshot
from kistore.query.standings import Standings
from kistore.results.groups import Placing
from kistore.results.writes import AddResult, ObjectId, RunSummary
from kistore.text.words import counted

MOST_PLACED = 20
_MOST_SUMMED = 20_000


@dataclass
class Plan:
    files: dict[str, bytes] = field(default_factory=dict)
    added: list[ObjectId] = field(default_factory=list)
    existing: list[ObjectId] = field(default_factory=list)
    relabelled: list[str] = field(default_factory=list)
    missing: list[ObjectId] = field(default_factory=list)
    overruled: int = 0


def add_batch(
    store: OpenStore,
    batch: Batch,
    *,
    dry_run: bool = False,
    commit: bool = True,
    relabel: bool = False,
    key: str | None = None,
) -> AddResult:
    """With a `key`, the commit is signed."""
    plan, made = Plan(), None

    def draft(at: StoreCommit, is_head: bool = True) -> Draft:
        nonlocal plan
        plan = store.ask_at(at, lambda snapshot: _plan(snapshot, batch, relabel), is_head=is_head)
        return Draft(plan.files, _message(plan), key)

    head = store.head()
    if dry_run:
        draft(head)
    else:
        with writing(store.objects, store.progress) as writer:
            if commit:
                made = writer.commit(lambda _: draft(store.head()))
            else:
                staged = store.objects.records_in(staged_tree(store.repo))
                if (
                    changes := draft(StoreCommit(head.commit, staged), staged == head.records)
                ).files:
                    writer.stage(changes)
    if plan.overruled:
        store.warn(
            f"kept the earlier labels of {counted(plan.overruled, 'object')}; "
            "--relabel replaces them"
        )
    for warning in warnings_for(store, batch, None if key else made):
        store.warn(warning)
    store.warn_if_on_no_branch(made)
    runs = batch.digests(kinds.RUN)
    placings: list[Placing] = []
    summary = RunSummary(len(runs), None, None, None)
    if commit and not dry_run and 0 < len(runs) <= _MOST_SUMMED:
        placings, summary = store.ask(lambda snapshot: _standing(snapshot, runs))
    return AddResult(
        added=plan.added,
        existing=plan.existing,
        relabelled=plan.relabelled,
        missing=[part.digest for part in plan.missing],
        missing_parts=plan.missing,
        skipped=batch.skipped,
        commit=made,
        placings=placings,
        summary=summary,
        remarks=list(dict.fromkeys(batch.remarks)),
    )


def _plan(snapshot: Snapshot, batch: Batch, relabel: bool) -> Plan:
    plan = Plan(missing=_missing(snapshot, batch))
    stored = snapshot.tables.present_among(batch.items)
    for digest, (kind, data) in batch.items.items():
        if digest in stored:
            plan.existing.append(ObjectId(digest, kind))
        else:
            plan.added.append(ObjectId(digest, kind))
            plan.files[layout.path_of(kind, digest)] = data
    for digest, data in batch.artifacts.items():
        if snapshot.has_artifact(digest):
            plan.existing.append(ObjectId(digest, kinds.ARTIFACT))
        else:
            plan.added.append(ObjectId(digest, kinds.ARTIFACT))
            plan.files[layout.path_of(kinds.ARTIFACT, digest)] = data
    entries = dict(batch.labels)
    for digest in snapshot.tables.labelled_among(batch.labels):
        offered, earlier = entries.pop(digest), snapshot.entries(digest)
        known = current_label(earlier)
        if not relabel:
            plan.overruled += _is_overruled(known, offered)
            if fresh := news(known, offered):
                entries[digest] = fresh
        elif (label := corrected(known, offered)) != known:
            entries[digest] = label | {"replaces": sorted(entry.receipt for entry in earlier)}
    plan.relabelled = sorted(d for d in entries if d in stored or d not in batch.items)
    for data in write_receipts(entries, instants.now()):
        plan.files[layout.path_of(kinds.RECEIPT, digest_of(data))] = data
    return plan


def _is_overruled(known: Json, offered: Json) -> bool:
    told = ("name", "title", "labels", "project")
    return any(
        known.get(field, offered[field]) != offered[field] for field in told if field in offered
    )


def _missing(snapshot: Snapshot, batch: Batch) -> list[ObjectId]:
    """The references that dangle. One that resolves to the wrong kind is refused."""
    missing: dict[str, ObjectId] = {}
    for (target, pointer), origin in batch.references.items():
        found = batch.items[target].kind if target in batch.items else snapshot.kind(target)
        if found is None:
            missing[target] = ObjectId(target, pointer.kinds[0])
        elif found not in pointer.kinds:
            cause = kinds.wrong_kind(pointer, target, found)
            raise InputError(f"{origin}{'.' if origin.path else ': '}{cause}")
    return list(missing.values())


def _message(plan: Plan) -> str:
    if not plan.added:
        return f"Label {counted(len(plan.relabelled), 'record')}"
    runs = [item for item in plan.added if item.kind in (kinds.RUN, kinds.SERVING_RUN)]
    counts = Counter(item.kind for item in plan.added)
    contents = ", ".join(counted(count, kinds.noun(kind)) for kind, count in counts.items())
    main = runs or plan.added
    if len(main) > 1:
        return f"Add {counted(len(main), 'run' if runs else 'record')}\n\n{contents}"
    # No user's text goes in: hosts act on "fixes #1", "@name" and "[skip ci]" in a message.
    subject = f"Add {kinds.noun(main[0].kind)} {short(main[0].digest)}"
    return f"{subject}\n\n{main[0].digest}\n{contents}"


def _standing(snapshot: Snapshot, digests: list[str]) -> tuple[list[Placing], RunSummary]:
    runs = [run for digest in digests if (run := snapshot.tables.run(digest))]
    placings: dict[str, Placing] = {}
    first = excluded = groups = 0
    for group, members in groupby(sorted(runs), key=lambda run: run.grp):
        standings = Standings(snapshot, snapshot.tables.group(group))
        groups += 1
        for run in members:
            first += standings.ranks.get(run.digest) == 1
            excluded += run.digest not in standings.ranks
            if len(runs) <= MOST_PLACED:
                placings[run.digest] = standings.placing(run)
    ordered = [placings[digest] for digest in digests if digest in placings]
    return ordered, RunSummary(len(runs), groups, first, excluded)
