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
from kistore.views.checks import Fault, Verification
from kistore.views.claims import ClaimRow, ClaimSide, ClaimView
from kistore.views.comparison import ComparedRun, Comparison, Difference
from kistore.views.groups import GroupHead
from kistore.views.history import History, HistoryRecord, HistoryRun
from kistore.views.packs import PackVerification
from kistore.views.placings import Placing, Primary, Rival
from kistore.views.rankings import (
    ExcludedRun,
    Group,
    RankedRun,
    Ranking,
    SeriesRanking,
    SeriesRun,
    SeriesSummary,
)
from kistore.views.records import (
    Artifact,
    Citation,
    Part,
    RecordView,
    RunView,
    ServingRunView,
    Source,
)
from kistore.views.regressions import CheckedBenchmark, CheckResult, Relabelled, VanishedBenchmark
from kistore.views.search import (
    Candidate,
    FoundRun,
    Recipe,
    Resolution,
    ResolvedGroup,
    SearchResult,
    WorkloadGap,
)
from kistore.views.serialise import to_json
from kistore.views.serving import Cohort, CohortMetric, CohortRun, ServingResult
from kistore.views.trust import Attestation, Identity, TrustView
from kistore.views.writes import (
    AddResult,
    ExportResult,
    ObjectId,
    PackResult,
    RunSummary,
    SiteResult,
    Skipped,
    SyncResult,
    Written,
)

__all__ = [
    "AddResult",
    "AmbiguousError",
    "Artifact",
    "Attestation",
    "Candidate",
    "CheckError",
    "CheckResult",
    "CheckedBenchmark",
    "Citation",
    "ClaimRow",
    "ClaimSide",
    "ClaimView",
    "Cohort",
    "CohortMetric",
    "CohortRun",
    "ComparedRun",
    "Comparison",
    "Difference",
    "ExcludedRun",
    "ExportResult",
    "Fault",
    "FoundRun",
    "Group",
    "GroupHead",
    "History",
    "HistoryRecord",
    "HistoryRun",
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
    "Recipe",
    "RecordView",
    "Relabelled",
    "Resolution",
    "ResolvedGroup",
    "Rival",
    "RunSummary",
    "RunView",
    "SearchResult",
    "SeriesRanking",
    "SeriesRun",
    "SeriesSummary",
    "ServingResult",
    "ServingRunView",
    "SiteResult",
    "Skipped",
    "Source",
    "Store",
    "StoreError",
    "SyncResult",
    "TrustView",
    "UsageError",
    "VanishedBenchmark",
    "Verification",
    "WorkloadGap",
    "Written",
    "to_json",
]
