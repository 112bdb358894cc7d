import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxenv
from jaxenv import EnvSpec, SpecError, specs
from jaxenv.learn import PPO, ActorCritic, Model
from jaxenv.learn.networks import _tiles, _windows
from jaxenv.testing import fake_env
from tests.learn.toys import untrained
from tests.toys import Nim, assert_trees_close

SPEC = EnvSpec(
    {
        "camera": specs.Box(0, 255, (2, 24, 20, 3), np.uint8),
        "more": (specs.Discrete(5), specs.Box(-1, 1, 3)),
    },
    specs.hybrid(2, [3, 4]),
)
CORES = [{"memory_size": 4}, {"memory_size": 4, "core": "mingru"}, {"core": nn.LSTMCell(2)}]


def test_images_are_convolved_and_choices_are_one_hot(key):
    network = ActorCritic(SPEC, hidden=(7,))
    many = specs.struct(specs.batched(specs.batched(SPEC.observation, 6), 9))

    def build(observation):
        (distribution, value), params = network.init_with_output(key, observation)
        return distribution.sample(key), value, params["params"]

    action, value, params = jax.tree.map(jnp.shape, jax.eval_shape(build, many))
    assert (action, value) == ({"continuous": (9, 6, 2), "discrete": (9, 6, 2)}, (9, 6))
    assert params["senses"]["_Convolution_0"]["Dense_0"]["kernel"] == (4 * 4 * 6, 16)
    assert params["actor"]["Dense_0"]["kernel"] == (64 + 5 + 3, 7)


def test_dense_layers_over_patches_are_convolutions():
    generator = np.random.default_rng(0)
    images, kernel = generator.normal(size=(2, 7, 8, 3)), generator.normal(size=(3, 3, 3, 5))
    layout = "NHWC", "HWIO", "NHWC"
    for patches, stride, padding in (_windows, 1, [(0, 0)] * 2), (_tiles, 3, [(0, 2), (0, 1)]):
        expected = jax.lax.conv_general_dilated(
            images, kernel, (stride, stride), padding, dimension_numbers=layout
        )
        found = jax.jit(patches, static_argnums=1)(images, 3) @ kernel.reshape(-1, 5)
        np.testing.assert_allclose(found, expected, atol=1e-4)


@pytest.mark.parametrize("options", CORES)
def test_training_recalls_what_the_policy_remembered_and_forgets_at_each_start(key, options):
    env = fake_env(EnvSpec(specs.Box(-1, 1, 2), specs.Discrete(2)), length=3)

    @jax.jit
    def memories(key):
        agent = untrained(PPO(**options), env.spec)
        end, played = jaxenv.rollout(key, jaxenv.Batch(env, 1), agent, 5)
        model, blank = agent.state.model, agent.memory[None]
        whole, _ = model.unroll_rnn(blank, played)
        second_episode, _ = model.unroll_rnn(blank, jax.tree.map(lambda x: x[3:], played))
        return end.memory, whole, second_episode

    last, whole, second_episode = memories(key)
    assert np.abs(last).min() > 0
    np.testing.assert_allclose(whole[-1], last, atol=1e-6)
    np.testing.assert_allclose(whole[3:], second_episode, atol=1e-6)


@pytest.mark.parametrize("platform", ["cpu", "cuda"])
def test_the_parallel_scan_gives_each_players_memories_and_gradients_step_by_step(
    key, as_on, platform
):
    env = Nim()
    agent = untrained(PPO(core="mingru", memory_size=3, hidden=()), env.spec)
    _, played = jaxenv.rollout(key, jaxenv.Batch(env, 2), agent, 11)
    first = jax.random.normal(key, (2, *agent.memory.shape))
    assert played.done[:-1].any()

    def one_by_one(model, first, played):
        def step(memory, seen):
            memory, features = model.remember(memory, model.features(seen.observation), seen.player)
            return jnp.where(seen.done[:, None, None], 0, memory), (memory, features)

        return jax.lax.scan(step, first, played)[1]

    def with_gradients(unroll):
        def total(network, first):
            results = unroll(agent.state.model.replace(network=network), first, played)
            return sum(jnp.sin(each).sum() for each in results), results

        both = jax.grad(total, (0, 1), has_aux=True)
        return as_on(platform, both, agent.state.model.network, first)

    assert_trees_close(with_gradients(Model.unroll_rnn), with_gradients(one_by_one), 1e-4)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"core": "mingru"}, "set memory_size"), ({"core": "lstm"}, "gru, mingru or package")],
)
def test_a_core_that_cannot_be_made_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        PPO(**options)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        (EnvSpec(specs.Discrete(2), specs.Discrete(2), specs.Box(0, 1, 2)), "one reward for each"),
        (EnvSpec(specs.Discrete(2), specs.Discrete(2, 3), agents=3), "leading axis of 3 agents"),
        (EnvSpec(specs.Discrete(2, 2), specs.Box(0, [1, 2]), agents=2), "separate teams"),
    ],
)
def test_specs_that_cannot_be_learnt_are_refused(key, spec, message):
    with pytest.raises(SpecError, match=message):
        PPO().init(key, spec)
