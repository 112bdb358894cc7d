"""PPO's presets learn a board game by self-play, and a task of each cooperative kind."""

import gymnasium
import jax
import numpy as np
import pytest

import jaxenv
from jaxenv import learn

pytestmark = pytest.mark.exhaustive


def test_self_play_beats_random_play_at_connect_four(key):
    env = jaxenv.make("ConnectFour-v0")
    agent, _ = learn.train(key, env, learn.preset("ConnectFour-v0"))
    score = jaxenv.evaluate(key, env, [agent, jaxenv.random_policy(env)], 2048)
    assert (score.returns[:, 0] > 0).mean() >= 0.95


@pytest.mark.parametrize(
    ("module", "id", "episodes", "least"),
    [
        ("lbforaging", "Foraging-8x8-2p-2f-coop-v3", 100, 0.9),
        ("rware", "rware-tiny-2ag-v2", 10, 10),
    ],
)
def test_a_team_that_is_trained_here_scores_in_the_original(key, module, id, episodes, least):
    agent, _ = learn.train(key, jaxenv.make(id), learn.preset(id))
    original, total = gymnasium.make(f"{module}:{id}", disable_env_checker=True), 0
    for episode in range(episodes):
        seen, done = original.reset(seed=episode)[0], False
        while not done:
            key, own = jax.random.split(key)
            seen, rewards, done, _, _ = original.step(agent.act(own, np.array(seen)).tolist())
            total += sum(rewards)
    assert total / episodes >= least


def test_cooks_learn_to_serve_soup(key):
    env = jaxenv.make("Overcooked-v0", shaping=1)
    agent, _ = learn.train(key, env, learn.preset("Overcooked-v0"))
    assert jaxenv.evaluate(key, env, agent, 64).measures(env)["soups"] > 5
