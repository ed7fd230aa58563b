PYTHON ?= python3
PORT ?= 5000
BIN := .venv/bin
UV := .venv/uv/bin/uv
export PATH := $(CURDIR)/$(BIN):$(PATH)
export UV_COMPILE_BYTECODE ?= true
export MLFLOW_DISABLE_TELEMETRY := true

.PHONY: install run test test-e2e lint ui bench fourfolds secrets

install: .venv/installed

# The environment holds absolute paths, so it is installed again if this directory has moved.
ifneq ($(CURDIR),$(shell cat .venv/installed 2>/dev/null))
.PHONY: .venv/installed
endif

# uv finds the Python of .python-version, or fetches it, and installs several times faster than pip.
.venv/installed: pyproject.toml .python-version
	$(PYTHON) -m venv --clear .venv/uv
	.venv/uv/bin/pip install --quiet uv
	$(UV) venv --quiet --allow-existing --seed .venv
	$(UV) pip install --quiet --reinstall --python $(BIN)/python --editable ".[dask,dev]"
	pwd -P > $@

# Pass more parameters as: make run ARGS="-P epochs=5"
run: install
	@$(BIN)/cicy prepare-store
	$(BIN)/mlflow run . --env-manager local -e inception -P target=h11 $(ARGS)

test: install
	$(BIN)/pytest -n 2 --dist loadscope tests/unit tests/integration $(ARGS)

# The commands as subprocesses, the servers, the cluster and the notebook. They often wait, so
# three workers are needed to occupy two cores.
test-e2e: install
	$(BIN)/pytest -n 3 --dist loadscope tests/e2e $(ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

ui: install
	@$(BIN)/cicy ui --port $(PORT) $(ARGS)

# Derives all the four-folds, and checks them against the published statistics.
fourfolds: install
	$(BIN)/cicy data derive fourfolds
	$(BIN)/pytest tests/unit/datasets/catalogs/test_fourfolds.py tests/unit/training/test_splits.py --whole-list

bench: install
	$(BIN)/python -m benchmarks $(ARGS)

secrets: .env

# Never overwritten: the server's volumes hold on to the first passwords they were given.
.env:
	umask 077 && $(PYTHON) -c "import secrets, sys; \
	[print(f'{name}={secrets.token_hex(24)}') for name in sys.argv[1:]]" \
	POSTGRES_PASSWORD MLFLOW_AUTH_ADMIN_PASSWORD MLFLOW_FLASK_SERVER_SECRET_KEY > $@
