# Each target sets up what it needs from a bare Python 3.11 or later.
PYTHON ?= python3
VENV ?= .venv
PEERS ?= .venv-peers

.PHONY: run test lint bench

run: $(VENV)/run.installed
	$(VENV)/bin/python examples/rollout.py
	$(VENV)/bin/jaxenv train CartPole-v1

test: $(VENV)/test.installed
	$(VENV)/bin/pytest -q -n 2 --dist worksteal $(ARGS)

lint: $(VENV)/test.installed $(VENV)/lint.installed
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy

bench: $(PEERS)/peers.installed
	$(PEERS)/bin/python -m benchmarks $(ARGS)

.PRECIOUS: %/bin/uv
%/bin/uv:
	$(PYTHON) -m venv $*
	$*/bin/pip install --quiet uv

$(VENV)/run.installed: pyproject.toml | $(VENV)/bin/uv
	$(VENV)/bin/uv pip install --quiet --compile-bytecode --python $(VENV) --editable .
	touch $@

$(VENV)/%.installed: pyproject.toml | $(VENV)/bin/uv
	$(VENV)/bin/uv pip install --quiet --compile-bytecode --python $(VENV) --editable . --group $*
	touch $@

$(PEERS)/peers.installed: pyproject.toml | $(PEERS)/bin/uv
	$(PEERS)/bin/uv pip install --quiet --compile-bytecode --python $(PEERS) --editable . --group peers
	touch $@
