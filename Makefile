PYTHON ?= python3
BIN := .venv/bin

.PHONY: setup setup-grafana run test lint benchmarks

setup: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt uv
	$(BIN)/uv pip install --python .venv --compile-bytecode --constraint constraints.txt --editable '.[dev]'
	touch $@

# Grafana's own library, with which tests/dashboards runs the panels. Needs Node.js.
setup-grafana: tests/dashboards/node_modules/installed

tests/dashboards/node_modules/installed: tests/dashboards/package.json
	cd tests/dashboards && npm install --no-package-lock --ignore-scripts --no-audit --no-fund --loglevel=error
	touch $@

run: setup
	$(BIN)/sweepfarm run --duration 1m --ui

test: setup
	$(BIN)/pytest --numprocesses 4 --dist loadfile --no-loadscope-reorder

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmarks: setup
	$(BIN)/python -m benchmarks
