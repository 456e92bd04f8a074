"""A load generator's summary as a serving run. vLLM's and SGLang's have one ancestor."""

import math
import re
from datetime import datetime
from typing import NamedTuple

from kistore.formats.hardware import describe
from kistore.formats.harness.checkout import Checkout, read_checkout
from kistore.formats.harness.times import in_zone, parse_time
from kistore.formats.importer import Importer
from kistore.formats.node import Node
from kistore.formats.readers.manifests import read_bundle
from kistore.manifests import instants, kinds
from kistore.manifests.canonical import Json, dig, present
from kistore.manifests.naming import UNCOMMITTED, fitted, token
from kistore.manifests.spellings import dtype_named

_RATES = {
    "output_throughput": ("output_token_throughput_tps", "tokens_s"),
    "request_throughput": ("request_throughput_rps", "requests_s"),
    "total_token_throughput": ("total_token_throughput_tps", "tokens_s"),
    "total_throughput": ("total_token_throughput_tps", "tokens_s"),
}
_LATENCY = re.compile(r"(mean|median|std|p\d{2}(?:\.\d+)?)_(ttft|tpot|itl|e2el|e2e_latency)_ms")
_COUNTED = re.compile(r"(\d{1,4}) ?[x×] ?(.+)")


class Served(NamedTuple):
    """What a file says beside its figures. Each is None where it says nothing."""

    harness: str
    engine: str
    model: str | None = None
    tokenizer: str | None = None
    dataset: str | None = None
    date: datetime | None = None
    version: str | None = None
    gpus: int | None = None
    settings: Json = {}  # noqa: RUF012


def add_serving_run(summary: Node, served: Served, importer: Importer) -> None:
    options = importer.options
    model = served.model or options.model or options.name
    facts = {
        "model (--model NAME)": model,
        "hardware (--hardware NAME, or here)": options.hardware,
        "date (--observed-at TIME)": served.date or options.observed_at,
    }
    if unstated := [fact for fact, stated in facts.items() if not stated]:
        raise summary.origin.refuse(f"does not state its {' or its '.join(unstated)}")
    if not (completed := summary["completed"].number()) > 0:
        importer.batch.skip(summary.origin, "no request was completed")
        return
    requests = max(
        completed + (summary.number_at("failed") or 0), summary.number_at("num_prompts") or 0
    )
    caveats = (
        [f"{requests - completed:g} of {requests:g} requests failed."]
        if requests > completed
        else []
    )
    time = served.date or parse_time(options.observed_at or "", options.timezone)
    run = {
        "status": "invalid" if caveats else "valid",
        "topology": _topology(served, importer, caveats),
        "harness": {"name": served.harness, "version": "unknown"},
        "qualityPolicy": "not_asserted",
        "measurements": _measurements(summary),
        "observedAt": instants.spell(in_zone(time, options.timezone), "seconds"),
    } | present(caveats=caveats or None)
    engine = options.implementation or options.project or served.engine
    settings = served.settings | dict(options.config)
    specs = {
        "model": (
            kinds.MODEL,
            present(
                model=model,
                tokenizer={"name": served.tokenizer}
                if served.tokenizer not in (None, model)
                else None,
            ),
        ),
        "stack": (
            kinds.STACK,
            {"project": {"name": engine}, "revision": _revision(served, importer)},
        ),
        "configuration": (
            kinds.CONFIGURATION,
            present(
                dtype=options.precision and token(dtype_named(options.precision)),
                options={token(k): fitted(str(v), 500) for k, v in settings.items()} or None,
            ),
        ),
        "workload": (
            kinds.SERVING_WORKLOAD,
            _workload(summary, served.dataset or options.dataset, requests),
        ),
        "run": (kinds.SERVING_RUN, run),
    }
    bundle = {role: kinds.envelope(kind, spec) for role, (kind, spec) in specs.items()}
    parts = read_bundle(bundle, summary.origin, importer.batch)
    told = ", ".join(f"{key}={value}" for key, value in settings.items())
    title = fitted(f"{engine} [{told}]" if told else engine, 200)
    importer.batch.label(parts["configuration"].digest, {"title": title}, summary.origin)
    load = _load_in_words(specs["workload"][1])
    importer.batch.label(parts["workload"].digest, {"title": fitted(load, 200)}, summary.origin)


def _load_in_words(workload: Json) -> str:
    means = (f"{lengths['mean']:g} {side}" for side, lengths in workload["tokens"].items())
    rate = workload.get("requestRatePerSecond")
    told = (
        dig(workload, "dataset", "name"),
        *means,
        rate and f"{rate:g} requests/s",
        workload.get("arrival", "").replace("_", " "),
    )
    return ", ".join(filter(None, told)) or "unknown load"


def _topology(served: Served, importer: Importer, caveats: list[str]) -> Json:
    name, count = importer.options.hardware or "", importer.options.gpus or served.gpus
    if name == "here":
        from kistore.formats.this_machine import probe

        name = probe().spec["hardware"]["product"]
    elif counted := _COUNTED.fullmatch(name):
        name, count = counted[2], count or int(counted[1])
    if not count:
        caveats.append("One GPU is assumed: nothing stated how many served it.")
        importer.batch.warnings.append(
            "one GPU is assumed to have served the model: say how many with --gpus N"
        )
    vendor = describe(name)["vendor"]
    return {
        "acceleratorVendor": vendor,
        "acceleratorModel": name,
        "acceleratorsPerNode": count or 1,
        "nodeCount": 1,
    }


def _revision(served: Served, importer: Importer) -> Json:
    options = importer.options
    checkout = importer.measured or (
        read_checkout(options.checkout) if options.checkout else Checkout()
    )
    name = served.version or options.source_commit or checkout.commit or ""
    is_commit = re.fullmatch(r"[0-9a-f]{40}", name)
    revision = {"commit" if is_commit else "version": name} if name else {}
    if checkout.edits and is_commit and name == checkout.commit:
        return revision | {"version": UNCOMMITTED, "containerDigest": checkout.edits}
    return revision


def _measurements(summary: Node) -> list[Json]:
    found = []
    for key, node in summary.fields().items():
        if latency := _LATENCY.fullmatch(key):
            metric = "e2e_latency" if latency[2] == "e2el" else latency[2]
            about = f"{metric}_ms", token(latency[1]), "ms"
        elif key in _RATES:
            about = _RATES[key][0], "reported", _RATES[key][1]
        else:
            continue
        # A figure that was not collected, such as TPOT for one token, is written as 0 or null.
        if node.value and math.isfinite(node.number()):
            found.append(
                dict(zip(("metric", "statistic", "unit"), about, strict=True), value=node.value)
            )
    return sorted(
        found, key=lambda one: (one["unit"] != "tokens_s", one["metric"], one["statistic"])
    )


def _workload(summary: Node, dataset: str | None, requests: float) -> Json:
    def lengths(total: str) -> Json | None:
        """To two digits, since servers differ by a token or so on the same prompts."""
        mean = (summary.number_at(total) or 0) / summary["completed"].number()
        return (
            {"distribution": "measured", "mean": float(f"{mean:.2g}")} if 0 < mean < 1e12 else None
        )

    stated, limit = summary.value.get("request_rate"), summary.number_at("max_concurrency")
    rate = stated if type(stated) in (int, float) and 0 < stated < math.inf else None
    burstiness = summary.number_at("burstiness") or 1
    arrival = [
        "trace"
        if stated == "trace"
        else rate and ("poisson" if burstiness == 1 else f"gamma {burstiness}"),
        limit and f"concurrency {limit:g}",
    ]
    return present(
        dataset=dataset and {"name": dataset},
        tokens=present(prompt=lengths("total_input_tokens"), output=lengths("total_output_tokens")),
        streaming=True,
        loadGeneration="open_loop" if arrival[0] else "closed_loop" if limit else "offline",
        arrival=token(" ".join(str(part) for part in arrival if part)) if any(arrival) else None,
        requestRatePerSecond=rate,
        requestCount=requests,
    )
