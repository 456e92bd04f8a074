"""What the store knows of a record beyond its spec, as labelled rows."""

from kistore.manifests import kinds
from kistore.manifests.canonical import Json, dig, short
from kistore.manifests.naming import axes_text
from kistore.results.records import Artifact, Part, RecordView, RunView, ServingRunView
from kistore.text.quantities import against, headline, place, quantity
from kistore.text.spec_rows import Row
from kistore.text.words import FLAGS


def primary_rows(view: RunView) -> list[Row]:
    if view.primary is None:
        return [Row("", "None was reported.")]
    direction = f"{view.primary.direction} is better"
    return [Row(view.primary.metric, f"{headline(view.primary)} · {direction}")]


def standing_rows(view: RunView, spec: Json) -> list[Row]:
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


def identity_rows(view: RecordView) -> list[Row]:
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


def credit(view: RecordView) -> list[Row]:
    rows = [Row("published", view.published_at[:10])] if view.published_at else []
    for source in view.sources:
        rows.append(Row("source", source.attribution or source.name, ("Source", source.slug)))
        rows.append(Row("licence", source.license or "not stated"))
        if source.url:
            rows.append(Row("url", source.url))
    return rows or [Row("source", "not stated")]


def note_rows(view: RecordView) -> list[Row]:
    return [Row(f"note: {name}", text) for name, text in view.notes.items()]


def artifact_rows(view: RecordView) -> list[Row]:
    return list(map(_artifact, view.artifacts))


def _artifact(file: Artifact) -> Row:
    size = f", {quantity(file.size_bytes, 'bytes')}" if file.size_bytes is not None else ""
    role, named = file.role or "file", f"{file.name} ({short(file.digest)}{size})"
    if file.stored:
        return Row(role, named, (kinds.ARTIFACT, file.digest))
    where = f" at {file.uri}" if file.uri else ""
    return Row(role, f"{named}, not stored{where}")


def replication_rows(view: RunView) -> list[Row]:
    rows = [Row("evidence", f"{view.evidence}: {view.evidence_reason}")]
    if view.next_level:
        rows.append(Row("next level", view.next_level))
    if "could_not_reproduce" in view.flags:
        rows.append(Row("disputed", FLAGS["could_not_reproduce"][1]))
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
