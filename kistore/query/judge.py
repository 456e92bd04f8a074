"""What the store as a whole says of each run: its evidence, and whether it still stands."""

from functools import cached_property

from kistore.manifests.canonical import Json
from kistore.query.runs import GroupRow, RunRow
from kistore.query.snapshot import Snapshot
from kistore.ranking.ranks import exclusions
from kistore.trust import evidence


class Judge:
    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot

    @cached_property
    def _imported_notices(self) -> dict[str, Json]:
        return {d: self.snapshot.label(d) for d in self.snapshot.with_term("notice", "")}

    @cached_property
    def retracted(self) -> set[str]:
        return {d for d, label in self._imported_notices.items() if "retraction" in label}

    @cached_property
    def replacements(self) -> dict[str, str]:
        notices = self._imported_notices.items()
        return {d: label["supersededBy"] for d, label in notices if "supersededBy" in label}

    def exclusions(self, run: RunRow) -> list[str]:
        return exclusions(
            run.status,
            run.value is not None,
            run.digest in self.retracted,
            run.digest in self.replacements,
        )

    def serving_exclusions(self, digest: str, status: str) -> list[str]:
        as_kernel_run = "passed" if status == "valid" else status
        return exclusions(
            as_kernel_run, True, digest in self.retracted, digest in self.replacements
        )

    def gaps(self, group: GroupRow, run: RunRow) -> list[str]:
        parts = {
            "implementation": run.implementation,
            "workload": group.workload,
            "protocol": group.protocol,
            "environment": group.environment,
        }
        absent = [role for role, digest in parts.items() if not self.snapshot.stored(digest)]
        return evidence.gaps(absent, self.snapshot.spec(run.implementation), run.raw)

    def level(self, group: GroupRow, run: RunRow) -> int:
        is_reproducible = run.raw and not self.gaps(group, run)
        return evidence.REPRODUCIBLE if is_reproducible else evidence.REPORTED

    def flags(self, group: GroupRow, run: RunRow) -> list[str]:
        """What a reader of a ranking should know of a run that is in it."""
        return []

    def explanation(self, group: GroupRow, run: RunRow) -> tuple[str, str | None]:
        """Why the evidence level is what it is, and what the next one would take."""
        if gaps := self.gaps(group, run):
            return "nobody has checked it", f"reproducible takes {', '.join(gaps)}"
        return "its parts, its source and its raw data are all named", None

    def notices(self, digest: str) -> list[str]:
        label = self._imported_notices.get(digest, {})
        found = []
        if "retraction" in label:
            found.append(
                f"Retracted by its source: {label['retraction'].get('reason', 'no reason given')}"
            )
        if "supersededBy" in label:
            found.append(f"Superseded at its source by {label['supersededBy']}")
        return found
