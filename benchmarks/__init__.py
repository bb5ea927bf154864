"""The benchmarks behind `make bench`. Run `python -m benchmarks --help`."""
