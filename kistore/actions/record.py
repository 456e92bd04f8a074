"""Timings from a kernel author's own code, as a result."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from kistore.actions.add import add_batch
from kistore.actions.open_store import OpenStore
from kistore.errors import InputError
from kistore.formats.batch import Batch, Origin
from kistore.formats.harness.result import Harness, Result
from kistore.formats.importer import Importer
from kistore.formats.options import options_from
from kistore.manifests import kinds
from kistore.query.records import view_of
from kistore.query.refs import Target
from kistore.results.records import RunView


def recorded(
    operation: str,
    shapes: Mapping[str, Any],
    implementation: str,
    timings: Iterable[float],
    unit: str,
    statistic: str,
) -> Result:
    if statistic not in ("median", "mean", "minimum"):
        raise InputError(f'statistic: must be median, mean or minimum (found "{statistic}")')
    if not (operation and implementation):
        raise InputError("the operation and the implementation each need a name")
    samples = _numbers(timings)
    if not isinstance(shapes, Mapping):
        raise InputError('shapes: must be a mapping, such as {"x": (4096, 1024), "dtype": "bf16"}')
    parameters: dict[str, Any] = {}
    for name, given in shapes.items():
        value = (
            given.tolist() if hasattr(given, "tolist") and not getattr(given, "ndim", 0) else given
        )
        value = getattr(value, "shape", value)  # A tensor stands for its shape.
        is_shape = isinstance(value, tuple | list) and all(type(size) is int for size in value)
        if " at 0x" in str(value):  # Its address would make each run an operation of its own.
            raise InputError(f"shapes: {name} must be a number, text or a shape (found {value!r})")
        sizes = {f"{name}_{axis}": size for axis, size in enumerate(value)} if is_shape else {}
        fresh = sizes or {str(name): value}
        if clash := fresh.keys() & parameters.keys():
            raise InputError(f"shapes: {min(clash)} is given twice")
        parameters |= fresh
    return Result(
        Origin("record"),
        operation,
        Harness("kistore record"),
        parameters,
        implementation,
        unit=unit,
        statistic=statistic,
        samples=samples,
    )


def _numbers(timings: Iterable[float]) -> list[float]:
    """NumPy's and PyTorch's numbers will do. Text, and a mapping's keys, only look like numbers."""
    with suppress(TypeError, ValueError, OverflowError):
        given = [None] if isinstance(timings, bytes | Mapping) else list(timings)
        if not any(isinstance(timing, str | bool | None) for timing in given):
            return [float(timing) for timing in given]  # type: ignore[arg-type]
    raise InputError("timings: must be a list of numbers")


def record(store: OpenStore, result: Result, options: Mapping[str, Any]) -> RunView:
    batch = Batch()
    Importer(options_from(options), batch, store.progress).add(result)
    if not (runs := batch.digests(kinds.RUN)):
        raise InputError(f"timings: {batch.skipped[0].reason}")
    for skipped in batch.skipped:
        store.warn(f"{skipped.item}: {skipped.reason}")
    add_batch(store, batch)
    view = store.ask(lambda snapshot: view_of(snapshot, Target(kinds.RUN, runs[0])))
    assert isinstance(view, RunView)
    return view
