"""Whether a serving run meets the words and filters of a query."""

import re
from functools import lru_cache

from kistore.manifests.canonical import dig
from kistore.manifests.labels import names_of
from kistore.manifests.spellings import dtype_named
from kistore.query.serving.runs import ServingRow, load_title
from kistore.query.snapshot import Snapshot


def facets_of(snapshot: Snapshot, run: ServingRow) -> dict[str, str]:
    """The text that each filter looks in. Words look in all of it.

    The search index keeps these, so a change here must raise _RULES in cache/schema.py.
    """

    def names(digest: str | None) -> list[str]:
        return names_of(snapshot.label(digest)) if digest else []

    spec, topology = run.spec, run.spec["topology"]
    configuration = snapshot.spec(spec["configurationDigest"]) or {}
    stack = configuration.get("stackDigest")
    stack_spec = snapshot.spec(stack) if stack else None
    facets: dict[str, list[object]] = {
        "model": [
            dig(run.model, "model"),
            dig(run.model, "repository", "id"),
            *names(spec["modelDigest"]),
        ],
        "gpu": [topology.get("acceleratorVendor"), topology["acceleratorModel"]],
        "gpus": [topology["acceleratorsPerNode"] * topology["nodeCount"]],
        "nodes": [topology["nodeCount"]],
        "scenario": [dig(spec, "sourceNative", "scenario"), dig(run.workload, "loadGeneration")],
        "workload": [
            dig(run.workload, "dataset", "name"),
            load_title(snapshot, [spec]),
            # Where a run names its benchmark, the workload may bear another's name.
            *([] if "sourceNative" in spec else names(spec["workloadDigest"])),
        ],
        "stack": [
            dig(stack_spec, "project", "name"),
            dig(stack_spec, "revision", "version"),
            *names(stack),
        ],
        "dtype": [dtype_named(configuration.get("dtype", ""))],
        "quantization": [configuration.get("quantization")],
        "harness": [spec["harness"]["name"], spec["harness"]["version"]],
        "quality": [spec["qualityPolicy"]],
        "source": [
            dig(spec, "sourceNative", "source"),
            *(source["slug"] for source in snapshot.label(run.digest).get("sources", ())),
        ],
        "status": [spec["status"]],
        "": [run.title, *names(run.digest), *names(spec["configurationDigest"])],
    }
    return {name: "\n".join(str(v) for v in values if v) for name, values in facets.items()}


def matches(
    snapshot: Snapshot, run: ServingRow, words: list[str], filters: dict[str, list[str]]
) -> bool:
    facets = facets_of(snapshot, run)
    everything = "\n".join(facets.values())
    return all(pattern_of(word).search(everything) for word in words) and all(
        any(pattern_of(value).search(facets[name]) for value in values)
        for name, values in filters.items()
    )


@lru_cache(256)
def pattern_of(text: str) -> re.Pattern[str]:
    """Any separators will do, but B200 is not GB200 and A10 is not A100."""
    pieces = re.findall(r"\d+|[^\d\s_./-]+", text) or [text]
    start = "(?<![a-z0-9])" if text[0].isascii() and text[0].isalnum() else ""
    end = "(?![0-9])" if text[-1].isdigit() else ""
    return re.compile(start + "[ _./-]*".join(map(re.escape, pieces)) + end, re.IGNORECASE)
