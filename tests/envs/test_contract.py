"""What every registered id must do, whatever its rules."""

import contextlib
import itertools

import jax
import numpy as np
import pytest
from jax.experimental import checkify

import jaxenv
from jaxenv import specs
from jaxenv.core.struct import parameters
from jaxenv.testing.check import QUICK_COMPILATION
from tests.ids import every_id

# Sizes that all differ from the defaults and from each other, so that a swap cannot hide. A task
# that has no sizes takes its other rules.
OTHER_SIZES = {
    "Acrobot-v1": {"max_vel_1": 3.0, "max_vel_2": 5.0, "torque_noise_max": 0.3},
    "Ant-v5": {"frame_skip": 2, "include_cfrc_ext_in_observation": False},
    "Blackjack-v1": {"natural": True, "sab": False},
    "CartPole-v1": {"x_threshold": 1.5, "theta_threshold_radians": 0.4},
    "CliffWalking-v1": {},
    "CliffWalkingSlippery-v1": {},
    "ConnectFour-v0": {"rows": 4, "columns": 5, "x_in_row": 3},
    "Courier-v0": {"camera": False, "speed": 0.3, "reach": 0.9},
    "Craftax-Classic-Symbolic-v1": {"max_zombies": 1, "max_cows": 4, "max_arrows": 5, "zoom": 2},
    "Craftax-Symbolic-v1": {"max_ranged_mobs": 1, "one_hot": False, "mask_actions": True},
    "Foraging-10x10-3p-3f-v3": {"field_size": (5, 7), "players": 4, "max_num_food": 6},
    "Foraging-15x15-4p-3f-v3": {"field_size": (32, 3), "players": 1, "max_food_level": 5},
    "Foraging-2s-10x10-3p-3f-v3": {"grid_observation": True, "field_size": (6, 4)},
    "Foraging-2s-8x8-2p-2f-coop-v3": {"observe_agent_levels": False, "max_player_level": 7},
    "Foraging-8x8-2p-2f-coop-v3": {"field_size": (4, 32), "normalize_reward": False},
    "FrozenLake-v1": {"desc": ["SFFFHFF", "FFSFFFG"], "success_rate": 0.8},
    "FrozenLake8x8-v1": {"is_slippery": False, "reward_schedule": (5, -2, -1)},
    "Game2048-v0": {"size": 5},
    "Go-v0": {"size": 4, "history": 3},
    "HalfCheetah-v5": {"frame_skip": 2, "exclude_current_positions_from_observation": False},
    "Hex-v0": {"size": 4, "swap": True},
    "Hopper-v5": {"frame_skip": 2, "exclude_current_positions_from_observation": False},
    "Humanoid-v5": {"frame_skip": 2, "exclude_current_positions_from_observation": False},
    "HumanoidStandup-v5": {"frame_skip": 2, "include_cinert_in_observation": False},
    "InvertedDoublePendulum-v5": {"frame_skip": 3},
    "InvertedPendulum-v5": {"frame_skip": 3},
    "LunarLander-v3": {"enable_wind": True, "gravity": -4},
    "LunarLanderContinuous-v3": {"initial_random": 3000},
    "MPE/SimpleSpread-v0": {"N": 4, "continuous_actions": True, "terminate_on_success": True},
    "Maze-v0": {"size": 9, "agent_view_size": 5, "minimal_actions": True},
    "MinAtar/Asterix-v1": {"minimal_actions": False, "difficulty_ramping": False},
    "MinAtar/Breakout-v1": {"minimal_actions": False},
    "MinAtar/Freeway-v1": {"minimal_actions": False},
    "MinAtar/Seaquest-v1": {"difficulty_ramping": False},
    "MinAtar/SpaceInvaders-v1": {"minimal_actions": False, "difficulty_ramping": False},
    "MiniGrid-DoorKey-8x8-v0": {"size": 6, "agent_view_size": 5},
    "MiniGrid-Empty-8x8-v0": {"size": 5, "agent_view_size": 9, "agent_start_pos": None},
    "MiniGrid-FourRooms-v0": {"size": 9, "agent_view_size": 5},
    "MiniGrid-LavaGapS7-v0": {"size": 6, "agent_view_size": 11},
    "MountainCar-v0": {"min_position": -0.9, "max_position": 0.7, "max_speed": 0.02},
    "MountainCarContinuous-v0": {"min_action": -0.5, "max_action": 2.0},
    "Othello-v0": {"size": 6},
    "Overcooked-v0": {"layout": "counter_circuit", "cook_time": 2, "cook_when_full": True},
    "Pendulum-v1": {"max_speed": 3.0, "max_torque": 5.0},
    "Reacher-v5": {"frame_skip": 3},
    "Snake-v0": {"rows": 4, "columns": 6},
    "Swimmer-v5": {"frame_skip": 3, "exclude_current_positions_from_observation": False},
    "Tag-v0": {"predator_num": 4, "map_width": 2, "map_length": 9, "partial_observation": True},
    "Taxi-v4": {"is_rainy": True, "fickle_passenger": True},
    "TicTacToe-v0": {},
    "Walker2d-v5": {"frame_skip": 2, "exclude_current_positions_from_observation": False},
    "bsuite/Bandit-v0": {"num_actions": 5},
    "bsuite/Catch-v0": {"rows": 4, "columns": 6},
    "bsuite/DeepSea-v0": {"size": 5, "deterministic": False},
    "bsuite/DiscountingChain-v0": {"mapping_seed": 2},
    "bsuite/MemoryChain-v0": {"memory_length": 4, "num_bits": 6},
    "bsuite/UmbrellaChain-v0": {"chain_length": 4, "n_distractor": 6},
    **{id: {"frame_skip": 3} for id in jaxenv.registered() if id.startswith("dm_control/")},
    "rware-small-4ag-v2": {"n_agents": 7, "shelf_columns": 5, "column_height": 1},
    "rware-tiny-2ag-v2": {"n_agents": 1, "sensor_range": 0, "normalised_coordinates": True},
    "rware-tiny-4ag-v2": {"layout": "XXXXXX/..G...", "reward_type": "two_stage"},
}
LANES, STEPS, LIMIT = 3, 23, 7


class Filmed(jaxenv.Wrapper):
    def info(self, state):
        return {"frame": self.render(state)}


def test_every_id_has_other_sizes():
    assert set(OTHER_SIZES) == set(jaxenv.registered())


@pytest.mark.parametrize("env_id", every_id("Pendulum-v1", "MPE/SimpleSpread-v0"))
def test_passes_the_checker(env_id):
    assert jaxenv.check_env(jaxenv.make(env_id)) is None


@pytest.mark.parametrize("env_id", every_id("MinAtar/Breakout-v1", "Tag-v0"))
def test_runs_and_renders_through_resets_with_x64_and_other_sizes(env_id):
    with jax.enable_x64():
        env = Filmed(jaxenv.make(env_id, **OTHER_SIZES[env_id], max_steps=LIMIT))
        batch, policy = jaxenv.Batch(env, LANES), jaxenv.random_policy(env)
        run = jax.jit(
            lambda batch, key: jaxenv.rollout(key, batch, policy, STEPS),
            compiler_options=QUICK_COMPILATION,
        )
        end, trajectory = jax.device_get(run(batch, jax.random.key(0)))
        spec = specs.batched(batch.spec, STEPS)
        for part, value in [
            (spec.observation, trajectory.observation),
            (spec.observation, trajectory.next_observation),
            (spec.action, trajectory.action),
            (spec.reward, trajectory.reward),
            (spec.done, trajectory.done),
        ]:
            specs.validate(part, value)
            assert [x.dtype for x in jax.tree.leaves(value)] == [
                leaf.dtype for leaf in jax.tree.leaves(part)
            ]
    assert (trajectory.done.sum(axis=0) >= STEPS // LIMIT).all()
    assert all(type(x) is np.ndarray for x in jax.tree.leaves(end.state))

    frames = trajectory.info["frame"]
    changed = (frames[1:] != frames[:-1]).any(axis=(2, 3, 4))
    within_an_episode = ~trajectory.done[:-1]
    assert changed[within_an_episode].any() if within_an_episode.any() else changed.any()


@pytest.mark.slow
@pytest.mark.parametrize("env_id", every_id("InvertedPendulum-v5", "Snake-v0"))
def test_checkify_finds_no_bad_index_or_division_even_past_the_end(key, env_id):
    env = Filmed(jaxenv.make(env_id, **OTHER_SIZES[env_id], max_steps=3 * LIMIT))
    batch, policy = jaxenv.Batch(env, LANES, autoreset=False), jaxenv.random_policy(env)
    play = checkify.checkify(
        lambda key: jaxenv.rollout(key, batch, policy, STEPS)[0],
        checkify.index_checks | checkify.div_checks,
    )
    error, end = jax.jit(play, compiler_options=QUICK_COMPILATION)(key)
    assert error.get() is None
    assert end.timestep.done.all()


def with_each_leaf_changed(env):
    """Return one lane's values for each legal way to scale one of the env's numbers."""
    names = [n for n in parameters(type(env)) if isinstance(getattr(env, n), np.number)]
    lanes = [env]
    for name, factor in itertools.product(names, (-1, 0, 10, 100)):
        with contextlib.suppress(ValueError):
            lanes.append(env.replace(**{name: factor * getattr(env, name)}))
    return len(lanes), {name: [getattr(lane, name) for lane in lanes] for name in names}


def test_cartpole_starts_and_falls_within_its_spec_under_a_small_threshold(key):
    env = jaxenv.make("CartPole-v1", theta_threshold_radians=0.005)
    state, first = env.reset(key)
    assert abs(state.inner.theta) > 0.01
    assert specs.contains(env.spec.observation, first.observation)
    assert specs.contains(env.spec.observation, env.step(key, state, 0)[1].observation)


@pytest.mark.parametrize("env_id", every_id("CartPole-v1"))
def test_stays_in_its_spec_under_extreme_parameters(key, env_id):
    env = jaxenv.make(env_id, **OTHER_SIZES[env_id])
    n, per_env = with_each_leaf_changed(env)
    batch, policy = jaxenv.Batch(env, n, per_env=per_env), jaxenv.random_policy(env)
    play = jax.jit(
        lambda batch: jaxenv.rollout(key, batch, policy, 60)[1], compiler_options=QUICK_COMPILATION
    )
    trajectory, spec = play(batch), specs.batched(batch.spec, 60)
    if "converged" in trajectory.info:  # A body may blow up, as in MuJoCo, if its info says so.
        sound = trajectory.info["converged"].all(axis=0)
        assert sound[0]
        trajectory = jax.tree.map(lambda x: x[:, np.where(sound, range(n), 0)], trajectory)
    assert specs.contains(spec.observation, trajectory.observation)
    assert specs.contains(spec.observation, trajectory.next_observation)
    assert specs.contains(spec.reward, trajectory.reward)


@pytest.mark.exhaustive
def test_every_id_steps_with_no_implicit_promotion(key):
    def step(env, key):
        state, timestep = env.reset(key)
        return env.step(key, state, specs.sample(key, env.spec.action, timestep.action_mask))[1]

    for env_id in jaxenv.registered():
        with jax.numpy_dtype_promotion("strict"):
            assert jax.eval_shape(step, jaxenv.make(env_id), key).terminated.dtype == bool
