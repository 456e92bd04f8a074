"""What checking a pack finds."""

from dataclasses import dataclass

from kistore.views.checks import Verification
from kistore.views.records import RecordView


@dataclass(frozen=True)
class PackVerification(Verification):
    """`subjects` are what the pack was made for, ranked from its own contents."""

    commit: str | None
    subjects: list[RecordView]
    policy_root: str | None
