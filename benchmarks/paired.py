"""How often `run --against` is right on a busy machine, with real harnesses.

python -m benchmarks.paired [TRIALS [HARNESS...]]. Three processes take a core in random bursts.
"""

import json
import random
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing import Process
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

BENCHMARKS, SLOWDOWN = 5, 1.2

TESTS = """
import json, pytest
WORK = json.load(open("work.json"))
@pytest.mark.parametrize("n", range(len(WORK)))
def test_loop(benchmark, n):
    benchmark(lambda: sum(i * i for i in range(int(WORK[n] * 20_000))))
"""
HARNESSES = {
    "hyperfine": [
        *("hyperfine", "-N", "--runs=8", "--export-json", "{out}"),
        *(f"awk -f loop{n}.awk" for n in range(BENCHMARKS)),
    ],
    "pytest-benchmark": [
        *("env", "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1", sys.executable, "-m", "pytest", "-q"),
        *("-p", "pytest_benchmark.plugin", "--benchmark-max-time=0.05", "--benchmark-json={out}"),
    ],
}


def hog(seed: int) -> None:
    chance = random.Random(seed)
    while True:
        end = time.monotonic() + chance.expovariate(1)
        while time.monotonic() < end:
            pass
        time.sleep(chance.expovariate(1))


@contextmanager
def busy_machine() -> Iterator[None]:
    hogs = [Process(target=hog, args=(seed,), daemon=True) for seed in range(3)]
    for process in hogs:
        process.start()
    try:
        yield
    finally:
        for process in hogs:
            process.kill()


def write_code(code: Path, slow: int | None) -> None:
    work = [(1 + n / 4) * (SLOWDOWN if n == slow else 1) for n in range(BENCHMARKS)]
    (code / "work.json").write_text(json.dumps(work))
    (code / "test_loops.py").write_text(TESTS)
    for n, size in enumerate(work):
        loop = f"BEGIN {{ for (i = 0; i < {size * 200_000:.0f}; i++) total += i }}"
        (code / f"loop{n}.awk").write_text(loop)


def trial(code: Path, command: list[str], slow: int | None) -> tuple[dict, float]:
    write_code(code, slow)
    start = time.perf_counter()
    asked = [sys.executable, "-m", "kistore", "run", "--against", "main", "--dry-run", "--json"]
    done = subprocess.run([*asked, "--", *command], cwd=code, capture_output=True, text=True)
    if done.returncode > 1:
        raise SystemExit(done.stderr)
    return json.loads(done.stdout), time.perf_counter() - start


def main(trials: str = "20", *names: str) -> None:
    print("| Harness | Code | Fails | Any row unclear | Rounds | Seconds: median, most |")
    with TemporaryDirectory() as folder, busy_machine():
        write_code(code := Path(folder), None)
        identity = ("-c", "user.name=a", "-c", "user.email=a@example.invalid")
        for step in (("init", "-qb", "main"), ("add", "."), (*identity, "commit", "-qm", "Start")):
            subprocess.run(["git", *step], cwd=code, check=True)
        for name in names or HARNESSES:
            for is_slow in (False, True):
                slowed = (n % BENCHMARKS if is_slow else None for n in range(int(trials)))
                results, times = zip(
                    *(trial(code, HARNESSES[name], n) for n in slowed), strict=True
                )
                cells = (
                    name,
                    "one 20% slower" if is_slow else "unchanged",
                    f"{sum(not result['ok'] for result in results)} of {trials}",
                    sum(any(r["verdict"] == "inconclusive" for r in x["rows"]) for x in results),
                    median(result["rounds"] for result in results),
                    f"{median(times):.0f}, {max(times):.0f}",
                )
                print("|", " | ".join(map(str, cells)), "|", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
