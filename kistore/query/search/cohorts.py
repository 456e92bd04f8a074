"""The serving runs that a search reaches, by cohort."""

from collections import defaultdict
from collections.abc import Sequence

from kistore.cache.search_index import WORD
from kistore.manifests import kinds
from kistore.query.search.language import Term
from kistore.query.serving.cohorts import cohort_view
from kistore.query.serving.language import ServingQuery
from kistore.query.serving.matching import matches
from kistore.query.serving.runs import ServingRow, serving_row
from kistore.query.snapshot import Snapshot
from kistore.query.tokens import tokens
from kistore.ranking.measurement import sign_of
from kistore.results.search import FoundCohort, FoundServing
from kistore.results.serving import Cohort, CohortRun

# The filters that mean the same of a serving run. Any other is about kernels alone.
SHARED_FILTERS = ("gpu", "model", "dtype", "source")


def found_serving(snapshot: Snapshot, terms: Sequence[Term], limit: int | None) -> FoundServing:
    terms = [term for term in terms if term.field != "sort"]
    if not terms or any(term.field not in (WORD, *SHARED_FILTERS) for term in terms):
        return FoundServing(0, 0, [])
    words = [term.value for term in terms if term.field == WORD]
    filters = [{term.field: [_typed(term)]} for term in terms if term.field != WORD]
    by_cohort = defaultdict(list)
    for run in placed_runs(snapshot):
        if all(matches(snapshot, run, words, one) for one in filters or [{}]):
            by_cohort[run.cohort or ""].append(run)
    keys = [key for key in snapshot.tables.cohort_keys() if key in by_cohort]
    # Never by value: that would rank runs that are not comparable.
    keys.sort(key=lambda key: -len(by_cohort[key]))
    cohorts = (cohort_view(snapshot, key, by_cohort[key], ServingQuery()) for key in keys[:limit])
    return FoundServing(sum(map(len, by_cohort.values())), len(keys), list(map(_found, cohorts)))


def _typed(term: Term) -> str:
    return str(term.value) if term.field == "dtype" else tokens(term.text)[0].value


def placed_runs(snapshot: Snapshot) -> list[ServingRow]:
    """The serving runs that have a cohort."""
    digests = snapshot.tables.digests_of(kinds.SERVING_RUN)
    snapshot.stored.load(digests)
    configurations = [(snapshot.spec(digest) or {})["configurationDigest"] for digest in digests]
    snapshot.stored.load(configurations)
    snapshot.label.load([*digests, *configurations])
    return [run for digest in digests if (run := serving_row(snapshot, digest)).cohort]


def best_first(cohort: Cohort) -> list[CohortRun]:
    """By the cohort's first metric, which is a rate if it has one."""
    lead = cohort.metrics[0] if cohort.metrics else None
    if lead is None:
        return []
    return sorted(
        cohort.runs, key=lambda r: (sign_of(lead.direction) * r.values[lead.name], r.digest)
    )


def _found(cohort: Cohort) -> FoundCohort:
    head = (cohort.cohort_key, cohort.title, cohort.hardware, len(cohort.runs + cohort.excluded))
    for best in best_first(cohort):
        lead = cohort.metrics[0]
        return FoundCohort(
            *head, best.digest, best.title, lead.name, best.values[lead.name], lead.unit
        )
    return FoundCohort(*head, None, None, None, None, None)
