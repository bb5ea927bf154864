"""What `compare` promises: few false claims, three runs an arm for a 10 s program, two pairs for a large effect."""

import argparse
import json
import sys
import time
from typing import Any

from benchmarks.reporting import print_target, progress
from benchmarks.variants import STOCK, UNSPIN

# One thread of pure Python, with all the machine's noise and nothing for unspin to change.
_UNAFFECTED = [sys.executable, "-c", "print(sum(number * number for number in range(2_000_000)))"]
_LIMIT_SECONDS = 600


def _compare(*arguments: str) -> dict[str, Any]:
    return json.loads(STOCK.output([UNSPIN, "compare", "--no-config", "--format=json", *arguments], _LIMIT_SECONDS))


def _false_claims(comparisons: int) -> None:
    reports = [_compare("--", *_UNAFFECTED) for _ in range(comparisons)]
    claims, runs = sum(each["answer"] != "no difference" for each in reports), [each["runs"] for each in reports]
    evidence = f"{claims} of {comparisons}, with {min(runs)} to {max(runs)} runs each"
    print_target("a difference is claimed in at most a tenth of idle comparisons", claims <= comparisons / 10, evidence)


def _total_time(seconds: float) -> None:
    for arms, flags, limit in ("two", ["--no-one-thread"], 75), ("three", [], 100):
        started = time.monotonic()
        report = _compare(*flags, "--", "sh", "-c", f"sleep {seconds}; echo total 42")
        took = time.monotonic() - started
        title = f"a {seconds:g} s program takes at most {limit} s with {arms} arms"
        print_target(title, took <= limit, f"{took:.0f} s for {report['runs']} runs")


def _large_effect() -> None:
    report = _compare("--copies=2", "--", sys.executable, "examples/solve_systems.py")
    interval = "{low:.1f}x to {high:.1f}x".format(**report["interval"])
    evidence = f"{report['runs']} runs: {report['answer']}, {report['speedup']:.1f}x ({interval}), {report['results']}"
    print_target("two pairs show a large effect", report["answer"] == "faster" and report["pairs"] == 2, evidence)


def main(arguments: list[str]) -> None:
    claims = {
        "false-claims": lambda: _false_claims(options.comparisons),
        "total-time": lambda: _total_time(options.seconds),
        "large-effect": _large_effect,
    }
    parser = argparse.ArgumentParser("python -m benchmarks compare", description=__doc__)
    parser.add_argument("--claims", nargs="+", choices=claims, default=list(claims))
    parser.add_argument("--comparisons", type=int, default=20, help="of the program that unspin cannot affect")
    parser.add_argument("--seconds", type=float, default=10, help="of the program whose comparison is timed")
    options = parser.parse_args(arguments)
    for name in options.claims:
        progress(name)
        claims[name]()
