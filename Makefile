PYTHON ?= python$(shell cat .python-version)
SOAK ?= faults
RESULTS ?= .venv/bench.json
BIN := .venv/bin

.PHONY: demo test lint format soak fuzz bench bench-peers bench-chart bench-pages bench-trail

demo: .venv/.runs
	@$(BIN)/remit demo

test: lint
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal

lint: .venv/.tests
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: .venv/.tests
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .

soak: .venv/.tests
	$(BIN)/python -m tests.faults $(SOAK)

fuzz: .venv/.fuzzes
	$(BIN)/python -m tests.fuzz $(FUZZ)

bench: .venv/.runs
	$(BIN)/python -m benchmarks --json $(RESULTS) $(ROWS)

bench-peers: .venv/.runs
	$(BIN)/python -m benchmarks.peers_install

bench-chart: .venv/.runs
	$(BIN)/python -m benchmarks.chart $(RESULTS) docs/performance.svg

bench-pages: .venv/.runs
	$(BIN)/python -m benchmarks.pages

bench-trail: .venv/.runs
	$(BIN)/python -m benchmarks.trail

.venv/.runs: pyproject.toml
	@echo "Setting up .venv ..."
	@test -x $(BIN)/pip || $(PYTHON) -m venv .venv || { echo "Install $(PYTHON), or name it: make PYTHON=/path/to/it"; exit 1; }
	@$(BIN)/pip install --quiet --editable .
	@touch $@

.venv/.tests: .venv/.runs
	@$(BIN)/pip install --quiet --editable '.[dev]'
	@touch $@

.venv/.fuzzes: .venv/.tests
	@$(BIN)/pip install --quiet --editable '.[fuzz]'
	@touch $@
