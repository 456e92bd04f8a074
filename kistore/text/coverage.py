"""Records and best kernels in words, for the terminal and the pages alike."""

from kistore.ranking.measurement import Metric
from kistore.ranking.serving import Goal, name_of, objective_in
from kistore.results.coverage import BestKernel, GroupRecord, Leader
from kistore.results.serving import Cohort, CohortBest, CohortMetric, CohortRun
from kistore.text.quantities import advantage, quantity
from kistore.text.words import FLAGS, counted

NOTHING_YET = "Add results with `kistore add FILE`, or measure some with `kistore run -- COMMAND`."
NO_HARDWARE = f"No hardware has a ranked run yet. {NOTHING_YET}"
NO_RECORDS = (
    f"No group has a ranked run yet. {NOTHING_YET} The best servers are under `kistore serving`."
)
NO_MODELS = (
    "No run names a model yet. Add serving results with `kistore add FILE`, or give an "
    "operation the label `model: NAME` in its metadata."
)
NO_SERVING = (
    "There are no serving runs yet. Add the results of vLLM, SGLang or llama-bench with "
    "`kistore add FILE --hardware NAME`."
)

_METRIC_TITLES = {
    "output_token_throughput_tps": "output rate",
    "total_token_throughput_tps": "total rate",
    "request_throughput_rps": "request rate",
    "ttft_ms": "TTFT",
    "tpot_ms": "TPOT",
    "itl_ms": "ITL",
    "e2e_latency_ms": "latency",
}


def outcome(record: GroupRecord) -> str:
    """How a record was come by."""
    if record.contenders == 1:
        return "no rival" + (f"; best of its {record.runs:,} runs" if record.runs > 1 else "")
    tie = f"{len(record.holders)} tied" if record.holders[1:] else ""
    lead, rival = "", record.runner_up
    if rival:
        lead = f"{advantage(rival.speedup, record.unit, record.direction)} {rival.title}"
    return "; ".join(filter(None, (tie, lead)))


def record_value(record: GroupRecord) -> str:
    return quantity(record.holders[0].value, record.unit)


def measure(record: GroupRecord) -> str:
    suite = f", a suite's {record.aggregate}" if record.aggregate else ""
    return f"{record.metric} {record.statistic}{suite}"


def warnings(record: GroupRecord) -> list[str]:
    """What casts doubt on a record."""
    disputed = (one for one in record.holders if "could_not_reproduce" in one.flags)
    doubts = [f"{one.title}: {FLAGS['could_not_reproduce'][1]}." for one in disputed]
    return [*doubts, *record.caveats]


def score(leader: Leader) -> str:
    won = (leader.wins and f"wins {leader.wins:,}", leader.ties and f"ties {leader.ties:,}")
    held = " and ".join(filter(None, won))
    told = (
        held and f"{held} of {counted(leader.contests, 'contest')}",
        leader.unopposed and f"no rival in {counted(leader.unopposed, 'group')}",
    )
    return "; ".join(filter(None, told))


def shown_leaders(kernel: BestKernel) -> list[Leader]:
    """Where nothing was contested there is no best, and whatever was measured is shown."""
    return kernel.best or kernel.others


def metric_title(metric: CohortMetric) -> str:
    name = _METRIC_TITLES.get(metric.metric) or metric.metric.replace("_", " ")
    return name if metric.statistic == "reported" else f"{name} {metric.statistic}"


def key_metrics(cohort: Cohort) -> list[CohortMetric]:
    """Its objective, its first metric, and the times to the first token and to each further one."""
    by_name = {metric.name: metric for metric in cohort.metrics}
    known = [Metric(metric.metric, metric.statistic, metric.unit) for metric in cohort.metrics]
    waits = (objective_in(known, Goal(name)) for name in ("ttft_ms", "tpot_ms"))
    found = [cohort.objective, *cohort.metrics[:1], *(by_name[name_of(m)] for m in waits if m)]
    return list(dict.fromkeys(filter(None, found)))


def entrant(run: CohortRun) -> str:
    return f"{run.submitter}: {run.title}" if run.submitter else run.title


def standing(best: CohortBest) -> str:
    if not best.runs:
        return "every run is left out"
    if best.contenders == 1:
        return "no rival" + (f"; best of its {best.size:,} runs" if best.size > 1 else "")
    place = f"{len(best.runs)} tied for first" if best.runs[1:] else "best"
    others = f"; {best.trade_offs:,} better in other metrics" if best.trade_offs else ""
    return f"{place} of {best.contenders:,}{others}"
