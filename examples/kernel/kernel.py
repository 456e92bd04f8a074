"""The kernel to tune: each window's sum. It is plain Python, so that it runs with no GPU."""

from itertools import accumulate


def reference(values, width):
    return [sum(values[at : at + width]) for at in range(len(values) - width + 1)]


def by_prefix_sums(values, width):
    totals = [0, *accumulate(values)]
    return [end - start for start, end in zip(totals, totals[width:], strict=False)]


window_sum = reference
