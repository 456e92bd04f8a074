"""What `verify` reports."""

from dataclasses import dataclass
from typing import Literal

Code = Literal[
    "DIGEST_MISMATCH",
    "MISPLACED",
    "NOT_CANONICAL",
    "REMOVED",
    "SCHEMA",
    "STRAY",
    "SUPPORT_FILE",
    "SYMLINK",
    "TOO_LARGE",
    "UNKNOWN_FIELD",
    "UNKNOWN_KIND",
    "WRONG_KIND",
]

FROM_LATER_VERSIONS = frozenset({"UNKNOWN_FIELD", "UNKNOWN_KIND"})


@dataclass(frozen=True)
class Fault:
    code: Code
    path: str
    message: str
    fix: str | None = None


@dataclass(frozen=True)
class Verification:
    """`notices` are intact objects that this version cannot read; `missing`, dangling digests."""

    ok: bool
    objects: int
    faults: list[Fault]
    notices: list[Fault]
    missing: list[str]
