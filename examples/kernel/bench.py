"""Checks and times the kernel beside its reference, and prints a table: a row for each sample."""

from functools import partial
from timeit import repeat

from kernel import reference, window_sum

print("op,provider,n,time_us,passed")
for n in (2048, 8192):
    values = list(range(n))
    for name, function in (("reference", reference), ("mine", window_sum)):
        call = partial(function, values, 256)
        passed = call() == reference(values, 256)
        for seconds in repeat(call, number=1, repeat=9):
            print(f"window_sum,{name},{n},{seconds * 1e6:.1f},{passed}")
