"""What a file that cannot be read looks like, and how to get it in."""

import re

from kistore.errors import InputError
from kistore.formats.documents import is_data
from kistore.formats.inputs import Input

_OWN_TABLE = "write a CSV with the columns name, value and unit"
_SIGNS = (
    (
        r"^Benchmark +Time +CPU +Iterations",
        "Google Benchmark's console output",
        "run it with --benchmark_out=FILE",
    ),
    (
        r"^Name \(time in \w+\)",
        "pytest-benchmark's console output",
        "run it with --benchmark-json FILE",
    ),
    (r"Time \(mean . .\):", "hyperfine's console output", "run it with --export-json FILE"),
    (r"^Benchmark +.*Mode +(Cnt +)?Score", "JMH's console output", "run it with -rf json"),
    (
        r"time: +\[[\d.]+ \S+ [\d.]+ \S+ [\d.]+ \S+\]",
        "Criterion's console output",
        "add the folder target/criterion",
    ),
    (r"^test \S+ +\.\.\. bench:", "the output of `cargo bench`", _OWN_TABLE),
    (
        r"Serving Benchmark Result",
        "a serving benchmark's console output",
        "give vLLM --save-result, or SGLang --output-file",
    ),
    (
        r"Section: GPU Speed Of Light|^==PROF==",
        "Nsight Compute's console output",
        "run `ncu --csv`",
    ),
    (r"\ANVR\x00", "an Nsight Compute report", "run `ncu --import FILE --csv`"),
    (
        r"^ *Provider: +CUTLASS",
        "the CUTLASS profiler's console output",
        "run it with --output=FILE",
    ),
    (r"Mean \+- std dev:", "pyperf's console output", "run it with -o FILE"),
    (r'"Action": ?"(start|run|output)"', "the output of `go test -json`", "run it without -json"),
    (r'"HostEnvironmentInfo"', "BenchmarkDotNet's JSON", "add its Markdown or CSV report instead"),
    (r'"traceEvents"', "a profiler's trace", _OWN_TABLE),
    (
        r'"reason": ?"benchmark-complete"',
        "cargo-criterion's messages",
        "run `cargo bench`, and add target/criterion",
    ),
    (r"\ASQLite format 3", "a SQLite database, such as Nsight Systems exports", _OWN_TABLE),
    (r"\A\s*<(\?xml|testsuite|Catch)", "XML, such as a JUnit or Catch2 report", _OWN_TABLE),
    (r"\A(PAR1|ARROW1|.NUMPY)", "a Parquet, Arrow or NumPy file", _OWN_TABLE),
)


def lookalike(source: Input, *, is_unparsed: bool) -> InputError | None:
    """None where the parser's own complaint says more."""
    for sign, what, advice in _SIGNS:
        if re.search(sign, source.head, re.MULTILINE):
            return source.refuse(f"looks like {what}, which kistore does not read: {advice}")
    if (
        is_unparsed
        and source.head.strip()
        and not is_data(source)
        and "apiVersion" not in source.head
    ):
        return source.refuse(
            "looks like plain text, in no format that kistore reads: save your harness's JSON, "
            f"or {_OWN_TABLE}"
        )
    return None
