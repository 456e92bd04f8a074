"""A claim's table and figure, from its runs as the store holds them now."""

from collections import defaultdict
from collections.abc import Iterable

from kistore.cache.rows import GroupRow, RunRow
from kistore.manifests import kinds
from kistore.manifests.canonical import Json, dig, short
from kistore.query.attestations import notices, signer_name
from kistore.query.groups import group_fields
from kistore.query.snapshot import Snapshot
from kistore.query.titles import contender_title, group_title
from kistore.ranking.measurement import speedup
from kistore.results.claims import ClaimRerun, ClaimRow, ClaimSide, ClaimView
from kistore.results.records import RecordFields
from kistore.trust.evidence import LEVELS, confirmed_level
from kistore.trust.statements import Statement

_MOST_NAMED = 5


def runs_of(spec: Json) -> list[str]:
    """The runs on both sides of a claim."""
    return [*spec["runs"], *spec["baseline"]]


def _by_group(runs: Iterable[RunRow]) -> defaultdict[int, list[RunRow]]:
    found = defaultdict(list)
    for run in runs:
        found[run.grp].append(run)
    return found


def flaw(run: RunRow) -> str | None:
    """Why no ratio can ever rest on this run."""
    if run.status != "passed":
        return f"has the status {run.status}"
    return None if run.value > 0 else f"has the value {run.value:g}, which gives no ratio"


def claim_view(snapshot: Snapshot, common: RecordFields) -> ClaimView:
    from statistics import geometric_mean  # Which is slow to load, and only a claim needs.

    spec = dig(common["manifest"], "spec")
    runs = {digest: run for digest in runs_of(spec) if (run := snapshot.tables.run(digest))}
    missing = [digest for digest in runs_of(spec) if digest not in runs]
    claimed, baseline = (
        _by_group(runs[digest] for digest in spec[side] if digest in runs)
        for side in ("runs", "baseline")
    )
    groups = {group.id: group for group in snapshot.tables.groups_among({*claimed, *baseline})}
    rows = [_row(snapshot, group, claimed[n], baseline[n]) for n, group in groups.items()]
    ratios = [row.speedup for row in rows if row.speedup is not None]
    is_whole = not missing and len(ratios) == len(rows)
    found = _capped([text for run in runs.values() for text in _run_notices(snapshot, run)])
    if missing:
        named = ", ".join(_capped([short(digest) for digest in missing]))
        found.append(f"Runs missing from the store: {named}. Add them to get the figure.")
    else:
        lopsided = (group for n, group in groups.items() if not (claimed[n] and baseline[n]))
        found += _capped([f"{group_title(snapshot, g)} has only one side." for g in lopsided])
    levels = (snapshot.evidence.level(groups[run.grp], run) for run in runs.values())
    doubters = {name for run in runs.values() for name in snapshot.evidence.doubters(run)}
    said = snapshot.evidence.attestations(common["digest"])
    doubters.update(snapshot.evidence.doubters_among(said))
    confirmed = confirmed_level(snapshot.evidence.confirmations_among(said)) or 0
    flags = {
        flag for run in runs.values() for flag in snapshot.evidence.flags(groups[run.grp], run)
    }
    makers = snapshot.label(common["digest"]).get("authors", ())
    common["missing"] = missing
    return ClaimView(
        **common,
        aggregation=spec["aggregation"],
        figure=geometric_mean(ratios) if is_whole else None,
        rows=rows,
        evidence=LEVELS[0 if missing else max(min(levels), confirmed)],
        notices=found,
        flags=sorted(flags | ({"could_not_reproduce"} if doubters else set())),
        disputed_by=sorted(doubters),
        authors=[name for one in makers if (name := one.get("name") or one.get("github"))],
        reruns=_reruns(snapshot, common["digest"], said),
    )


def _reruns(snapshot: Snapshot, digest: str, said: list[Statement]) -> list[ClaimRerun]:
    """Those of the same work, whoever signed them and wherever they ran."""
    standing = [
        s for s in said if "rerun" in s.spec and not snapshot.evidence.rulings.is_withdrawn(s)
    ]
    if not standing:
        return []
    from kistore.query.claim_reruns import table_of

    claim, found = table_of(snapshot, digest), []
    for statement in standing:
        rerun = table_of(snapshot, statement.spec["rerun"])
        if (
            claim
            and rerun
            and rerun.work == claim.work
            and not rerun.runs & snapshot.evidence.removed
        ):
            names = {snapshot.title(group.environment, kinds.ENVIRONMENT) for group in rerun.rows}
            found.append(
                ClaimRerun(
                    digest=statement.spec["rerun"],
                    figure=rerun.figure,
                    hardware=", ".join(sorted(names)),
                    signer=signer_name(snapshot, statement.key),
                    confirms=bool(snapshot.evidence.confirmations_among([statement])),
                )
            )
    return found


def _row(
    snapshot: Snapshot, group: GroupRow, claimed: list[RunRow], baseline: list[RunRow]
) -> ClaimRow:
    ours, theirs = _side(snapshot, claimed), _side(snapshot, baseline)
    head = group_fields(snapshot, group)
    ratio = None
    if ours.value and theirs.value:
        ratio = speedup(ours.value, theirs.value, group.direction)
    reasons = {
        reason for run in claimed + baseline for reason in snapshot.evidence.run_exclusions(run)
    }
    doubters = {name for run in claimed + baseline for name in snapshot.evidence.doubters(run)}
    return ClaimRow(
        **head,
        claimed=ours,
        baseline=theirs,
        speedup=ratio,
        excluded=sorted(reasons),
        disputed_by=sorted(doubters),
    )


def _side(snapshot: Snapshot, runs: list[RunRow]) -> ClaimSide:
    values = [] if any(map(flaw, runs)) else sorted(run.value for run in runs)
    titles = sorted({contender_title(snapshot, run) for run in runs})
    # Halved before they are summed, so that no finite values give an infinite median.
    value = values[(len(values) - 1) // 2] / 2 + values[len(values) // 2] / 2 if values else None
    return ClaimSide([run.digest for run in runs], titles, value)


def _run_notices(snapshot: Snapshot, run: RunRow) -> list[str]:
    name = f"Run {short(run.digest)}"
    found = [f"{name} {cause}."] if (cause := flaw(run)) else []
    if run.digest in snapshot.evidence.removed:
        found += [f"{name} no longer stands. {text}" for text in notices(snapshot, run.digest)]
    if doubters := snapshot.evidence.doubters(run):
        found.append(f"{name} could not be reproduced by {', '.join(doubters)}.")
    return found


def _capped(items: list[str]) -> list[str]:
    rest = len(items) - _MOST_NAMED
    return items if rest <= 1 else [*items[:_MOST_NAMED], f"and {rest:,} more"]
