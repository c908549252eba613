PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin

.PHONY: demo test test-faults test-pool test-pool-short lint benchmarks

demo: .venv/installed
	$(BIN)/gmmplus demo

test: .venv/installed
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n auto --maxprocesses 4 --dist loadfile

test-faults: .venv/installed
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n auto --maxprocesses 4 tests/gmmplus/jobs/test_faults.py --faults 20

test-pool: .venv/installed
	$(BIN)/pytest -q -m pool tests/gmmplus/jobs/condor/test_pool.py

test-pool-short: .venv/installed
	$(BIN)/pytest -q -m pool tests/gmmplus/jobs/condor/test_pool.py -k training

lint: .venv/installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

benchmarks: .venv/installed
	$(BIN)/pip install -q -e ".[benchmarks]"
	$(BIN)/python -m benchmarks.yardstick
	$(BIN)/python -m benchmarks.stability
	$(BIN)/python -m benchmarks.speed

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -e ".[dev]"
	touch $@
