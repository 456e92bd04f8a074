"""Values, spreads and ratios as people read them."""

from __future__ import annotations

from typing import TYPE_CHECKING

from kistore.ranking.measurement import NANOSECONDS_IN

if TYPE_CHECKING:
    from kistore.views.placings import Placing, Primary, Rival
    from kistore.views.records import RunView

_TIME_SCALES = ((1e9, "s"), (1e6, "ms"), (1e3, "µs"))
_BYTE_SCALES = ((2.0**30, "GiB"), (2.0**20, "MiB"), (2.0**10, "KiB"))
_RATE_SCALES = ((1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k"))
_TINY = 0.1
_SYMBOLS = {
    "x": "×",
    "gb_per_s": "GB/s",
    "tflops": "TFLOPS",
    "gflops": "GFLOPS",
    "mb_per_s": "MB/s",
    "kib": "KiB",
    "mib": "MiB",
    "gib": "GiB",
    "percent": "%",
    "tokens_s": "tokens/s",
}


def scale_of(value: float, unit: str) -> tuple[float, str]:
    """What to divide a value by, and the unit that it then has."""
    if unit in NANOSECONDS_IN:
        size = abs(value) * NANOSECONDS_IN[unit]
        step, name = next((s for s in _TIME_SCALES if size >= s[0] * 0.99995), (1, "ns"))
        return step / NANOSECONDS_IN[unit], name
    if unit == "bytes":
        return next((scale for scale in _BYTE_SCALES if abs(value) >= scale[0]), (1, "B"))
    if unit == "bytes_per_s":
        step, prefix = next((s for s in _RATE_SCALES if abs(value) >= s[0]), (1, ""))
        return step, f"{prefix}B/s"
    name = _SYMBOLS.get(unit, unit).replace("_per_second", "/s").replace("_per_s", "/s")
    return 1, name


def number(value: float) -> str:
    """Two decimals under 10, else one; digits enough to show a tiny value is not zero."""
    if 0 < abs(value) < _TINY or abs(value) >= 1e15:
        return f"{value:.3g}"
    return f"{value:.2f}" if abs(value) < 9.995 else f"{value:.1f}"


def quantity(value: float, unit: str | None) -> str:
    step, name = scale_of(value, unit or "")
    shown = f"{value:.0f}" if name == "B" else number(value / step)
    return f"{shown} {name}".strip()


def quantity_if_any(value: float | None, unit: str | None) -> str:
    return "–" if value is None else quantity(value, unit)


def spread(value: float, low: float | None, high: float | None, unit: str | None) -> str:
    """Half the 95% interval, in the unit that `value` is shown in."""
    if low is None or high is None:
        return ""
    step, _ = scale_of(value, unit or "")
    half = (high / 2 - low / 2) / step
    # Two decimals would show a wide interval around a tiny value as none at all.
    return f"±{half:.2g}" if 0 < abs(value / step) < _TINY else f"±{half:.2f}"


def statistic_of(primary: Primary) -> str:
    return f"{primary.statistic} of {primary.samples}" if primary.samples else primary.statistic


def with_spread(primary: Primary) -> str:
    margin = spread(primary.value, primary.low, primary.high, primary.unit)
    return f"{quantity(primary.value, primary.unit)} {margin}".strip()


def headline(primary: Primary) -> str:
    return f"{with_spread(primary)} · {statistic_of(primary)}"


def times(ratio: float | None) -> str:
    if ratio is None:
        return "–"
    return f"{ratio:.2g}×" if ratio < 0.01 else f"{ratio:,.2f}×"


def advantage(speedup: float | None, unit: str | None, direction: str) -> str:
    """Such as "1.48× faster than", in the words that suit the metric."""
    if speedup is None:
        return "no ratio to"
    if speedup == 1:
        return "level with"
    better, worse = ("lower", "higher") if direction == "lower" else ("higher", "lower")
    if unit in NANOSECONDS_IN and direction == "lower":
        better, worse = "faster", "slower"
    return f"{times(max(speedup, 1 / speedup))} {better if speedup > 1 else worse} than"


def against(rival: Rival, primary: Primary) -> str:
    return f"{advantage(rival.speedup, primary.unit, primary.direction)} {rival.title}"


def rank_among(rank: int | None, size: int) -> str:
    return f"{rank} of {size}" if rank else "not ranked"


def place(rank: int | None, size: int, excluded: list[str]) -> str:
    return f"rank {rank} of {size}" if rank else f"not ranked: {', '.join(excluded)}"


def standing_lines(run: Placing | RunView) -> list[str]:
    standing = place(run.rank, run.group_size, run.excluded)
    if run.primary is None:
        return [standing]
    if run.baseline and run.rank:
        standing += f" · {against(run.baseline, run.primary)}"
    return [headline(run.primary), standing]
