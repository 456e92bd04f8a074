"""What a part's page shows of its runs: a line for each group, and an operation's leaders."""

from itertools import islice
from typing import NamedTuple

from kistore.cache.rows import RunRow
from kistore.manifests import kinds
from kistore.manifests.canonical import Json
from kistore.query.groups import ranked_groups_of
from kistore.query.refs import Target
from kistore.query.standings import Standings
from kistore.query.titles import contender_titles, group_title, unique
from kistore.results.records import RecordView
from kistore.text.quantities import advantage, rank_among, told_apart
from kistore.text.words import shared_flags, some_of, why_left_out
from kistore.trust.evidence import LEVELS
from kistore.web.addresses import group_address
from kistore.web.contenders import Contenders
from kistore.web.pages.panels import MOST_NAMED, Settings, panels_of
from kistore.web.pages.request import PAGE_SIZE, PageRequest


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


def results_of(request: PageRequest, part: RecordView) -> Json:
    site, snapshot = request.site, request.snapshot
    # A protocol or an environment may be shared by every group there is.
    is_shared = part.kind in (kinds.PROTOCOL, kinds.ENVIRONMENT)
    limit = request.page_number * PAGE_SIZE if is_shared else None
    total, groups = ranked_groups_of(snapshot, [Target(part.kind, part.digest)], limit)
    window, pager = request.window(total)
    settings = Settings(snapshot, groups)
    if part.kind == kinds.OPERATION:
        every = [site.standings(group.id) for group in sorted(groups, key=settings.panel_of)]
        contenders = Contenders(snapshot, every)
        shown, panels = every[window], panels_of(every, contenders, settings)
        prefix, names = f"{part.title} · ", contenders.titles
    else:
        shown, panels = [site.standings(group.id) for group in groups[window]], []
        every, prefix, names = [], "", {}
    own = part.digest if part.kind == kinds.IMPLEMENTATION else None
    titles = unique(
        {s.group.workload: group_title(snapshot, s.group).removeprefix(prefix) for s in shown}
    )
    lines = [_line(s, titles[s.group.workload], settings.of(s.group), own, names) for s in shown]
    raised = [run.flags for line in lines for run in line.runs]
    raised += [snapshot.evidence.flags(s.group, run) for s in every for run in s.winners]
    return {
        "total": total,
        "lines": lines,
        "shared_flags": shared_flags(raised),
        "panels": panels,
        "trends": [link for s in every for link in site.trend_links.get(s.group.key, ())],
        "pager": pager,
    }


def _line(
    standings: Standings, title: str, setting: str, own: str | None, names: dict[str, str]
) -> GroupLine:
    """`names` are those of the page's charts, if it has any."""
    snapshot, group = standings.snapshot, standings.group
    if own is None:
        runs, left_out = standings.winners[:MOST_NAMED], standings.left_out
    else:
        runs = [standings.bests[own]] if own in standings.bests else []
        left_out = [run for run in standings.left_out if run.implementation == own]
    # The best of the other implementations, which gives a value its meaning.
    rivals = list(islice((run for run in standings.bests.values() if run not in runs), 1))
    titles = names or contender_titles(snapshot, [*runs, *rivals, *left_out[:MOST_NAMED]])
    values = told_apart((run.value for run in (*runs, *rivals)), standings.unit)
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
    elif own:
        rank = rank_among(standings.ranks[runs[0].digest], len(standings.eligible))
        standing = f"rank {rank}, {_against(standings, runs[0], rivals, titles)}"
    elif runs[1:]:
        more = len(standings.winners) - len(runs)
        standing = f"tied with each other and {more:,} more" if more else "tied"
    else:
        standing = _against(standings, runs[0], rivals, titles)
    reasons = [
        f"{titles[run.implementation]} ({why_left_out(snapshot.evidence.run_exclusions(run))})"
        for run in left_out[:MOST_NAMED]
    ]
    address = group_address(snapshot, group)
    return GroupLine(address, title, setting, named, standing, some_of(reasons, len(left_out)))


def _against(
    standings: Standings, run: RunRow, rivals: list[RunRow], titles: dict[str, str]
) -> str:
    if not rivals:
        return "no ranked rival"
    (rival,) = rivals
    if standings.ranks[run.digest] == standings.ranks[rival.digest]:
        return f"tied with {titles[rival.implementation]}"
    ratio = advantage(standings.speedup(run, rival), standings.unit, standings.direction)
    return f"{'tied, ' if standings.is_tied(run) else ''}{ratio} {titles[rival.implementation]}"
