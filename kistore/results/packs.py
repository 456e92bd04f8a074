"""What checking a pack finds."""

from dataclasses import dataclass

from kistore.results.records import RecordView
from kistore.results.verification import Verification


@dataclass(frozen=True)
class PackVerification(Verification):
    """`subjects` are what the pack was made for, ranked from its own contents."""

    commit: str | None
    subjects: list[RecordView]
    policy_root: str | None
