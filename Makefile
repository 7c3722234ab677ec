# Each target makes the environment that it needs, in .venv.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: lab test lint notebooks site bench

lab: .venv/has-base
	$(BIN)/npuops lab $(ARGS)

test: .venv/has-test
	$(BIN)/pytest -n auto --maxprocesses 4 --dist loadscope --nbval --nbval-current-env tests notebooks

lint: .venv/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

notebooks: .venv/has-base
	$(BIN)/python tools/run_notebooks.py $(ARGS)

site: .venv/has-site
	$(BIN)/sphinx-build --quiet --fail-on-warning --fresh-env --conf-dir docs/site --doctree-dir .venv/doctrees . site
	@echo "Open site/index.html"

bench: .venv/has-bench
	$(BIN)/python benchmarks/operators.py $(ARGS)
	$(BIN)/python benchmarks/tools.py
	$(BIN)/python benchmarks/debugger.py
	$(BIN)/python benchmarks/routing.py
	$(BIN)/python benchmarks/alignment.py

$(BIN)/python:
	$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "npuops needs Python 3.11 or newer; try: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".$(if $(filter base,$*),,[$*])"
	touch $@
