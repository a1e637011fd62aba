# Needs only Python 3.11+ and make: uv is installed into .tools unless it is on the PATH.
PYTHON ?= python3
UV := $(or $(shell command -v uv),.tools/bin/uv)
BIN := .venv/bin

.PHONY: run install dev test lint format mem0 peers

run: install
	$(BIN)/jevmemory serve $(ARGS)

install: $(UV)
	$(UV) sync --frozen --inexact --no-dev --python $(PYTHON)

test: dev
	$(BIN)/pytest $(ARGS)

lint: dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

format: dev
	$(BIN)/ruff check --fix
	$(BIN)/ruff format

dev: $(UV)
	$(UV) sync --frozen --inexact --python $(PYTHON)

# Mem0's Python client, for the tests of its API. It never loads SQLAlchemy.
mem0: $(UV)
	$(UV) sync --frozen --inexact --group mem0 --no-install-package sqlalchemy --python $(PYTHON)

peers: dev
	$(UV) pip install --python $(BIN)/python --requirements benchmarks/requirements.txt

.tools/bin/uv:
	$(PYTHON) -m venv .tools
	.tools/bin/pip install --quiet uv
