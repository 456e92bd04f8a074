"""The lines above a group, in every command that shows one."""

from kistore.cli.output import Screen
from kistore.manifests.canonical import short
from kistore.views.groups import GroupHead


def render_head(screen: Screen, group: GroupHead) -> None:
    screen.paragraph(group.title, "bold")
    screen.paragraph(group.hardware)
    measured = f"{group.metric} {group.statistic} · {group.direction} is better"
    key = f"key {short(group.comparison_key)}" if group.comparison_key else "workload missing"
    screen.paragraph(f"{measured if group.metric else 'no measurement'} · {key}", "dim")
    for caveat in group.caveats:
        screen.paragraph(caveat, "yellow")
