PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test lint

run: .venv/.run
	$(BIN)/run-probes probes_field.json $(ARGS)

test: .venv/.test
	$(BIN)/pytest tests -n 3 --dist loadfile -ra $(ARGS)

lint: .venv/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/.run: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.test .venv/.lint: .venv/.%: .venv/.run
	$(BIN)/pip install --quiet --editable '.[$*]'
	touch $@
