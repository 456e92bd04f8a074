"""What every reader is given, and the way from its results to records."""

import re
from datetime import UTC, datetime
from functools import cached_property
from typing import TYPE_CHECKING

from kistore.errors import InputError, suggestion
from kistore.formats import parts
from kistore.formats.batch import Batch, Origin
from kistore.formats.checkout import Checkout, read_checkout
from kistore.formats.hardware import describe
from kistore.formats.measures import Unmeasured, measures_of
from kistore.formats.options import Options
from kistore.formats.result import Result
from kistore.formats.times import parse_time, parse_zone
from kistore.formats.units import unit_named
from kistore.manifests import instants, kinds
from kistore.manifests.canonical import Json, present
from kistore.manifests.limits import MAX_ARTIFACT_BYTES
from kistore.manifests.naming import fitted, slug, token
from kistore.progress import Progress

if TYPE_CHECKING:
    from kistore.formats.probe import Probed

HERE = "here"


class Reading:
    def __init__(self, options: Options, batch: Batch, progress: Progress) -> None:
        self.options, self.batch, self.progress = options, batch, progress
        self._parts: dict[str, str] = {}
        self._parameters: set[str] = set()
        self._implementations: set[str] = set()

    def add(self, result: Result) -> None:
        self._refuse_unstated(result)
        origin, notes = result.origin, dict(result.notes)
        if (spec := self._measured(result)) is None:
            return
        name, parameters = self._contender(result)
        case = parts.case_of(result.name, parameters)
        operation = self._operation(case, origin)
        protocol = parts.protocol_spec(result.harness, token(result.statistic), self.options)
        spec |= self._verdict(result) | {
            "workloadDigest": self._part(
                kinds.WORKLOAD,
                parts.workload_spec(case, operation),
                {} if case.axes else {"title": fitted(case.title, 200)},
                origin,
            ),
            "implementationDigest": self._implementation(result, name, operation),
            "protocolDigest": self._part(kinds.PROTOCOL, protocol, {}, origin),
            "environmentDigest": self._part(
                kinds.ENVIRONMENT, self._machine(result, notes), {}, origin
            ),
            "observedAt": self._observed(result, notes),
        }
        known = len(self.batch.items)
        run = self.batch.add_document(kinds.envelope(kinds.RUN, spec), origin)
        if len(self.batch.items) == known:
            self.batch.skip(f"{origin} ({result.name})", "it is the same as an earlier result")
        notes |= present(branch=result.branch or self.options.branch or self._checkout.branch)
        if notes:
            said = {token(key): fitted(str(text), 500) for key, text in notes.items()}
            self.batch.label(run.digest, {"notes": said}, origin)

    def finish(self) -> None:
        """A flag that matched nothing is a misspelling, and would leave the ranking wrong."""

        wanted = [("--by", name, self._parameters, "parameter") for name in self.options.by]
        if self.options.baseline:
            wanted.append(
                ("--baseline", self.options.baseline, self._implementations, "implementation")
            )
        for flag, name, seen, what in wanted:
            is_provider = flag == "--by" and name in ("provider", "implementation", "command")
            if name not in seen and not (is_provider and len(self._implementations) > 1):
                raise InputError(
                    f'{flag}: no benchmark has the {what} "{name}"{suggestion(name, seen)}'
                )

    def _refuse_unstated(self, result: Result) -> None:
        options = self.options
        facts = {
            "hardware (--hardware NAME, or here)": result.machine.product or options.hardware,
            "date (--observed-at TIME)": result.observed_at or options.observed_at,
            "unit (--unit U)": result.unit or options.unit or result.status != "passed",
        }
        if unstated := [fact for fact, stated in facts.items() if not stated]:
            raise Origin(result.origin.file).refuse(
                f"does not state its {' or its '.join(unstated)}"
            )

    def _measured(self, result: Result) -> Json | None:
        """None for a result that passed and has no usable value."""
        item = f"{result.origin} ({result.name})"
        try:
            if not (unit := result.unit or self.options.unit):
                return {}
            measures = measures_of(result, converted := unit_named(unit))
        except Unmeasured as error:
            if result.status != "passed":
                return {}
            self.batch.skip(item, str(error))
            return None
        for dropped in measures.dropped:
            self.batch.skip(f"{item}: {dropped}", "not a finite number; the rest of it is stored")
        if len(measures.samples) < 2:
            return measures.fields
        import cbor2

        data = cbor2.dumps({"unit": converted.name, "values": measures.samples}, canonical=True)
        if len(data) > MAX_ARTIFACT_BYTES:
            self.batch.skip(f"{item}: samples", "over 16 MiB; their statistics are stored")
            return measures.fields
        samples = {"uri": "samples.cbor", "digest": self.batch.add_artifact(data, result.origin)}
        return measures.fields | {"evidence": {"rawSamples": samples}}

    def _verdict(self, result: Result) -> Json:
        options, status, correctness = self.options, result.status, result.correctness
        is_checked = options.check or options.correct is not None or options.max_error is not None
        if correctness is None and is_checked:
            if options.correct is None:
                raise Origin("--check").refuse("say how it came out: --correct or --incorrect")
            comparator = token(options.check or "unspecified")
            correctness = present(comparator=comparator, maximumAbsoluteError=options.max_error)
            if not options.correct and status == "passed":
                status = "incorrect_numerical"
        return present(status=status, correctness=correctness)

    def _contender(self, result: Result) -> tuple[str, Json]:
        """The implementation's name, and the parameters that are left for the workload."""
        self._parameters |= result.parameters.keys()
        chosen = [result.parameters[key] for key in self.options.by if key in result.parameters]
        words = [result.implementation, *(parts.value_text(parts.normal(v)) for v in chosen)]
        name = " ".join(word for word in words if word) or self.options.implementation
        rest = {
            key: value for key, value in result.parameters.items() if key not in self.options.by
        }
        return name or self._project(result) or "default", rest

    def _project(self, result: Result) -> str | None:
        return result.project or self.options.project or self._checkout.project

    @cached_property
    def _checkout(self) -> Checkout:
        return read_checkout(self.options.checkout) if self.options.checkout else Checkout()

    def _operation(self, case: parts.Case, origin: Origin) -> str:
        label = {"name": slug(case.title), "title": fitted(case.title, 200)}
        aliases = {"aliases": [fitted(case.name, 200)]} if case.name != label["name"] else {}
        return self._part(kinds.OPERATION, parts.operation_spec(case), label | aliases, origin)

    def _revision(self, result: Result) -> Json:
        stated = Checkout(
            commit=result.commit or self.options.source_commit, version=result.version
        )
        _, commit, version, _ = (
            stated if stated.commit or not self._checkout.commit else self._checkout
        )
        version = result.version or version
        if commit and not re.fullmatch(r"[0-9a-fA-F]{40}", commit):
            commit, version = None, " ".join(filter(None, [commit, version]))
        return present(
            repository=self.options.repository,
            commit=commit and commit.lower(),
            version=version and fitted(version, 100),
        )

    def _implementation(self, result: Result, name: str, operation: str) -> str:
        self._implementations.add(name)
        config, revision = self.options.config, self._revision(result)
        symbol = f"{name} [{parts.settings_text(config)}]" if config else name
        at = " ".join(filter(None, [revision.get("commit", "")[:7], revision.get("version")]))
        # Revisions form a series only within a project, so they get one even if it has no name.
        project = self._project(result) or ("unnamed" if at else None)
        label = present(
            name=slug(name),
            title=fitted(f"{symbol} @ {at}" if at else symbol, 200),
            labels={"role": "baseline"} if name == self.options.baseline else None,
            project=project and fitted(project, 200),
        )
        spec = parts.implementation_spec(symbol, result.language, revision, operation)
        return self._part(kinds.IMPLEMENTATION, spec, label, result.origin)

    @cached_property
    def _here(self) -> "Probed":
        from kistore.formats.probe import probe

        return probe()

    def _machine(self, result: Result, notes: dict[str, str]) -> Json:
        machine = result.machine
        if not machine.product and self.options.hardware == HERE:
            notes |= self._here.notes
            spec = self._here.spec
            return spec | {"software": spec["software"] | machine.software}
        product = " ".join((machine.product or self.options.hardware or "").split())
        hardware = describe(product) | {"product": fitted(product, 200)} | machine.hardware
        return {"hardware": hardware, "software": machine.software}

    def _observed(self, result: Result, notes: dict[str, str]) -> str:
        time = result.observed_at or self._given_time
        if time.tzinfo is None:
            zone = self.options.timezone
            notes |= {} if zone else {"time_zone": "not stated; read as UTC"}
            time = time.replace(tzinfo=parse_zone(zone) if zone else UTC)
        try:
            return instants.spell(time, "microseconds" if time.microsecond else "seconds")
        except OverflowError:
            raise result.origin.refuse(f"its date, {time}, is out of range") from None

    @cached_property
    def _given_time(self) -> datetime:
        return parse_time(self.options.observed_at or "", "--observed-at")

    def _part(self, kind: str, spec: Json, label: Json, origin: Origin) -> str:
        """A file's results share most of their parts, so each is validated once."""
        key = repr((kind, spec))
        if key not in self._parts:
            digest = self.batch.add_document(kinds.envelope(kind, spec), origin).digest
            self.batch.label(digest, label, origin)
            self._parts[key] = digest
        return self._parts[key]
