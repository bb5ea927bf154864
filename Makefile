PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip --quiet
# Every core runs tests. One file stays in one process, which then sets up its fixtures once.
PYTEST := $(BIN)/python -m pytest --numprocesses=logical --dist=loadfile
WHEELS := $(VENV)/wheels
WHEEL := $$(echo $(WHEELS)/*.whl)
# Folders are listed too, so that a deleted file counts as a change. A plain `native` would be the target below.
SOURCES := $(shell find pyproject.toml CMakeLists.txt native/. src -name __pycache__ -prune -o -print)
export CMAKE_BUILD_PARALLEL_LEVEL ?= $(shell getconf _NPROCESSORS_ONLN)

.PHONY: demo test test-all lint bench kernels native tables clean

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# Everything runs on the current source as a user would install it, built once for each change.
$(WHEELS)/installed: $(SOURCES) | $(BIN)/python
	rm -rf $(WHEELS)
	$(PIP) wheel --no-deps --wheel-dir $(WHEELS) .
	$(PIP) install --no-deps --force-reinstall "$(WHEEL)"
	touch $@

demo: $(WHEELS)/installed
	$(PIP) install "$(WHEEL)[demo]"
	$(BIN)/python examples/demo.py

# The quick tier. test-all runs exactly the rest; tests/support/tiers.py draws the line.
test: $(WHEELS)/installed
	$(PIP) install "$(WHEEL)[test]"
	$(PYTEST)

# The tests ask the newest tokenizers, which `make bench` takes back to one that transformers accepts.
test-all: $(WHEELS)/installed
	$(PIP) install "$(WHEEL)[test,test-all]"
	$(PIP) install --upgrade tokenizers
	$(PYTEST) -m heavy

lint: $(WHEELS)/installed
	$(PIP) install "$(WHEEL)[lint]"
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

bench: $(WHEELS)/installed
	$(PIP) install "$(WHEEL)[test,test-all,bench]"
	$(BIN)/python -m benchmarks $(BENCH)

# Boots Debian's kernels under QEMU, which needs the package qemu-system-x86.
kernels: $(WHEELS)/installed
	$(PIP) install "$(WHEEL)[test]"
	$(BIN)/python -m benchmarks.kernels $(KERNELS)

# Builds the C with warnings as errors, into src/ for work on an uninstalled checkout.
native:
	cmake -S . -B build/native -DCMAKE_BUILD_TYPE=RelWithDebInfo -DUNSPIN_WERROR=ON --log-level=WARNING
	cmake --build build/native
	cmake --install build/native --prefix src

# Rewrites what the C and the launcher take from the catalog, and what Python takes from the C's headers.
tables: $(BIN)/python
	$(PIP) install pyelftools
	PYTHONPATH=src $(BIN)/python -B -m unspin.catalog.generate .
	$(BIN)/python -B -m tools.layouts

clean:
	rm -rf build dist src/unspin/lib $(VENV)
