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
# Where there is no GPU, the H100's compiler makes JAX complain at every start. So it lies in a
# folder of its own within an environment, and only what needs it has that on its path.
H100 = .venv-peers/h100/plugin
WITH_H100 = PYTHONPATH=$(CURDIR)/.venv-peers/h100 .venv-peers/bin
REPORT := reports/$(shell date +%Y-%m-%d-%H%M%S)

.PHONY: run test test-all test-floors test-jax test-peers test-rejax test-accelerators budgets lint docs pages bench counts scores races wheels recordings

run: $(VENV)/run.installed
	$(VENV)/bin/python examples/rollout.py
	$(VENV)/bin/jaxenv train CartPole-v1

test: $(VENV)/test.installed
	$(PYTEST) --quick-compiles -m "not slow and not exhaustive" $(ARGS)

test-all: $(VENV)/test.installed
	$(PYTEST) $(ARGS)

test-floors: .venv-floors/floors.installed
	.venv-floors/bin/pytest -q -n 2 --dist worksteal --quick-compiles -m "not exhaustive" $(ARGS)

# That release lies over the environment's own, in the same way.
test-jax: $(VENV)/jax-$(JAX)/release
	PYTHONPATH=$(abspath $(<D)) $(PYTEST) tests/testing/test_recordings.py tests/core/test_keys.py $(ARGS)

test-peers: .venv-peers/peers.installed
	.venv-peers/bin/python -c "import brax, envpool, gymnax, jaxmarl, jumanji, mctx, pettingzoo, pgx"
	.venv-peers/bin/pytest -q -n 2 --dist worksteal tests/interop/suites $(ARGS)

# Rejax needs an older gymnax, so the export is tested with that one too.
test-rejax: .venv-rejax/rejax.installed
	.venv-rejax/bin/python -c "import rejax"
	.venv-rejax/bin/pytest -q tests/interop/suites/test_rejax.py tests/interop/suites/test_to_gymnax.py $(ARGS)

test-accelerators: $(H100)
	$(WITH_H100)/pytest -q -n 2 --dist worksteal tests/accelerators $(ARGS)

budgets: $(H100)
	$(WITH_H100)/python -m benchmarks.checks.budgets $(ARGS)

lint: $(VENV)/test.installed $(VENV)/lint.installed
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy

docs: $(VENV)/docs.installed
	$(VENV)/bin/mkdocs build --strict --quiet

bench: .venv-peers/peers.installed $(if $(ARGS),,$(VENV)/test.installed .venv-rejax/rejax.installed .venv-torch-peers/torch-peers.installed)
	.venv-peers/bin/python -m benchmarks --out $(REPORT) $(ARGS)
	$(if $(ARGS),,.venv-peers/bin/python -m benchmarks --out $(REPORT) mujoco_ports)
	$(if $(ARGS),,.venv-peers/bin/python -m benchmarks --out $(REPORT) soak)
	$(if $(ARGS),,$(VENV)/bin/python -m benchmarks --out $(REPORT) $(addsuffix _accuracy,mujoco dm_control lunar_lander))
	$(if $(ARGS),,.venv-rejax/bin/python -m benchmarks --out $(REPORT) algorithms training exports_rejax)
	$(if $(ARGS),,.venv-torch-peers/bin/python -m benchmarks --out $(REPORT) d3rlpy)

scores: $(VENV)/test.installed
	$(VENV)/bin/python -m benchmarks.learning.training $(ARGS)
	$(VENV)/bin/python -m docs.generate

pages: $(VENV)/test.installed
	$(VENV)/bin/python -m docs.generate $(ARGS)
	$(VENV)/bin/jupytext --quiet --to notebook --update --set-kernel python3 docs/start/tutorial.md

races: .venv-rejax/rejax.installed .venv-torch-peers/torch-peers.installed
	.venv-rejax/bin/python -m benchmarks --out $(REPORT) rejax_race
	.venv-torch-peers/bin/python -m benchmarks --out $(REPORT) sbx_race

counts: $(H100) .venv-rejax/h100/plugin
	PYTHONPATH=.venv-rejax/h100 .venv-rejax/bin/python -m benchmarks --out $(REPORT) rejax_counts
	$(WITH_H100)/python -m benchmarks --out $(REPORT) \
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
.venv-torch-peers/torch-peers.installed: pyproject.toml | .venv-torch-peers/bin/uv
%.installed:
	$(INSTALL) --editable . --group $(notdir $*) $(WITH)
	touch $@

$(H100): .venv-peers/peers.installed
.venv-rejax/h100/plugin: .venv-rejax/rejax.installed
%/h100/plugin:
	$*/bin/uv pip install --quiet --python $* --editable . jax==0.10.2
	$*/bin/uv pip install --quiet --python $* --target $(@D) --group h100
	touch $@

$(VENV)/jax-$(JAX)/release: $(VENV)/test.installed
	$(VENV)/bin/uv pip install --quiet --python $(VENV) --target $(@D) --no-deps jax==$(JAX) jaxlib==$(JAX)
	touch $@
