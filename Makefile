PYTHON ?= python3
TARGET = sandbox
BIN := .venv/bin

.PHONY: run test coverage lint docs ledger home-assistant ovos agno bench

# With no --out, run-probes would copy its journal into a pipe.
run: .venv/.run
	$(BIN)/run-probes probes_field.json --target $(TARGET) --out out/run-$$(date +%Y%m%d-%H%M%S-%N).jsonl $(ARGS) 2>&1

test: .venv/.test
	$(BIN)/pytest tests -n 3 --dist loadfile -ra $(ARGS)

coverage: .venv/.test .venv/.coverage
	$(BIN)/coverage erase
	$(BIN)/coverage run -m pytest tests -n 3 --dist loadfile -ra $(ARGS)
	$(BIN)/coverage combine --quiet
	$(BIN)/coverage report

lint: .venv/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/.run
	$(BIN)/python docs/key_tables.py

ledger: .venv/.run
	$(BIN)/probes derive --probes probes_field.json probes_tools.json
	rm -f out/ledger/run.jsonl
	$(BIN)/run-probes probes_field.json probes_tools.json probes_dod.json --target sandbox --allow-acts --quiet \
		--out out/ledger/run.jsonl
	$(BIN)/probes score out/ledger/run.jsonl --out out/ledger/verdicts.json
	$(BIN)/probes ledger --verdicts out/ledger/verdicts.json --out out/ledger/ledger.yaml --html out/ledger/ledger.html

home-assistant: .venv/.test
	.ci/home-assistant/with-home-assistant $(BIN)/pytest tests/home_assistant -ra $(ARGS)

ovos agno: .venv/.test
	.ci/$@/with-$@ $(BIN)/pytest tests/$@ -ra $(ARGS)

BENCHES ?= field waits replicas journals speed commands keys container plumbing soak simulation
bench: .venv/.test
	$(PYTHON) -m venv .venv/bench
	.venv/bench/bin/pip install --quiet .
	set -e; for name in $(BENCHES); do $(BIN)/python -m bench.$$name; done

.venv/.run: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	$(BIN)/python -m compileall -q harness store_counts
	touch $@

.venv/.test .venv/.lint .venv/.coverage: .venv/.%: .venv/.run
	$(BIN)/pip install --quiet --editable '.[$*]'
	touch $@
