"""A result as a run, with what its file lacks taken from the options."""

from datetime import datetime
from functools import cached_property
from typing import NamedTuple

from kistore.errors import InputError, suggestion
from kistore.formats.batch import Batch, Origin
from kistore.formats.harness import specs
from kistore.formats.harness.checkout import Checkout, read_checkout
from kistore.formats.harness.measures import Unmeasured, measures_of
from kistore.formats.harness.parts import Contender, Parts
from kistore.formats.harness.result import Result
from kistore.formats.harness.times import in_zone, parse_time
from kistore.formats.options import Options
from kistore.manifests import instants, kinds
from kistore.manifests.canonical import Json, digest_of, present
from kistore.manifests.labels import PROGRAM
from kistore.manifests.limits import MAX_ARTIFACT_BYTES
from kistore.manifests.naming import fitted, token
from kistore.manifests.units import stored_unit
from kistore.ranking.measurement import STATED, Metric

# --by takes these also of a format that names its implementations itself.
_WORDS_FOR_IMPLEMENTATION = ("provider", "implementation", "command")
REPEATED = "it is the same as an earlier result"


class Seen(NamedTuple):
    """What the results had, for telling a flag that matched nothing."""

    parameters: set[str]
    implementations: set[str]
    metrics: set[Metric]

    def absorb(self, other: "Seen") -> None:
        self.parameters.update(other.parameters)
        self.implementations.update(other.implementations)
        self.metrics.update(other.metrics)


class Runs:
    def __init__(self, options: Options, batch: Batch, checkout: Checkout | None) -> None:
        self._options, self._batch, self._known_checkout = options, batch, checkout
        self._parts = Parts(options, batch)
        self.seen = Seen(set(), set(), set())

    def add(self, result: Result) -> None:
        self._refuse_unstated(result)
        if (spec := self._measured(result)) is None:
            return
        parts, contender = self._parts, self._contender(result)
        self.seen.parameters.update(result.parameters)
        self.seen.implementations.add(contender.name)
        operation, workload = parts.operation_and_workload(result)
        spec |= self._verdict(result) | {
            "workloadDigest": workload,
            "implementationDigest": parts.implementation(contender, operation, result.origin),
            "protocolDigest": parts.protocol(result),
            "environmentDigest": parts.environment(result),
            "observedAt": self._observed_at(result),
        }
        known = len(self._batch.items)
        run = self._batch.add_document(kinds.envelope(kinds.RUN, spec), result.origin)
        if len(self._batch.items) == known:
            self._batch.skip(result, REPEATED)
        if notes := self._notes(result):
            self._batch.label(run.digest, {"notes": notes}, result.origin)

    def refuse_unmatched_flags(self) -> None:
        """A flag that matched nothing is a misspelling, and would leave the ranking wrong."""
        has_rivals = len(self.seen.implementations) > 1
        for name in self._options.by:
            if not (has_rivals and name in _WORDS_FOR_IMPLEMENTATION):
                _refuse_unseen("--by", "parameter", name, self.seen.parameters)
        if baseline := self._options.baseline:
            _refuse_unseen("--baseline", "implementation", baseline, self.seen.implementations)

    def warn_of_unused_direction(self) -> None:
        wanted = self._options.direction
        if wanted and not any(metric.direction == wanted for metric in self.seen.metrics):
            self._batch.warnings.append(
                f"--direction {wanted} changed nothing: it applies only to a harness's results in "
                "a unit whose direction is unknown. To overrule a unit, end the metric in "
                f"{STATED[wanted]}"
            )

    def _refuse_unstated(self, result: Result) -> None:
        options = self._options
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
        try:
            if not (unit := result.unit or self._options.unit):
                return {}
            converted = stored_unit(unit)
            measures = measures_of(result, converted, result.direction or self._options.direction)
        except Unmeasured as error:
            if result.status != "passed":
                return {}
            self._batch.skip(result, str(error))
            return None
        self.seen.metrics.add(measures.metric)
        for dropped in measures.dropped:
            self._batch.skip(
                f"{result}: {dropped}", "not a finite number; the rest of it is stored"
            )
        if len(measures.samples) < 2:
            return measures.fields
        import cbor2

        data = cbor2.dumps({"unit": converted.name, "values": measures.samples}, canonical=True)
        if len(data) > MAX_ARTIFACT_BYTES:
            self._batch.skip(f"{result}: samples", "over 16 MiB; their statistics are stored")
            return measures.fields
        samples = {"uri": "samples.cbor", "digest": self._batch.add_artifact(data, result.origin)}
        return measures.fields | {"evidence": {"rawSamples": samples}}

    def _verdict(self, result: Result) -> Json:
        options, status, correctness = self._options, result.status, result.correctness
        if correctness is None and (
            options.check or options.correct is not None or options.max_error is not None
        ):
            if options.correct is None:
                raise Origin("--check").refuse("say how it came out: --correct or --incorrect")
            comparator = token(options.check or "unspecified")
            correctness = present(comparator=comparator, maximumAbsoluteError=options.max_error)
            if not options.correct and status == "passed":
                status = "incorrect_numerical"
        return present(status=status, correctness=correctness)

    def _contender(self, result: Result) -> Contender:
        options = self._options
        chosen = [result.parameters[key] for key in options.by if key in result.parameters]
        words = [result.implementation, *(specs.value_text(specs.normal(v)) for v in chosen)]
        project = result.project or options.project or self._checkout.project
        name = " ".join(filter(None, words)) or options.implementation or project or "default"
        checkout, commit = self._checkout, result.commit or options.source_commit
        edits = None
        if not commit or checkout.is_at(commit):
            commit = checkout.commit if commit in (None, checkout.head) else commit
            # A file that says it had no edits knows better than the checkout does now.
            edits = checkout.edits if result.is_edited is not False else None
        if commit and result.is_edited and not edits:
            # What they were is lost, so each session's count as their own.
            edits = digest_of(self._observed_at(result).encode())
        return Contender(
            name, result.language, project, commit, result.version, edits, result.repository
        )

    def _observed_at(self, result: Result) -> str:
        time = in_zone(result.observed_at or self._given_time, self._options.timezone)
        try:
            return instants.spell(time, "microseconds" if time.microsecond else "seconds")
        except OverflowError:
            raise result.origin.refuse(f"its date, {time}, is out of range") from None

    def _notes(self, result: Result) -> dict[str, str]:
        notes = result.notes | self._parts.conditions(result)
        if result.observed_at and not (result.observed_at.tzinfo or self._options.timezone):
            notes["time_zone"] = "not stated; read as UTC"
        if result.program:
            notes[PROGRAM] = result.program
        if branch := result.branch or self._options.branch or self._checkout.branch:
            notes["branch"] = branch
        return {token(key): fitted(str(text), 500) for key, text in notes.items()}

    @cached_property
    def _checkout(self) -> Checkout:
        folder = self._options.checkout
        return self._known_checkout or (read_checkout(folder) if folder else Checkout())

    @cached_property
    def _given_time(self) -> datetime:
        return parse_time(self._options.observed_at or "", self._options.timezone)


def _refuse_unseen(flag: str, what: str, name: str, seen: set[str]) -> None:
    if name not in seen:
        raise InputError(f'{flag}: no benchmark has the {what} "{name}"{suggestion(name, seen)}')
