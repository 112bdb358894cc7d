# Each target sets up what it needs from a bare Python 3.11 or later.
PYTHON ?= python3
VENV ?= .venv
# More to install, such as WITH='jax[cuda13]'.
WITH ?=
# The release that test-jax tries. This one's compiler hangs on programs that others take.
JAX ?= 0.11.2

# The tests start Python hundreds of times, which is slow if it may not keep its bytecode.
unexport PYTHONDONTWRITEBYTECODE

INSTALL = $(@D)/bin/uv pip install --quiet --python $(@D)
PYTEST = $(VENV)/bin/pytest -q -n 2 --dist worksteal
COMPILER = .venv-accelerators/accelerators.installed
REPORT := reports/$(shell date +%Y-%m-%d-%H%M%S)

.PHONY: run test test-all test-floors test-jax test-peers test-rejax test-accelerators budgets lint docs bench counts scores races wheels recordings

run: $(VENV)/run.installed
	$(VENV)/bin/python examples/rollout.py
	$(VENV)/bin/jaxenv train CartPole-v1

test: $(VENV)/test.installed
	$(PYTEST) --quick-compiles -m "not slow and not exhaustive" $(ARGS)

test-all: $(VENV)/test.installed
	$(PYTEST) $(ARGS)

test-floors: .venv-floors/floors.installed
	.venv-floors/bin/pytest -q -n 2 --dist worksteal --quick-compiles -m "not exhaustive" $(ARGS)

test-jax: .venv-jax-$(JAX)/compilers.installed
	.venv-jax-$(JAX)/bin/pytest -q -n 2 --dist worksteal tests/testing/test_recordings.py tests/core/test_keys.py $(ARGS)

test-peers: .venv-peers/peers.installed
	.venv-peers/bin/python -c "import brax, envpool, gymnax, jaxmarl, jumanji, mctx, pettingzoo, pgx"
	.venv-peers/bin/pytest -q -n 2 --dist worksteal tests/interop/suites $(ARGS)

# Rejax needs an older gymnax, so the export is tested with that one too.
test-rejax: .venv-rejax/rejax.installed
	.venv-rejax/bin/python -c "import rejax"
	.venv-rejax/bin/pytest -q tests/interop/suites/test_rejax.py tests/interop/suites/test_to_gymnax.py $(ARGS)

test-accelerators: $(COMPILER)
	.venv-accelerators/bin/pytest -q -n 2 --dist worksteal tests/accelerators $(ARGS)

budgets: $(COMPILER)
	.venv-accelerators/bin/python -m benchmarks.checks.budgets $(ARGS)

lint: $(VENV)/test.installed $(VENV)/lint.installed
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy

docs: $(VENV)/docs.installed
	$(VENV)/bin/mkdocs build --strict --quiet

bench: .venv-peers/peers.installed $(if $(ARGS),,$(VENV)/test.installed .venv-rejax/rejax.installed .venv-d3rlpy/d3rlpy.installed)
	.venv-peers/bin/python -m benchmarks --out $(REPORT) $(ARGS)
	$(if $(ARGS),,.venv-peers/bin/python -m benchmarks --out $(REPORT) mujoco_ports)
	$(if $(ARGS),,.venv-peers/bin/python -m benchmarks --out $(REPORT) soak)
	$(if $(ARGS),,$(VENV)/bin/python -m benchmarks --out $(REPORT) dm_control_accuracy lunar_lander_accuracy)
	$(if $(ARGS),,.venv-rejax/bin/python -m benchmarks --out $(REPORT) algorithms training exports_rejax)
	$(if $(ARGS),,.venv-d3rlpy/bin/python -m benchmarks --out $(REPORT) data)

scores: $(VENV)/test.installed
	$(VENV)/bin/python -m benchmarks.learning.training $(ARGS)
	$(VENV)/bin/python -m docs.make_reference
	$(VENV)/bin/python -m docs.make_baselines

races: .venv-rejax/rejax.installed .venv-sbx/sbx.installed
	.venv-rejax/bin/python -m benchmarks --out $(REPORT) rejax_race
	.venv-sbx/bin/python -m benchmarks --out $(REPORT) sbx_race

counts: $(COMPILER) .venv-rejax-counts/rejax-counts.installed
	.venv-rejax-counts/bin/python -m benchmarks --out $(REPORT) rejax_counts
	.venv-accelerators/bin/python -m benchmarks --out $(REPORT) \
		$(addsuffix _counts,classic minatar resets program mujoco craftax boards)

# The baselines of benchmarks.on_device, and what they import that a bare machine lacks.
wheels: | $(VENV)/bin/uv
	$(VENV)/bin/pip download --quiet --no-deps --only-binary :all: --dest wheels \
		"gymnax>=1.1" pgx craftax "gymnasium<1.4" cloudpickle farama-notifications imageio svgwrite

recordings: $(VENV)/run.installed
	$(VENV)/bin/python -m scripts.record_plays $(ARGS)

.PRECIOUS: %/bin/uv
%/bin/uv:
	$(PYTHON) -m venv $*
	$*/bin/pip install --quiet uv

$(VENV)/run.installed: pyproject.toml | $(VENV)/bin/uv
	$(INSTALL) --editable . $(WITH)
	touch $@

# ML-Agents pins an old Python, but the one module that we use needs only NumPy.
$(VENV)/test.installed: pyproject.toml | $(VENV)/bin/uv
	$(INSTALL) --editable . --group test $(WITH)
	$(VENV)/bin/pip install --quiet --no-deps --ignore-requires-python mlagents-envs==1.1.0
	touch $@

# The floors override what the tests' own packages ask for. The peers' extras are left out.
.venv-floors/floors.installed: pyproject.toml | .venv-floors/bin/uv
	$(@D)/bin/uv pip compile --quiet --python $(@D) --resolution lowest-direct --no-deps --no-strip-extras \
		$(patsubst %,--extra %,d3rlpy dm-env minari ns3gym pettingzoo tensorboard wandb) pyproject.toml -o $(@D)/floors.txt
	$(INSTALL) --editable . --group test --overrides $(@D)/floors.txt
	$(@D)/bin/pip install --quiet --no-deps --ignore-requires-python mlagents-envs==1.1.0
	touch $@

$(VENV)/lint.installed $(VENV)/docs.installed: pyproject.toml | $(VENV)/bin/uv
.venv-peers/peers.installed: pyproject.toml | .venv-peers/bin/uv
.venv-rejax/rejax.installed: pyproject.toml | .venv-rejax/bin/uv
.venv-rejax-counts/rejax-counts.installed: pyproject.toml | .venv-rejax-counts/bin/uv
.venv-sbx/sbx.installed: pyproject.toml | .venv-sbx/bin/uv
.venv-d3rlpy/d3rlpy.installed: pyproject.toml | .venv-d3rlpy/bin/uv
.venv-jax-$(JAX)/compilers.installed: override WITH += jax==$(JAX)
.venv-jax-$(JAX)/compilers.installed: pyproject.toml | .venv-jax-$(JAX)/bin/uv
$(COMPILER): pyproject.toml | .venv-accelerators/bin/uv
%.installed:
	$(INSTALL) --editable . --group $(notdir $*) $(WITH)
	touch $@
