"""Workers, above all those that are forked after JAX has started."""

import os

import gymnasium
import numpy as np
import pytest
from gymnasium.vector import AsyncVectorEnv

import jaxenv
from jaxenv.interop.gymnasium import to_gymnasium
from tests.interop.toys import Relay

pytestmark = pytest.mark.filterwarnings("ignore:.*fork", "ignore:.*ERROR")


@pytest.mark.slow
def test_an_id_gives_in_a_worker_what_it_gives_here():
    options = {"max_steps": 2, "render_mode": "rgb_array"}
    here = gymnasium.make_vec("jaxenv/Taxi-v4", 1, "sync", **options)
    first = here.reset(seed=3)
    there = gymnasium.make_vec("jaxenv/Taxi-v4", 1, "async", {"context": "fork"}, **options)
    try:
        np.testing.assert_equal(there.reset(seed=3), first)
        for action in [1], [2], [0], [3]:
            np.testing.assert_equal(there.step(action), here.step(action))
        np.testing.assert_equal(there.render(), here.render())
        with pytest.raises(jaxenv.SpecError, match="expected 0 to 5, got 6"):
            there.step([6])
    finally:
        there.close(terminate=True)


def test_any_other_env_is_refused_with_the_cure():
    envs = AsyncVectorEnv([lambda: to_gymnasium(Relay())], context="fork")
    try:
        envs.reset_async()
        with pytest.raises(RuntimeError, match='"spawn" context'):
            envs.reset_wait(timeout=60)
    finally:
        envs.close(terminate=True)


def reporting_its_setting():
    env = to_gymnasium(Relay())
    env.preallocates = os.environ.get("XLA_PYTHON_CLIENT_PREALLOCATE")
    return env


@pytest.mark.parametrize(
    ("context", "chosen", "expected"),
    [
        ("fork", None, "false"),
        ("fork", "true", "true"),
        pytest.param("spawn", None, "false", marks=pytest.mark.slow),
    ],
)
def test_a_worker_does_not_claim_most_of_a_gpu(monkeypatch, context, chosen, expected):
    monkeypatch.delenv("XLA_PYTHON_CLIENT_PREALLOCATE", raising=False)
    if chosen:
        monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", chosen)
    envs = AsyncVectorEnv([reporting_its_setting], context=context)
    try:
        assert envs.get_attr("preallocates") == (expected,)
    finally:
        envs.close(terminate=True)
    assert os.environ.get("XLA_PYTHON_CLIENT_PREALLOCATE") == chosen
