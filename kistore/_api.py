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
from kistore.results.claims import ClaimRow, ClaimSide, ClaimView
from kistore.results.comparison import ComparedRun, Comparison, Difference
from kistore.results.groups import GroupHead, Placing, Primary, Rival
from kistore.results.history import History, HistoryRecord, HistoryRun
from kistore.results.packs import PackVerification
from kistore.results.rankings import (
    ExcludedRun,
    Group,
    RankedRun,
    Ranking,
    SeriesRanking,
    SeriesRun,
    SeriesSummary,
)
from kistore.results.records import (
    Artifact,
    Citation,
    Part,
    RecordView,
    RunView,
    ServingRunView,
    Source,
)
from kistore.results.regressions import CheckedBenchmark, CheckResult, Relabelled, VanishedBenchmark
from kistore.results.search import (
    Candidate,
    FoundRun,
    Recipe,
    Resolution,
    ResolvedGroup,
    SearchResult,
    WorkloadGap,
)
from kistore.results.serialise import to_json
from kistore.results.serving import Cohort, CohortMetric, CohortRun, ServingResult
from kistore.results.trust import Attestation, Identity, TrustView
from kistore.results.verification import Fault, Verification
from kistore.results.writes import (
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
from kistore.store import Store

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
