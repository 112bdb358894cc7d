"""Players, deaths and global states, where the data, the spec or the format lacks them."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxenv
from jaxenv import specs
from jaxenv.data import Dataset, ReplayBuffer, load
from jaxenv.data.collecting import play
from tests.data import model
from tests.data.model import FIXTURES, PLAIN_SPEC, SPEC, assert_same
from tests.interop.toys import Melee, Pile

pytestmark = pytest.mark.usefixtures("quick_compiles")

STEPS = model.play(model.ENDINGS)[0]
BARE = STEPS.replace(global_state=None, next_global_state=None)


def test_players_stay_with_their_observations_from_a_game_to_a_file(key, tmp_path):
    env = Pile(max_steps=4)
    played = play(key, env, jaxenv.random_policy(env), None, episodes=20, max_steps=4)
    dataset = load(played.save(tmp_path / "pile-v0"), spec=env.spec)
    assert_same(dataset, played)
    assert (dataset.extras, dataset.truncated.any()) == (("player", "global_state"), True)
    batch = dataset.transitions(np.arange(dataset.num_transitions), n_steps=2)
    assert_same(batch.players, batch.observations[:, 1])
    assert_same(batch.next_players, batch.next_observations[:, 1])
    assert_same(batch.next_global_states[:, 0, 0], batch.next_observations[:, 0])
    assert set(batch.players.tolist()) == {0, 1, 2}


def test_the_buffer_takes_them_from_timesteps_and_ignores_the_actions_of_the_dead(key):
    batch = jaxenv.Batch(Melee(max_steps=2), 1)
    buffer = ReplayBuffer.empty(batch.env.spec, 8, 1, masked=True)
    (state, before), step = jax.jit(batch.reset)(key), jax.jit(batch.step)
    for action in np.array([[[1, 3, 1]], [[2, 9, 0]]]):
        state, after = step(key, state, action)
        buffer, before = buffer.add(before, action, after), after
    sample = buffer.sample_transitions(key, 16)
    last = jax.tree.map(lambda x: x[sample.global_states[:, 3].argmax()].tolist(), sample)
    assert (last.alive, last.next_alive, last.actions) == ([1, 0, 1], [1, 0, 1], [2, 0, 0])
    assert (last.global_states, last.next_global_states) == ([1, 3, 1, 1], [2, 0, 0, 2])


def test_a_change_in_the_global_state_alone_starts_an_episode():
    steps = model.play([".", ".", "."])[0]
    steps.global_state[0][2] += 1
    assert Dataset.from_trajectory(steps, SPEC).lengths.tolist() == [2, 1]


def test_data_may_hold_less_than_its_spec_declares(tmp_path):
    dataset = Dataset.from_trajectory(BARE, SPEC)
    assert (dataset.spec, dataset.extras) == (SPEC, ("alive",))
    assert_same(load(dataset.save(tmp_path / "bare-v0")), dataset)
    load(FIXTURES / "minari-v1").check(SPEC)
    old = load(FIXTURES / "minari-v1", spec=SPEC)
    assert (old.spec, old.extras, old.transitions([0]).global_states) == (SPEC, (), None)
    with pytest.raises(jaxenv.SpecError, match="global_states"):
        Dataset.from_trajectory(STEPS.replace(next_global_state=None), SPEC)


def test_a_spec_chooses_what_is_kept_and_must_fit_it():
    assert_same(load(FIXTURES / "minari-v2", spec=PLAIN_SPEC), model.small_dataset(PLAIN_SPEC))
    model.small_dataset().check(PLAIN_SPEC)
    other = SPEC.replace(global_state=(specs.Box(0, 1, (5,)), SPEC.global_state[1]))
    with pytest.raises(jaxenv.SpecError, match=r"global_state\[0\] is Box"):
        model.small_dataset().check(other)
    with pytest.raises(ValueError, match=r"global_state\[0\] is Box"):
        load(FIXTURES / "minari-v2", spec=other)


def test_the_buffer_refuses_steps_that_lack_a_part_and_its_cure_works(key):
    empty = ReplayBuffer.empty(SPEC, 21, 3, masked=True)
    cure = r"lack the global_state.*replace\(global_state=None\)"
    with pytest.raises(jaxenv.SpecError, match=cure):
        empty.extend(BARE)
    with pytest.raises(jaxenv.SpecError, match=r"lack the next_alive.*mortal=False"):
        empty.extend(STEPS.replace(next_alive=None))
    smaller = ReplayBuffer.empty(SPEC.replace(global_state=None), 21, 3, masked=True)
    found = smaller.extend(BARE).sample_transitions(key, 64, 3)
    expected = empty.extend(STEPS).sample_transitions(key, 64, 3)
    assert_same(found, expected.replace(global_states=None, next_global_states=None))


def alone(global_state, values):
    """Return a dataset of one step of one agent, with this global state before and after it."""
    zero = np.zeros((1, 1), np.int32)
    values = jax.tree.map(lambda part: part[None, None], values)
    steps = jaxenv.Trajectory(zero, None, zero, zero, zero, None, zero == 1, zero == 0, {})
    spec = jaxenv.EnvSpec(specs.Discrete(1), specs.Discrete(1), global_state=global_state)
    return Dataset.from_trajectory(
        steps.replace(global_state=values, next_global_state=values), spec
    )


def test_minari_keeps_an_awkward_global_state(tmp_path):
    boxes = [specs.Box(0, 20, (0,)), specs.Box(0, 20, (), jnp.bfloat16), specs.Discrete(20, (2,))]
    spec = {"a/b": tuple(boxes * 4)}
    values = {"a/b": tuple(np.full(leaf.shape, i) for i, leaf in enumerate(spec["a/b"]))}
    dataset = alone(spec, values)
    assert_same(load(dataset.save(tmp_path / "awkward-v0")), dataset)


def test_d3rlpy_says_what_it_leaves_out(tmp_path):
    dataset = alone(specs.Box(0, 1), np.ones(()))
    with pytest.warns(UserWarning, match="will lack the global states"):
        again = load(dataset.save(tmp_path / "one.h5", "d3rlpy"))
    assert (again.spec, again.extras) == (dataset.spec, ())
