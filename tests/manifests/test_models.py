import json
from typing import get_args, get_origin, get_type_hints

import pytest
from pydantic import TypeAdapter

from kistore import InputError, Store
from kistore.manifests.models import SPECS
from kistore.manifests.validation import to_record
from tests.support import bundle, digest_in, outside


def refusal(document):
    with pytest.raises(InputError) as caught:
        Store.digest(document)
    return str(caught.value)


def changed(path, value):
    document = inner = bundle()
    *steps, last = (int(step) if step.isdigit() else step for step in path.split("."))
    for step in steps:
        inner = inner[step]
    inner[last] = value
    return document


@pytest.mark.parametrize(
    ("path", "value", "cause"),
    [
        ("run.spec.timing.latencyNs.meen", 5, 'unknown field; did you mean "mean"?'),
        ("run.spec.status", "pased", 'did you mean "passed"?'),
        ("run.spec.timing.samples", None, "must not be null"),
        ("run.spec.timing.samples", True, "must be a whole number"),
        ("run.spec.timing.samples", "3", "must be a whole number"),
        ("run.spec.timing.samples", 2**53, "2^53"),
        ("run.spec.timing.latencyNs", {"p05": 1}, "needs a median or a mean"),
        ("run.spec.timing.latencyNs.median", "0.5 ns", "whole number of nanoseconds"),
        ("run.spec.timing.latencyNs.confidence95", [1], "at least 2 items"),
        ("run.spec.observedAt", "2026-02-30T00:00:00Z", "not a time that exists"),
        ("run.spec.observedAt", "2026-08-01T12:00:00", "must be a time with its zone"),
        ("run.kind", "BenchmarkRuns", 'did you mean "BenchmarkRun"?'),
        ("run.spek", {}, 'did you mean "spec"?'),
        ("operation.spec.axes.n", {"role": "constant", "type": "integer"}, "needs a value"),
        ("operation.spec.axes.n", {"role": "derived", "type": "integer"}, "needs an expression"),
        ("operation.metadata.titel", "x", 'did you mean "title"?'),
        ("protocol.spec.harness.repository", "http://example.invalid", "https URL"),
        ("protocol.spec.harness.name", "\ud800", "lone surrogate"),
        ("protocol.spec.measurement.timer", "cuda\n", "lower-case token"),
        ("workload.spec.correctness.maxAbsoluteError", float("nan"), "finite"),
    ],
)
def test_a_refusal_names_the_field_and_the_cause(path, value, cause):
    message = refusal(changed(path, value))
    assert f"{path}: " in message
    assert cause in message


def test_an_argument_is_a_tensor_or_a_scalar():
    message = refusal(changed("operation.spec.inputs.0.scalar", {"dtype": "fp32"}))
    assert "inputs[0]: an argument is exactly one" in message


def test_a_passed_run_needs_a_measurement():
    assert "a passed run needs" in refusal(bundle(timing=None))
    assert digest_in(bundle(timing=None, status="timeout"))


@pytest.mark.parametrize("spelling", ["0.008 ms", "8us", "8 µs", "8000 ns", "0.000008 s", 8e3])
def test_durations_become_nanoseconds(spelling):
    assert digest_in(bundle(spelling)) == digest_in(bundle(8000))


def test_support_lists_are_sets():
    def with_dtypes(*dtypes):
        support = {"hardwareArchitectures": [], "dtypes": list(dtypes)}
        return digest_in(bundle(implementation={"support": support}))

    assert with_dtypes("fp8", "bf16", "fp8") == with_dtypes("bf16", "fp8")


def test_instants_are_kept_as_spelled():
    plain, padded = (bundle(at=f"2026-08-01T12:00:00{end}") for end in ("Z", ".000Z"))
    assert digest_in(plain) != digest_in(padded)


def test_a_huge_number_reads_back(store):
    found = {"metric": "work", "unit": "flop", "statistic": "sum", "value": 1e16}
    document = bundle(timing=None, measurements=[found])
    store.add(document)
    data = store.cat(digest_in(document))
    assert b'"value":10000000000000000}' in data
    assert to_record(json.loads(data)).data == data
    assert store.show(digest_in(document)).primary.value == 1e16


def test_kernelindex_examples_are_read_and_its_invalid_ones_refused():
    folder = outside("kernelindex")
    found = Store.digest(*sorted(folder.glob("examples/*.yaml")))
    assert len({item.kind for item in found}) == 13
    assert len(Store.digest(folder / "submissions")) == 7
    for path in folder.glob("examples/invalid/*"):
        assert f"{path.name}: spec." in refusal(path)


def accepts(hint, value):
    try:
        TypeAdapter(hint).validate_python(value, strict=True)
    except ValueError:
        return False
    return True


def assert_agrees(schema, hint, where):
    """The same fields, the same ones required, and the same verdict on probing values."""
    from jsonschema import Draft202012Validator

    bare = hint.__origin__ if hasattr(hint, "__metadata__") else hint
    if "properties" in schema:
        fields = get_type_hints(bare, include_extras=True)
        assert set(fields) == set(schema["properties"]), where
        assert bare.__required_keys__ == set(schema.get("required", ())), where
        for name, inner in fields.items():
            if getattr(get_origin(inner), "_name", "") == "NotRequired":
                inner = get_args(inner)[0]
            assert_agrees(schema["properties"][name], inner, f"{where}.{name}")
    elif get_origin(bare) in (list, dict):
        inner = schema.get("items") or schema.get("additionalProperties")
        assert_agrees(inner or schema["prefixItems"][0], get_args(bare)[-1], where)
    elif not where.endswith((".repository", ".homepage")):
        limit = schema.get("maxLength", 1)
        texts = ["", "a_b", "a-b", "a.b", "A", "a" * 40, "a" * limit, "a" * (limit + 1), "3 ms"]
        for probe in [*texts, *schema.get("enum", ()), -1, 0, 1, 2, 0.5, True, None]:
            valid = Draft202012Validator(schema).is_valid(probe)
            assert accepts(hint, probe) == valid, (where, probe)


def test_models_agree_with_kernelindex_schemas():
    schemas = [json.loads(path.read_text()) for path in outside("kernelindex/schemas").iterdir()]
    assert len(schemas) == 13
    for schema in schemas:
        assert_agrees(schema["properties"]["spec"], SPECS[schema["title"]], schema["title"])
