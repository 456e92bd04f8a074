"""What an add assumed, or brought in to no effect."""

from collections.abc import Iterator

import orjson

from kistore.actions.open_store import OpenStore
from kistore.formats.batch import Batch
from kistore.manifests import kinds
from kistore.manifests.canonical import dig, short
from kistore.manifests.labels import NOTICE_FIELDS, PROGRAM
from kistore.query.snapshot import Snapshot
from kistore.ranking.measurement import STATED
from kistore.text.words import counted

_MOST_UNITS_NAMED, _MOST_LOOKED_AT = 5, 500


def warnings_for(store: OpenStore, batch: Batch, commit: str | None) -> Iterator[str | None]:
    yield from batch.warnings
    yield _about_direction(batch)
    programs = {d: p for d, label in batch.labels.items() if (p := dig(label, "notes", PROGRAM))}
    if commit and programs:
        yield store.ask(lambda snapshot: _about_programs(snapshot, programs))
    if commit and (notices := _notices_in(batch)):
        yield store.ask(lambda snapshot: _about_notices(snapshot, notices))


def _about_direction(batch: Batch) -> str | None:
    if not batch.undirected:
        return None
    units = ", ".join(f'"{unit}"' for unit in sorted(batch.undirected)[:_MOST_UNITS_NAMED])
    if (rest := len(batch.undirected) - _MOST_UNITS_NAMED) > 0:
        units += f" and {counted(rest, 'more unit')}"
    return (
        f"nothing says which way is better in {units}, so lower is assumed. Say which with "
        "--direction lower or --direction higher; in a manifest, end the metric's name in "
        f"{' or '.join(STATED.values())}"
    )


def _about_programs(snapshot: Snapshot, programs: dict[str, str]) -> str | None:
    """One add keeps two programs' benchmarks of one name apart. Two adds cannot."""
    for digest, program in list(programs.items())[:_MOST_LOOKED_AT]:
        run = snapshot.tables.run(digest)
        for other in snapshot.tables.runs_of([run.implementation]) if run else ():
            theirs = dig(snapshot.label(other.digest), "notes", PROGRAM)
            if run and other.grp == run.grp and theirs not in (None, program):
                return (
                    f"{program} and {theirs} have a benchmark of one name, and now share its "
                    "history. If they differ, undo this and add both files in one command"
                )
    return None


def _notices_in(batch: Batch) -> list[str]:
    """The attestations, and the runs whose labels take them back."""
    labelled = [
        d for d, label in batch.labels.items() if not label.keys().isdisjoint(NOTICE_FIELDS)
    ]
    receipts = (orjson.loads(batch.items[d].data)["spec"] for d in batch.digests(kinds.RECEIPT))
    entries = (entry for spec in receipts for entry in spec["entries"])
    labelled += [entry["digest"] for entry in entries if not entry.keys().isdisjoint(NOTICE_FIELDS)]
    return [*batch.digests(kinds.ATTESTATION), *labelled]


def _about_notices(snapshot: Snapshot, digests: list[str]) -> str | None:
    """Each store has its own policy, so what counted where it came from may not count here."""
    lapsed, ignored = set(snapshot.evidence.rulings.lapsed), []
    for digest in digests:
        if snapshot.kind(digest) == kinds.ATTESTATION:
            statement = snapshot.tables.statement(digest)
            is_dispute = statement.spec["type"] == "could_not_reproduce"
            if digest in lapsed or (
                is_dispute and not snapshot.evidence.doubters_among([statement])
            ):
                ignored.append(statement.spec["subject"])
        elif digest in lapsed:
            ignored.append(digest)
    if not ignored:
        return None
    return (
        f"{counted(len(set(ignored)), 'record')} came retracted or disputed by someone whose word "
        f"does not count in this store; see `kistore show {short(min(ignored))}`"
    )
