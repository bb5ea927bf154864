"""Usage: python -m benchmarks [SUITE [its options]]

Runs one suite, or all of them. `python -m benchmarks SUITE --help` lists a suite's options.
"""

import importlib
import sys

from benchmarks.reporting import clean_up_when_terminated, describe_machine

# Each names a module of this package that defines `main(arguments)`.
SUITES = (
    "headline",
    "runtime",
    "folding",
    "openblas",
    "scaling",
    "other_pools",
    "language_models",
    "same_bits",
    "cases",
    "launch",
    "harms",
    "compare",
    "tune",
    "overheads",
    "counting",
    "doctor",
    "scan",
    "services",
    "embedding",
    "soak",
)


def main(arguments: list[str]) -> None:
    if arguments and arguments[0] not in SUITES:
        print(f"{__doc__}\nSuites: {', '.join(SUITES)}")
        sys.exit(0 if arguments[0] in ("-h", "--help") else 2)
    clean_up_when_terminated()
    for name in arguments[:1] or SUITES:
        print(f"\n## {name}\n\n{describe_machine()}.\n", flush=True)
        importlib.import_module(f"benchmarks.{name}").main(arguments[1:])


if __name__ == "__main__":
    main(sys.argv[1:])
