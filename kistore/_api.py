"""The public names. The package loads this module when one of them is first used."""

from kistore.errors import (
    AmbiguousError,
    CheckError,
    InputError,
    KistoreError,
    NotFoundError,
    StoreError,
    UsageError,
)
from kistore.store import Store
from kistore.views.checks import Fault, PackVerification, Verification
from kistore.views.rankings import ExcludedRun, Group, GroupHead, RankedRun, Ranking
from kistore.views.records import (
    Artifact,
    Citation,
    Part,
    Primary,
    RecordView,
    Rival,
    RunView,
    ServingRunView,
    Source,
)
from kistore.views.serialise import to_json
from kistore.views.trust import Attestation, Identity, TrustView
from kistore.views.writes import (
    AddResult,
    ExportResult,
    ObjectId,
    PackResult,
    Placing,
    RunSummary,
    Skipped,
    SyncResult,
    Written,
)

__all__ = [
    "AddResult",
    "AmbiguousError",
    "Artifact",
    "Attestation",
    "CheckError",
    "Citation",
    "ExcludedRun",
    "ExportResult",
    "Fault",
    "Group",
    "GroupHead",
    "Identity",
    "InputError",
    "KistoreError",
    "NotFoundError",
    "ObjectId",
    "PackResult",
    "PackVerification",
    "Part",
    "Placing",
    "Primary",
    "RankedRun",
    "Ranking",
    "RecordView",
    "Rival",
    "RunSummary",
    "RunView",
    "ServingRunView",
    "Skipped",
    "Source",
    "Store",
    "StoreError",
    "SyncResult",
    "TrustView",
    "UsageError",
    "Verification",
    "Written",
    "to_json",
]
