import importlib

import jax
import pytest

import jaxenv

rejax = pytest.importorskip("rejax")
pytestmark = pytest.mark.usefixtures("as_they_run")


@pytest.fixture
def ppo():
    return importlib.import_module("examples.rejax_cartpole").ppo


def test_its_ppo_improves_on_cartpole(ppo, key):
    _, (_, returns) = jax.jit(ppo.replace(total_timesteps=24_576, eval_freq=24_576).train)(key)
    assert returns.mean() > 80  # Random play scores 22.


@pytest.mark.exhaustive
def test_its_ppo_solves_cartpole(ppo):
    _, (_, returns) = jax.jit(jax.vmap(ppo.train))(jax.random.split(jax.random.key(1), 3))
    assert (returns.mean(axis=(1, 2)) >= 475).all()


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("name", "id"),
    [
        ("sac", "Pendulum-v1"),
        ("ppo", "Pendulum-v1"),
        ("td3", "Pendulum-v1"),
        ("dqn", "MinAtar/Breakout-v1"),
        ("iqn", "Acrobot-v1"),
        ("pqn", "CartPole-v1"),
    ],
)
def test_each_algorithm_can_be_traced_as_an_argument(name, id, key):
    env, params = jaxenv.interop.gymnax.to_gymnax(jaxenv.make(id))
    algorithm = rejax.get_algo(name).create(env=env, env_params=params)
    _, (_, returns) = jax.eval_shape(jax.jit(type(algorithm).train), algorithm, key)
    assert returns.shape[-1] == 128
