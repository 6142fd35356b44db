PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/pip install --quiet --disable-pip-version-check

# The tests start many servers, and each would compile the project anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test test-postgres test-servers lint bench lock

run: .venv/installed
	@$(BIN)/placewise serve --demo

test: .venv/installed-dev
	$(BIN)/pytest --numprocesses 3 --dist worksteal

# The slow tests beside Nomad are left out, and property tests are shorter: the engine knows no database.
test-postgres: .venv/installed-dev
	EXAMPLES=$${EXAMPLES:-10} $(BIN)/python -m pytest --numprocesses 2 --dist worksteal -p tests.support.on_postgres \
		$(foreach name,differential histories remedies,--ignore tests/conformance/test_$(name).py) \
		--ignore tests/dashboard/access/test_confinement_on_a_mirror.py

test-servers: .venv/installed-dev
	AGAINST=placewise $(BIN)/pytest --numprocesses 3 --dist worksteal tests/conformance

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# A missed target fails the whole, but only after the others have run.
bench: .venv/installed-dev
	@missed=0; for benchmark in versus_nomad growth 'growth --postgres --nodes 10000' heavy_jobs pages questions stuck stalls mirror history studies; do \
		echo "== $$benchmark"; $(BIN)/python -m tests.benchmarks.$$benchmark || missed=1; \
	done; exit $$missed

# Pins the newest versions that pyproject.toml allows.
lock:
	$(PYTHON) -m venv --clear .tools/lock
	.tools/lock/bin/pip install --quiet --disable-pip-version-check '.[dev]'
	{ echo '# Made by `make lock`.'; .tools/lock/bin/pip freeze --exclude placewise; } > requirements.txt

.venv/installed: pyproject.toml requirements.txt
	$(PYTHON) -m venv .venv
	$(PIP) --constraint requirements.txt --editable .
	@touch $@

.venv/installed-dev: .venv/installed
	$(PIP) --requirement requirements.txt
	@touch $@
