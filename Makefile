PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP_INSTALL := $(BIN)/python -m pip install --quiet

.PHONY: demo test test-all lint bench kernels native tables clean

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# pip rebuilds a local project on every install, so these always run on the current source, installed.
demo: $(BIN)/python
	$(PIP_INSTALL) ".[demo]"
	$(BIN)/python examples/demo.py

# The quick tier. test-all runs exactly the rest; tests/support/tiers.py draws the line.
test: $(BIN)/python
	$(PIP_INSTALL) ".[test]"
	$(BIN)/python -m pytest

# The tests ask the newest tokenizers, which `make bench` takes back to one that transformers accepts.
test-all: $(BIN)/python
	$(PIP_INSTALL) ".[test,test-all]"
	$(PIP_INSTALL) --upgrade tokenizers
	$(BIN)/python -m pytest -m heavy

lint: $(BIN)/python
	$(PIP_INSTALL) ".[lint]"
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

bench: $(BIN)/python
	$(PIP_INSTALL) ".[test,test-all,bench]"
	$(BIN)/python -m benchmarks $(BENCH)

# Boots Debian's kernels under QEMU, which needs the package qemu-system-x86.
kernels: $(BIN)/python
	$(PIP_INSTALL) ".[test]"
	$(BIN)/python -m benchmarks.kernels $(KERNELS)

# Builds the C with warnings as errors, into src/ for work on an uninstalled checkout.
native:
	cmake -S . -B build/native -DCMAKE_BUILD_TYPE=RelWithDebInfo -DUNSPIN_WERROR=ON --log-level=WARNING
	cmake --build build/native
	cmake --install build/native --prefix src

# Rewrites what the C and the launcher take from the catalog.
tables:
	PYTHONPATH=src $(PYTHON) -B -m unspin.catalog.generate .

clean:
	rm -rf build dist src/unspin/lib $(VENV)
