import json

import jax
import pytest

import jaxenv
from jaxenv.cli import main
from jaxenv.interop.peers import default_settings


@pytest.fixture(autouse=True)
def strictly(quick_compiles):
    """The adapters must take what the peers cannot, so only a test's oracle may relax this."""
    with jax.numpy_dtype_promotion("strict"), jax.numpy_rank_promotion("raise"):
        yield


@pytest.fixture
def trained(capsys):
    """Return a function that runs `jaxenv train`, and gives the score or else the complaint."""

    def train(line):
        status = main(["train", *line.split(), "--no-save", "--json"])
        out, err = capsys.readouterr()
        return err if status else json.loads(out.splitlines()[-1])["mean_return"]

    return train


@pytest.fixture
def played(key):
    """Return a function that gives a trajectory of random play."""

    def play(env, lanes, steps, **options):
        batch, policy = jaxenv.Batch(env, lanes, **options), jaxenv.random_policy(env)
        return jax.device_get(jax.jit(lambda: jaxenv.rollout(key, batch, policy, steps)[1])())

    return play


@pytest.fixture
def as_they_run(strictly):
    """For a test of another library's learner or wrappers, which need JAX's default promotion."""
    with default_settings():
        yield
