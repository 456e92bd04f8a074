"""Units as harnesses spell them. Times become nanoseconds; anything else keeps its size."""

import re
import unicodedata
from decimal import ROUND_HALF_EVEN, Context, Decimal
from functools import lru_cache
from typing import NamedTuple

from kistore.manifests.naming import token

# Python's defaults. The thread's own context is the caller's to change, and would change digests.
DECIMALS = Context(prec=28, rounding=ROUND_HALF_EVEN, traps=[])


class Unit(NamedTuple):
    """`metric` is what a value in this unit is usually of."""

    name: str
    metric: str
    factor: Decimal = Decimal(1)

    def convert(self, value: float) -> float:
        """In decimal, so that 0.987 ms is 987000 ns and not one bit less."""
        return float(DECIMALS.multiply(Decimal(str(value)), self.factor))


_TIMES = {
    "ps picosecond": "0.001",
    "ns nsec nanosecond": "1",
    "us \u03bcs usec \u03bcsec microsecond": "1e3",
    "ms msec millisecond": "1e6",
    "s sec second": "1e9",
    "min minute": "6e10",
    "h hour": "3.6e12",
}
_NANOSECONDS = {word: Decimal(factor) for words, factor in _TIMES.items() for word in words.split()}
_PER_SECOND = re.compile(r"(.+?)(?: ?/ ?|[ _]per[ _])(?:s|sec|second)")
_PER_CALL = re.compile(r"(.+?) ?/ ?(?:op|iter|iteration|call)")
_NAMED = {
    "x": "speedup",
    "gbps": "bandwidth",
    "mbps": "bandwidth",
    "tps": "throughput",
    "rps": "throughput",
}


def known_unit(text: str) -> Unit | None:
    spelled = unicodedata.normalize("NFKC", text).strip().replace("×", "x")
    if bits := re.fullmatch(r"([kKMGT])b(?:it)?/s", spelled):
        return Unit(f"{bits[1].lower()}bps", "bandwidth")
    word = spelled.lower()
    if per_call := _PER_CALL.fullmatch(word):
        word = per_call[1]
    if factor := _NANOSECONDS.get(word) or _NANOSECONDS.get(word.removesuffix("s")):
        return Unit("ns", "latency", factor)
    if flops := re.fullmatch(r"([kmgtp]?)flop(?:s|s?/s(?:ec)?)", word):
        return Unit(f"{flops[1]}flops", "throughput")
    if size := _size(word):
        return Unit(size, "memory")
    if rate := _PER_SECOND.fullmatch(word):
        size = _size(rate[1])
        return Unit(f"{size or token(rate[1])}_per_s", "bandwidth" if size else "throughput")
    if word in _NAMED:
        return Unit(word, _NAMED[word])
    return Unit("percent", "value") if word in ("%", "percent") else None


@lru_cache(maxsize=1024)
def unit_named(text: str) -> Unit:
    return known_unit(text) or Unit(token(text), "value")


def _size(word: str) -> str | None:
    if word in ("b", "byte", "bytes"):
        return "bytes"
    return word if re.fullmatch(r"[kmgt]i?b", word) else None
