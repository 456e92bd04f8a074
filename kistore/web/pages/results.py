"""What a part's page shows of its runs: a line for each group, and an operation's leaders."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from kistore.cache.rows import GroupRow, RunRow
from kistore.manifests import kinds
from kistore.manifests.canonical import Json
from kistore.query.groups import ranked_groups_of
from kistore.query.refs import Target
from kistore.query.snapshot import Snapshot
from kistore.query.standings import Standings
from kistore.query.titles import contender_titles, group_title, measure_of, suite_note, unique
from kistore.ranking.measurement import metric_from_key
from kistore.results.records import RecordView
from kistore.text.quantities import advantage, told_apart
from kistore.text.words import counted, shared_flags, some_of, why_left_out
from kistore.trust.evidence import LEVELS
from kistore.web.addresses import group_address
from kistore.web.charts import Plot
from kistore.web.contenders import Contender, Contenders
from kistore.web.operation_charts import OperationCharts
from kistore.web.pages.request import PAGE_SIZE, PageRequest

_MOST_NAMED, _MOST_PLOTS = 3, 36


class NamedRun(NamedTuple):
    digest: str
    title: str
    value: str
    evidence: str
    flags: list[str]


class GroupLine(NamedTuple):
    """`runs` are its winners, or one implementation's best; `standing` sets them against rivals."""

    address: str
    title: str
    setting: str
    runs: list[NamedRun]
    standing: str
    left_out: str


class Leader(NamedTuple):
    contender: Contender
    record: str
    flags: list[str]


class Panel(NamedTuple):
    """An operation's groups of one protocol, environment and metric. Only like shares a chart."""

    hardware: str
    measure: str
    leaders: list[Leader]
    plots: list[Plot]
    notes: list[str]


def results_of(request: PageRequest, part: RecordView) -> Json:
    site, snapshot = request.site, request.snapshot
    # A protocol or an environment may be shared by every group there is.
    is_shared = part.kind in (kinds.PROTOCOL, kinds.ENVIRONMENT)
    limit = request.page_number * PAGE_SIZE if is_shared else None
    total, groups = ranked_groups_of(snapshot, [Target(part.kind, part.digest)], limit)
    window, pager = request.window(total)
    settings = _Settings(snapshot, groups)
    if part.kind == kinds.OPERATION:
        groups.sort(key=settings.order)
        every = [site.standings(group.id) for group in groups]
        shown, panels = every[window], _panels(snapshot, every, settings)
    else:
        shown, panels = [site.standings(group.id) for group in groups[window]], []
    own = part.digest if part.kind == kinds.IMPLEMENTATION else None
    titles = unique({s.group.workload: group_title(snapshot, s.group) for s in shown})
    if part.kind == kinds.OPERATION:
        titles = {key: title.removeprefix(f"{part.title} · ") for key, title in titles.items()}
    lines = [_line(s, titles[s.group.workload], settings.of(s.group), own) for s in shown]
    return {
        "total": total,
        "lines": lines,
        "shared_flags": shared_flags([run.flags for line in lines for run in line.runs]),
        "panels": panels,
        "pager": pager,
    }


class _Settings:
    """Where and how groups were measured, in words that tell them apart."""

    def __init__(self, snapshot: Snapshot, groups: Sequence[GroupRow]) -> None:
        def titles(digests: set[str], kind: str) -> dict[str, str]:
            return unique({digest: snapshot.title(digest, kind) for digest in digests})

        self._snapshot = snapshot
        self.hardware = titles({group.environment for group in groups}, kinds.ENVIRONMENT)
        self._protocols = titles({group.protocol for group in groups}, kinds.PROTOCOL)

    def measure(self, group: GroupRow) -> str:
        protocol = f" · {self._protocols[group.protocol]}" if len(self._protocols) > 1 else ""
        return measure_of(group) + protocol

    def of(self, group: GroupRow) -> str:
        suite = suite_note(self._snapshot, group)
        facts = (self.hardware[group.environment], self.measure(group), suite)
        return " · ".join(filter(None, facts))

    def order(self, group: GroupRow) -> tuple[str, bool, str, str, bool]:
        """Equal for the groups of a panel. Times come first, and suites after single shapes."""
        is_time = group.metric.endswith(":ns")
        is_suite = self._snapshot.kind(group.workload) == kinds.SUITE
        return self.hardware[group.environment], not is_time, group.metric, group.protocol, is_suite


def _line(standings: Standings, title: str, setting: str, own: str | None) -> GroupLine:
    snapshot, group = standings.snapshot, standings.group
    if own is None:
        runs, left_out = standings.winners[:_MOST_NAMED], standings.left_out
    else:
        runs = [standings.bests[own]] if own in standings.bests else []
        left_out = [run for run in standings.left_out if run.implementation == own]
    # The best of the other implementations, which gives a value its meaning.
    rivals = list(islice((run for run in standings.bests.values() if run not in runs), 1))
    titles = contender_titles(snapshot, [*runs, *rivals, *left_out[:_MOST_NAMED]])
    metric = metric_from_key(group.metric)
    unit = metric and metric.unit
    values = told_apart((run.value for run in (*runs, *rivals)), unit)
    named = [
        NamedRun(
            run.digest,
            titles[run.implementation],
            values[run.value],
            LEVELS[snapshot.evidence.level(group, run)],
            snapshot.evidence.flags(group, run),
        )
        for run in runs
    ]
    if not runs:
        standing = "not ranked" if own else "no run is ranked"
    elif own is None and standings.winners[1:]:
        standing = f"{len(standings.winners):,} tied" + (
            f", of which these are {len(runs)}" if standings.winners[len(runs) :] else ""
        )
    else:
        standing = _standing(standings, runs[0], rivals, titles, unit)
    if own and runs:
        standing = (
            f"rank {standings.ranks[runs[0].digest]} of {len(standings.eligible)}, {standing}"
        )
    reasons = _left_out(snapshot, left_out, titles)
    return GroupLine(group_address(snapshot, group), title, setting, named, standing, reasons)


def _standing(
    standings: Standings,
    run: RunRow,
    rivals: list[RunRow],
    titles: dict[str, str],
    unit: str | None,
) -> str:
    if not rivals:
        return "no ranked rival"
    (rival,) = rivals
    if standings.ranks[run.digest] == standings.ranks[rival.digest]:
        return f"tied with {titles[rival.implementation]}"
    ratio = advantage(standings.speedup(run, rival), unit, standings.direction)
    return f"{'tied, ' if standings.is_tied(run) else ''}{ratio} {titles[rival.implementation]}"


def _left_out(snapshot: Snapshot, runs: list[RunRow], titles: dict[str, str]) -> str:
    named = [
        f"{titles[run.implementation]} ({why_left_out(snapshot.evidence.run_exclusions(run))})"
        for run in runs[:_MOST_NAMED]
    ]
    return some_of(named, len(runs))


def _panels(snapshot: Snapshot, groups: list[Standings], settings: _Settings) -> list[Panel]:
    """None for a lone group, whose line says it all."""
    if len(groups) < 2:
        return []
    contenders, alike = Contenders(snapshot, groups), defaultdict(list)
    for standings in groups:
        alike[settings.order(standings.group)].append(standings)
    panels, room = [], _MOST_PLOTS
    for (hardware, *_, is_suite), members in alike.items():
        ranked, first = [s for s in members if s.eligible], members[0].group
        plots = list(OperationCharts(ranked, contenders).plots()) if ranked and room > 0 else []
        notes = list(dict.fromkeys(caveat for s in ranked for caveat in s.caveats))
        if left_out := [run for s in members for run in s.left_out]:
            notes.append(
                f"Left out, and not drawn: {_left_out(snapshot, left_out, contenders.titles)}."
            )
        if ranked and not plots:
            notes.append("This page has no room for more charts. The table has the winners.")
        room -= len(plots)
        measure = settings.measure(first) + (" · whole suites" if is_suite else "")
        measure += f" · {first.direction} is better" if ranked else ""
        leaders = _leaders(ranked, contenders, "suite" if is_suite else "workload")
        panels.append(Panel(hardware, measure, leaders, plots, notes))
    return panels


def _leaders(groups: list[Standings], contenders: Contenders, noun: str) -> list[Leader]:
    """Each contender that is best somewhere, by its wins."""
    wins = defaultdict(list)
    for standings in groups:
        runs = contenders.runs_in(standings)
        winners = {who: run for who, run in runs.items() if standings.ranks[run.digest] == 1}
        for who, run in winners.items():
            flags = standings.snapshot.evidence.flags(standings.group, run)
            wins[who].append((len(winners) > 1, len(runs) == 1, flags))
    leaders = []
    for who in sorted(wins, key=lambda who: (-len(wins[who]), who.name)):
        tied, alone, raised = zip(*wins[who], strict=True)
        record = [f"best at {len(tied):,} of {counted(len(groups), noun)}"]
        record += [f"tied at {sum(tied):,}"] if any(tied) else []
        record += [f"with no rival at {sum(alone):,}"] if any(alone) else []
        leaders.append(Leader(who, ", ".join(record), sorted(set().union(*raised))))
    return leaders
