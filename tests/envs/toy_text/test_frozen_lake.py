import gymnasium
import jax
import numpy as np
import pytest
from gymnasium.envs.toy_text.frozen_lake import generate_random_map

import jaxenv
from jaxenv.envs.toy_text import FrozenLake
from jaxenv.envs.toy_text.frozen_lake import FrozenLakeState
from tests.envs.original import assert_frequencies
from tests.envs.toy_text.tables import assert_same_table, first_states, replay

OWN = {
    "desc": ["SFFHFFG", "FHFFFSF", "GFSFHFF"],
    "success_rate": 0.7,
    "reward_schedule": (5, -3, -0.25),
}


@pytest.mark.parametrize(
    ("env_id", "params"),
    [
        ("FrozenLake-v1", {}),
        ("FrozenLake-v1", {"success_rate": 0}),
        ("FrozenLake-v1", {"success_rate": 1}),
        ("FrozenLake-v1", OWN),
        ("FrozenLake8x8-v1", {}),
        ("FrozenLake-v1", {"desc": generate_random_map(16, seed=0), "is_slippery": False}),
        ("FrozenLake-v1", {"desc": generate_random_map(17, seed=0), "is_slippery": False}),
    ],
)
def test_has_the_originals_table(env_id, params):
    env, wrapped = jaxenv.make(env_id, **params), gymnasium.make(env_id, **params)
    original = wrapped.unwrapped
    assert env.max_steps == wrapped.spec.max_episode_steps
    assert env.spec.observation.n == original.observation_space.n
    on_the_ice = np.flatnonzero(np.isin(original.desc, [b"S", b"F"]))
    assert_same_table(env, original, on_the_ice, FrozenLakeState)


@pytest.mark.parametrize(("env_id", "params"), [("FrozenLake8x8-v1", {}), ("FrozenLake-v1", OWN)])
def test_replays_in_the_original(env_id, params):
    ts = replay(jaxenv.make(env_id, **params), gymnasium.make(env_id, **params))
    assert (ts.terminated & (ts.reward > 0)).sum() > 5
    assert (ts.terminated & (ts.reward <= 0)).any()


def test_starts_as_the_original_does():
    original = gymnasium.make("FrozenLake-v1", **OWN).unwrapped
    assert_frequencies(first_states(FrozenLake(**OWN)).cell, original.initial_state_distrib)


@pytest.mark.parametrize(
    "desc",
    [
        "SFH\nFFG",
        "\n    SFH\n    FFG\n    ",
        "\ufeffSFH\r\nFFG\r\n",
        "s f h\n\nf\tf\tg",
        ["SFH\n", "FFG\n", ""],
        [["S", "F", "H"], ["F", "F", "G"]],
    ],
)
def test_reads_a_map_as_people_type_it(desc):
    assert jax.tree.structure(FrozenLake(desc)) == jax.tree.structure(FrozenLake(["SFH", "FFG"]))
    assert FrozenLake().replace(desc=desc).desc == ("SFH", "FFG")


@pytest.mark.parametrize(
    ("params", "cause"),
    [
        ({"desc": ["SFF", "FG"]}, "row 2 has 2 tiles and row 1 has 3"),
        ({"desc": ["SF", "XG"]}, "'X' in row 2"),
        ({"desc": "SF FG"}, "one row a line"),
        ({"desc": "FFG"}, "no start"),
        ({"desc": ""}, "no start"),
        ({"desc": "SFH"}, "no goal"),
        ({"desc": 4}, "a list of rows or one string"),
        ({"desc": [[0, 1]]}, "rows must be strings"),
        ({"map_name": "5x5"}, "must be one of"),
        ({"map_name": None}, "needs a map"),
        ({"success_rate": 1.5}, "at most 1"),
        ({"reward_schedule": (1, 0)}, "three rewards"),
    ],
)
def test_refuses_impossible_parameters(params, cause):
    with pytest.raises(ValueError, match=cause):
        FrozenLake(**params)


def test_reward_schedules_share_one_program():
    forms = [(1, 0, 0), [2.0, -1, 0], np.array([3, 0, 0])]
    shapes = [jax.tree.map(jax.typeof, FrozenLake(reward_schedule=form)) for form in forms]
    assert all(jax.tree.flatten(shape) == jax.tree.flatten(shapes[0]) for shape in shapes)
