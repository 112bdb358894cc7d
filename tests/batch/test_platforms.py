"""The code meant for a GPU or a TPU gives the CPU's results, and lowers with no call to a host."""

import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.experimental import io_callback

import jaxenv
from jaxenv import learn
from jaxenv.envs.boards.rules.cells import Grid
from jaxenv.envs.boards.rules.spreading import spread
from tests.ids import every_id
from tests.toys import Clock, Drift, assert_trees_close

ACCELERATORS = ["cuda", "tpu"]
FALLBACK = re.compile(r" private @chlo\.scan")


def lowered(platform, function, *arguments):
    def arrays(*arguments):
        return jax.tree.leaves(function(*arguments))

    return jax.export.export(jax.jit(arrays), platforms=[platform])(*arguments).mlir_module()


def assert_lowers(platform, function, *arguments):
    program = lowered(platform, function, *arguments)
    assert "stablehlo.while" in program
    assert not re.search(r"callback|stablehlo\.(send|recv|infeed|outfeed)", program)


def random_play(batch, steps):
    return lambda key: jaxenv.rollout(key, batch, jaxenv.random_policy(batch), steps)[1]


@pytest.mark.parametrize("platform", ACCELERATORS)
@pytest.mark.parametrize("env_id", every_id("CartPole-v1"))
def test_a_rollout_lowers(key, platform, env_id):
    assert_lowers(platform, random_play(jaxenv.Batch(jaxenv.make(env_id), 96), 16), key)


@pytest.mark.slow
@pytest.mark.parametrize("platform", ACCELERATORS)
def test_a_ppo_update_with_pictures_masks_and_memory_lowers(key, platform):
    env, settings = jaxenv.make("Courier-v0"), learn.PPO(lanes=96, memory_size=8)
    one_update = settings.replace(steps=1)
    assert_lowers(platform, lambda key: learn.train(key, env, one_update), key)


LEARNERS = {
    "ppo": ("CartPole-v1", learn.PPO(epochs=1, minibatches=2)),
    "pqn": ("CartPole-v1", learn.PQN(epochs=1, minibatches=2)),
    "sac": ("Pendulum-v1", learn.SAC(gradient_steps=2, batch_size=8, capacity=512, random_steps=0)),
}


@pytest.mark.exhaustive
@pytest.mark.parametrize("name", LEARNERS)
def test_a_gpu_learns_alike(key, as_on, name):
    env_id, algorithm = LEARNERS[name]
    # Eleven steps leave some over, after passes of any length.
    small = algorithm.replace(steps=176, lanes=8, rollout_steps=11, hidden=(8,))

    def train(key):
        return learn.train(key, jaxenv.make(env_id, max_steps=7), small)

    assert_trees_close(as_on("cuda", train, key), as_on("cpu", train, key), 1e-3)


def test_the_target_decides_and_not_the_default_device(key):
    play = random_play(jaxenv.Batch(Drift(), 32, schedule="compact"), 8)

    def loops(platform):
        # A newer JAX exports `cumsum` as an operation of its own, with a loop as its fallback.
        ours = (f for f in lowered(platform, play, key).split("func.func") if not FALLBACK.match(f))
        return "".join(ours).count("stablehlo.while")

    assert loops("cuda") == 1 < loops("cpu")


@pytest.mark.slow
@pytest.mark.parametrize(
    "env_id",
    every_id("MinAtar/Freeway-v1", "MiniGrid-LavaGapS7-v0", "Reacher-v5", "bsuite/Catch-v0"),
)
def test_every_platform_plays_alike(key, as_on, env_id):
    # These are chaotic enough to blow up the rounding of float32 within an episode.
    with jax.enable_x64(env_id.startswith(("Ant", "HalfCheetah", "Humanoid", "Walker2d"))):
        play = random_play(jaxenv.Batch(jaxenv.make(env_id, max_steps=25), 8, unroll=1), 60)
        expected = as_on("cpu", play, key)
        for platform in ACCELERATORS:
            assert_trees_close(as_on(platform, play, key), expected)


@pytest.mark.parametrize("platform", ["cpu", "cuda"])
def test_a_set_spreads_to_the_end_of_the_longest_snake(as_on, platform):
    grid = Grid(9, 9)
    snake = grid.where(lambda y, x: (y % 2 == 0) | (x == np.where(y % 4 == 1, 8, 0)))
    reached = as_on(platform, lambda at: spread(grid, [grid.only(at)], [snake])[0], jnp.int32(0))
    assert reached.words == snake.words


@pytest.mark.slow
@pytest.mark.parametrize("schedule", ["spare", "compact"])
def test_a_gpu_restarts_alike_with_seeds_and_gradients(key, as_on, schedule):
    def total(width, key):
        per_env = {"pull": np.linspace(0, 1, 20)}
        batch = jaxenv.Batch(Drift(spread=width), 20, per_env=per_env, schedule=schedule)
        trajectory = random_play(batch, 22)(key)
        return trajectory.reward.sum(), trajectory

    run = jax.vmap(jax.grad(total, has_aux=True))
    arguments = jnp.array([1.0, 2.0]), jax.random.split(key)
    assert_trees_close(as_on("cuda", run, *arguments), as_on("cpu", run, *arguments))


@pytest.mark.parametrize("finished", [0, 1, 8, 9, 20])
def test_a_gpu_restarts_any_number_of_lanes(key, as_on, finished):
    def step(schedule):
        batch = jaxenv.Batch(Clock(), 20, schedule=schedule)
        return lambda stop: batch.step(key, batch.reset(key)[0], stop)

    stop = np.random.default_rng(0).permutation(20) < finished
    state, timestep = as_on("cuda", step("compact"), stop)
    assert timestep.done.sum() == finished
    assert_trees_close((state, timestep), as_on("cpu", step("plain"), stop))


def test_a_gpu_skips_starts_while_no_lane_needs_one_even_under_vmap(key, as_on):
    calls = []

    class Watched(Clock):
        def initial(self, key):
            jax.debug.callback(lambda: calls.append(1))
            return super().initial(key)

    batch = jaxenv.Batch(Watched(max_steps=5), 2, schedule="compact")

    def run(key):
        def stop_by_chance(key, timestep):  # It never does, but the compiler cannot tell.
            return jax.random.uniform(key, (2,)) > 1

        return jaxenv.rollout(key, batch, stop_by_chance, 20)[1].observation

    as_on("cuda", jax.vmap(run), jax.random.split(key))
    jax.effects_barrier()
    assert len(calls) == 1 + 20 // 5


@pytest.mark.parametrize("limit", [3, 11])
def test_a_gpu_evaluates_no_step_past_the_limit(key, as_on, limit):
    def score(key):
        def stop_in_turn(key, timestep):
            return timestep.observation[:, 1] == jnp.arange(16.0)

        return jaxenv.evaluate(key, Clock(max_steps=None), stop_in_turn, 16, max_steps=limit)

    found = as_on("cuda", score, key)
    assert found.lengths.tolist() == [min(lane + 1, limit) for lane in range(16)]
    assert found.finished.sum() == limit


def test_a_policy_with_side_effects_is_called_once_a_step(key, as_on):
    calls = []

    def policy(key, timestep):
        io_callback(lambda key_words: calls.append(1), None, jax.random.key_data(key))
        return jnp.zeros(2, int)

    def run(key):
        played = jaxenv.rollout(key, jaxenv.Batch(Clock(), 2), policy, 5)[1]
        return played.reward, jaxenv.evaluate(key, Clock(), policy, 2)

    as_on("cuda", run, key)
    jax.effects_barrier()
    assert len(calls) == 5 + 3
