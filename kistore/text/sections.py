"""A record as titled sections of labelled rows. The terminal and the pages both lay these out."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from kistore.manifests import kinds
from kistore.manifests.canonical import Json, dig, short
from kistore.manifests.naming import axes_text
from kistore.text.claim_tables import facts
from kistore.text.quantities import against, headline, place, quantity
from kistore.text.words import spaced
from kistore.views.claims import ClaimView
from kistore.views.records import Artifact, Part, RecordView, RunView, ServingRunView

_MOST_CASES = 12


class Row(NamedTuple):
    """`link` is the kind and digest of what the row is about."""

    label: str
    value: str
    link: tuple[str, str] | None = None


class Section(NamedTuple):
    title: str
    rows: list[Row]


def sections(view: RecordView) -> list[Section]:
    if isinstance(view, RunView):
        found = _run_sections(view)
    elif isinstance(view, ClaimView):
        found = [
            Section("Claim", [Row(*fact) for fact in facts(view).items()]),
            Section("Identity", _identity(view)),
            Section("Attestations", attestation_rows(view)),
        ]
    else:
        found = [Section("Identity", _identity(view)), *_own_sections(view)]
        found.append(Section("Artifacts", [_artifact(file) for file in view.artifacts]))
        found.append(Section("Attestations", attestation_rows(view)))
    return [section for section in found if section.rows]


def subtitle(view: RunView) -> str:
    """Axes and dtypes."""
    workload = view.parts["workload"].spec or {}
    dtypes = sorted({tensor["dtype"] for tensor in workload.get("tensors", {}).values()})
    return " · ".join(filter(None, [axes_text(workload.get("axes", {})), ", ".join(dtypes)]))


def alerts(view: RecordView) -> list[str]:
    """What a reader must see before the numbers."""
    found = list(view.notices) if isinstance(view, ClaimView) else []
    if isinstance(view, RunView | ServingRunView):
        found += view.notices
        if view.stale:
            found.append(f"Stale: observed on {view.observed_at[:10]}, over 180 days ago.")
    absent = [role for role, part in view.parts.items() if part.spec is None]
    if absent:
        found.append(f"Missing from the store: its {' and '.join(absent)}.")
    return found


def credit(view: RecordView) -> list[Row]:
    rows = [Row("published", view.published_at[:10])] if view.published_at else []
    for source in view.sources:
        rows.append(Row("source", source.attribution or source.name, ("Source", source.slug)))
        rows.append(Row("licence", source.license or "not stated"))
        if source.url:
            rows.append(Row("url", source.url))
    return rows or [Row("source", "not stated")]


def flattened(value: Any, prefix: str = "") -> Iterator[Row]:
    """Any JSON as rows."""
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from flattened(inner, f"{prefix} {spaced(key)}".strip())
    elif isinstance(value, list) and any(isinstance(item, dict) for item in value):
        for number, inner in enumerate(value, 1):
            yield from flattened(inner, f"{prefix} {number}")
    elif isinstance(value, list):
        yield Row(prefix, ", ".join(map(str, value)) or "none")
    else:
        yield Row(prefix, value if isinstance(value, str) else json.dumps(value))


def _run_sections(view: RunView) -> list[Section]:
    assert view.manifest
    spec, parts = view.manifest["spec"], view.parts
    artifacts = [_artifact(file) for file in view.artifacts]
    return [
        Section("Primary measurement", _primary(view)),
        Section("Standing", _standing(view, spec)),
        Section("Identity", _identity(view)),
        Section("Correctness", _correctness(spec, parts["workload"].spec)),
        Section("Workload", _workload(parts["workload"])),
        Section("Measurements", _measurements(spec) or [Row("", "None were reported.")]),
        Section("Protocol", _protocol(parts["protocol"])),
        Section("Environment", _environment(parts["environment"]) + _notes(view)),
        Section("Artifacts", artifacts or [Row("", "None.")]),
        Section("Replications and notes", _replications(view)),
    ]


def _own_sections(view: RecordView) -> list[Section]:
    spec = dig(view.manifest, "spec") or {}
    if view.kind in (kinds.WORKLOAD, kinds.SUITE):
        return [Section("Workload", _workload(Part(view.digest, view.kind, "", "", spec)))]
    if not isinstance(view, ServingRunView):
        return [Section("Specification", list(flattened(spec)) + _notes(view))]
    rest = {k: v for k, v in spec.items() if k != "measurements" and not k.endswith("Digest")}
    return [
        Section("Measurements", _measurements(spec)),
        Section("Run", list(flattened(rest))),
        *(Section(role.title(), list(flattened(p.spec or {}))) for role, p in view.parts.items()),
    ]


def _primary(view: RunView) -> list[Row]:
    if view.primary is None:
        return [Row("", "None was reported.")]
    direction = f"{view.primary.direction} is better"
    return [Row(view.primary.metric, f"{headline(view.primary)} · {direction}")]


def _standing(view: RunView, spec: Json) -> list[Row]:
    key = view.comparison_key
    rows = [
        Row(
            "group",
            place(view.rank, view.group_size, view.excluded),
            ("Group", key) if key else None,
        )
    ]
    for label, rival in (("first place", view.best), ("baseline", view.baseline)):
        if rival and view.primary and view.rank:
            rows.append(Row(label, against(rival, view.primary), (kinds.RUN, rival.digest)))
    native = "source-native: ranked as its source reported it"
    rows.append(Row("comparison", native if view.source_native else "overlapping intervals tie"))
    rows.append(Row("observed", view.observed_at))
    if metrics := dig(spec, "sourceNative", "metrics"):
        rows.append(Row("source metrics", axes_text(metrics)))
    return rows


def _identity(view: RecordView) -> list[Row]:
    spec = dig(view.manifest, "spec")
    rows = [Row("name", view.name)]
    for role, part in view.parts.items():
        rows.append(_part(role, part))
        if role == "implementation":
            revision = dig(part.spec, "projectRevision") or {}
            named = [revision[f] for f in ("repository", "version", "commit") if f in revision]
            rows.append(_project(view))
            rows.append(Row("revision", " ".join(named) or "not stated"))
    if view.project and "implementation" not in view.parts:
        rows.append(_project(view))
    if isinstance(view, RunView):
        key = view.comparison_key or "unknown until the workload is added"
        rows.append(Row("comparison key", key))
    if isinstance(view, ServingRunView):
        link = ("Cohort", view.cohort_key) if view.cohort_key else None
        rows.append(Row("cohort key", view.cohort_key or "unknown until its parts are added", link))
    rows += [Row("source", source.name, ("Source", source.slug)) for source in view.sources]
    optional = {
        "external id": dig(spec, "sourceNative", "externalId"),
        "aliases": ", ".join(view.aliases),
        "labels": axes_text(view.labels),
        "description": view.description,
    }
    rows += [Row(label, value) for label, value in optional.items() if value]
    return [*rows, Row("digest", view.digest)]


def _part(role: str, part: Part) -> Row:
    if part.spec is None:
        return Row(role, f"missing: {part.digest}")
    digits = short(part.digest)
    shown = part.title if digits in part.title else f"{part.title} ({digits})"
    return Row(role, shown, (part.kind, part.digest))


def _project(view: RecordView) -> Row:
    link = ("Project", view.project) if view.project else None
    return Row("project", view.project or "not stated", link)


def _correctness(run: Json, workload: Json | None) -> list[Row]:
    if "correctness" in run:
        return list(flattened(run["correctness"]))
    if run["status"] != "passed":
        return [Row("", f"The run's status is {run['status']}.")]
    comparator = dig(workload, "correctness", "comparator")
    if comparator in (None, "not_asserted"):
        return [Row("", "Unchecked: the source marked it passed and published no policy.")]
    return [Row("", f"The source marked it passed by {comparator} and published no errors.")]


def _absent(part: Part) -> list[Row]:
    return [Row("", f"Not in the store: {part.digest}")]


def _workload(part: Part) -> list[Row]:
    if (spec := part.spec) is None:
        return _absent(part)
    rows = [Row(axis, str(value)) for axis, value in spec.get("axes", {}).items()]
    for name, tensor in spec.get("tensors", {}).items():
        rows.append(Row("tensor", f"{name} {tensor['dtype']} {tensor['shape']}"))
    for name, scalar in spec.get("scalars", {}).items():
        rows.append(Row("scalar", f"{name} {scalar['dtype']} {scalar['value']}"))
    cases = spec.get("cases", [])
    rows += [Row(f"case {c['externalId']}", axes_text(c["axes"])) for c in cases[:_MOST_CASES]]
    if len(cases) > _MOST_CASES:
        rows.append(Row("", f"and {len(cases) - _MOST_CASES} more cases"))
    return [*rows, *flattened(spec.get("aggregation", {})), *flattened(spec["correctness"])]


def _measurements(run: Json) -> list[Row]:
    rows = []
    samples = dig(run, "timing", "samples")
    for statistic, value in (dig(run, "timing", "latencyNs") or {}).items():
        if statistic == "confidence95":
            interval = " to ".join(quantity(end, "ns") for end in value)
            rows.append(Row("latency 95%", interval))
        else:
            rows.append(Row(f"latency {statistic}", _measured(value, "ns", samples)))
    for found in run.get("measurements", ()):
        value = _measured(found["value"], found["unit"], found.get("sampleCount"))
        rows.append(Row(f"{found['metric']} {found['statistic']}", value))
    return rows


def _measured(value: float, unit: str, samples: int | None) -> str:
    return quantity(value, unit) + (f" · {samples} samples" if samples else "")


def _protocol(part: Part) -> list[Row]:
    if (spec := part.spec) is None:
        return _absent(part)
    harness = spec["harness"]
    named = [harness[f] for f in ("name", "version", "repository", "commit") if f in harness]
    rest = {key: value for key, value in spec.items() if key not in ("harness", "measurement")}
    comparability = rest.pop("comparability", {})
    return [
        Row("harness", " ".join(named)),
        *flattened(spec["measurement"]),
        *flattened(rest.pop("devicePolicy", {})),
        *flattened(rest),
        *flattened(comparability),
    ]


def _environment(part: Part) -> list[Row]:
    if (spec := part.spec) is None:
        return _absent(part)
    hardware = dict(spec["hardware"])
    rows = [Row("hardware", f"{hardware.pop('product')} ({hardware.pop('architecture')})")]
    if "memoryBytes" in hardware:
        rows.append(Row("memory", quantity(hardware.pop("memoryBytes"), "bytes")))
    software = list(flattened(spec["software"])) or [Row("software", "not stated")]
    settings = dict(spec.get("settings", {}))
    variables = [Row(*pair) for pair in settings.pop("environmentVariables", {}).items()]
    image = [Row("image", spec["imageDigest"])] if "imageDigest" in spec else []
    return [*rows, *flattened(hardware), *software, *flattened(settings), *variables, *image]


def _notes(view: RecordView) -> list[Row]:
    return [Row(f"note: {name}", text) for name, text in view.notes.items()]


def _artifact(file: Artifact) -> Row:
    size = f", {quantity(file.size_bytes, 'bytes')}" if file.size_bytes is not None else ""
    if file.stored:
        link = (kinds.ARTIFACT, file.digest)
        return Row(file.role or "file", f"{file.name} ({short(file.digest)}{size})", link)
    where = f" at {file.uri}" if file.uri else ""
    return Row(file.role or "file", f"{file.name} ({short(file.digest)}{size}), not stored{where}")


def _replications(view: RunView) -> list[Row]:
    rows = [Row("evidence", f"{view.evidence}: {view.evidence_reason}")]
    if view.next_level:
        rows.append(Row("next level", view.next_level))
    if "could_not_reproduce" in view.flags:
        rows.append(Row("disputed", "a verifier could not reproduce it"))
    rows += attestation_rows(view) or [Row("attestations", "none yet")]
    command = f"kistore attest {short(view.digest)} --type reproduced --rerun REF"
    return [*rows, Row("to add one", command)]


def attestation_rows(view: RecordView) -> list[Row]:
    rows = []
    for found in view.attestations:
        who = found.signer or f"an unlisted key, {found.fingerprint}"
        facts = [
            f"by {who}" + (f" ({', '.join(found.roles)})" if found.roles else ""),
            found.created_at[:10],
            found.observed
            and f"observed {quantity(found.observed['value'], found.observed['unit'])}",
            found.rerun and f"rerun {short(found.rerun)}",
            found.objection and f"changes nothing: {found.objection}",
            found.evidence_url,
            found.note and f'"{found.note}"',
            short(found.digest),
        ]
        text = " · ".join(str(fact) for fact in facts if fact)
        rows.append(Row(found.type.replace("_", " "), text, (kinds.ATTESTATION, found.digest)))
    return rows
