"""A buffer's sequences, and the extras that a policy returns beside its actions."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import example, given

import jaxenv
from jaxenv import specs
from jaxenv.data import Dataset, ReplayBuffer, load
from tests.data import model
from tests.data.model import SPEC, assert_same
from tests.data.test_replay import DRAWS, LANES, SLOTS, assert_equals_model, filled, histories
from tests.toys import Clock

LENGTH = 4


@functools.cache
def empty(**options):
    return ReplayBuffer.empty(SPEC, SLOTS * LANES, LANES, masked=True, sequences=True, **options)


@functools.partial(jax.jit, static_argnums=1)
def sequences(buffer, frames):
    return buffer.sample_sequences(jax.random.key(0), DRAWS, LENGTH, frames=frames)


@pytest.mark.parametrize("frames", [1, 3])
@given(endings=histories(LANES).filter(lambda endings: len(endings) >= LENGTH))
@example(endings=["xxx"] * 50)
@example(endings=["x.r", "..t", "bt.", "x.t", "..."] * 13 + ["xt."])
def test_sequences_equal_the_model(endings, frames):
    steps, lanes = model.play(endings)
    buffer = filled(steps, empty())
    held = int(buffer.size) // LANES
    assert min(len(endings), SLOTS // 2) <= held
    oldest = len(endings) - held + (frames - 1) * (held < len(endings))
    expected = {}
    for lane, last_ending in zip(lanes, endings[-1], strict=True):
        # A reset shows only once the step after it has been added.
        is_over = [episode is not lane[-1] or last_ending not in ".r" for episode in lane]
        rows = [
            model.sequence_step(episode, t, frames, over)
            for episode, over in zip(lane, is_over, strict=True)
            for t in range(len(episode))
        ]
        for start in range(oldest, len(endings) - LENGTH + 1):
            id = np.ravel(rows[start].observation["id"])[-1]
            expected[id] = model.stacked(rows[start : start + LENGTH])

    found = jax.device_get(sequences(buffer, frames))
    ids, columns = np.unique(found.observation["id"][0].reshape(DRAWS, -1)[:, -1], True)
    assert ids.tolist() == sorted(expected)
    found = jax.tree.map(lambda x: x[:, columns], found)
    assert_same(found, model.stacked([expected[id] for id in ids], axis=1))


def test_the_other_samplers_are_as_in_any_buffer():
    assert_equals_model(["x.r", "..t", "bt.", "x.t", "..."] * 7, empty(), frames=1)


@pytest.mark.parametrize(("episode_length", "last"), [(1, "xtr"), (16, "xxx")])
def test_it_stays_full_while_episodes_are_as_long_as_was_said(episode_length, last):
    steps = model.play(((["..."] * (episode_length - 1) + [last]) * 100)[:100])[0]
    buffer = empty(episode_length=episode_length)
    for t in range(100):
        buffer = filled(jax.tree.map(lambda table, t=t: table[t : t + 1], steps), buffer)
        assert int(buffer.size) == min(t + 1, SLOTS) * LANES


def test_a_sequence_that_cannot_be_had_is_refused_or_under_jit_is_blank(key):
    with pytest.raises(ValueError, match="make it with sequences=True"):
        ReplayBuffer.empty(SPEC, 9, 3).sample_sequences(key, 1, 1)
    with pytest.raises(ValueError, match="length=17 needs a capacity of at least 51"):
        empty().sample_sequences(key, 1, 17)
    short = filled(model.play(["..."] * 3)[0], empty())
    with pytest.raises(ValueError, match="length=4 is more than the 3 steps"):
        short.sample_sequences(key, 1, 4)
    blank = jax.device_get(sequences(short, 1))
    assert not blank.observation["id"].any()
    assert not blank.next_observation["id"].any()
    assert blank.truncated.all()


def noting(observation):
    return {"twice": 2 * observation, "is_first": observation[..., 1] == 0}


def noting_policy(key, timestep):
    return jaxenv.Acted(jnp.zeros(2, int), noting(timestep.observation))


@pytest.fixture(scope="module")
def played():
    return jaxenv.rollout(jax.random.key(0), jaxenv.Batch(Clock(), 2), noting_policy, 11)[1]


def noting_buffer(extras):
    return ReplayBuffer.empty(Clock().spec, 16, 2, sequences=True, extras=extras)


@pytest.mark.parametrize("kind", ["dataset", "buffer"])
def test_extras_stay_with_their_steps(played, kind, key):
    if kind == "dataset":
        store = Dataset.from_trajectory(played, Clock().spec)
    else:
        store = noting_buffer(noting(specs.zeros(Clock().spec.observation))).extend(played)
    steps, transitions = store.sample_sequences(key, 64, 5), store.sample_transitions(key, 64, 2)
    assert_same(steps.extras, noting(steps.observation))
    assert_same(transitions.extras, noting(transitions.observations))
    slices = store.sample_trajectories(key, 64, 3)
    expected = noting(slices.observations)
    assert_same(slices.extras, expected | {"is_first": expected["is_first"] & (slices.masks == 1)})
    assert not slices.masks.all()


def test_a_sequence_as_long_as_the_rollout_is_one_of_its_lanes(played, key):
    example = jax.tree.map(lambda x: x[0, 0], played.extras)
    buffer = ReplayBuffer.empty(
        Clock().spec, 22, 2, sequences=True, extras=example, episode_length=3
    )
    found = buffer.extend(played).sample_sequences(key, 16, 11)
    lanes = (found.observation[0, :, 0] != played.observation[0, 0, 0]).astype(int)
    assert_same(found, jax.tree.map(lambda x: x[:, lanes], played.replace(info={}, time=None)))
    assert set(lanes.tolist()) == {0, 1}


def test_add_takes_extras_that_a_spec_or_numbers_describe(key):
    batch = jaxenv.Batch(Clock(), 2)
    (state, before), action = batch.reset(key), np.zeros(2, int)
    _, after = batch.step(key, state, action)
    for extras in (specs.Discrete(9), specs.Box(0, 1)), (0, 0.0):
        buffer = noting_buffer(extras).add(before, action, after, extras=([7, 7], [0.5, 0.5]))
        assert_same(buffer.sample_transitions(key, 1).extras, (np.int32([7]), np.float32([0.5])))
    with pytest.raises(jaxenv.SpecError, match="no room for extras"):
        noting_buffer(None).add(before, action, after, extras=action)
    with pytest.raises(jaxenv.SpecError, match="lack the extras"):
        noting_buffer(0).add(before, action, after)
    with pytest.raises(jaxenv.SpecError, match=r"extras: expected shape \(2,\), got \(2, 3\)"):
        noting_buffer(0.0).add(before, action, after, extras=np.zeros((2, 3)))


def test_a_buffer_without_extras_ignores_them(played):
    bare = noting_buffer(None)
    assert_same(bare.extend(played), bare.extend(played.replace(extras=None)))


def test_minari_keeps_the_extras_and_d3rlpy_says_that_it_cannot(played, tmp_path):
    dataset = Dataset.from_trajectory(played, Clock().spec)
    assert_same(load(path := dataset.save(tmp_path / "noted-v0")), dataset)
    assert_same(load(path, spec=Clock().spec), dataset)
    with pytest.warns(UserWarning, match="will lack the policy's extras"):
        dataset.save(tmp_path / "noted.h5", "d3rlpy")


def test_version_3_of_our_minari_notes_opens():
    steps = load(model.FIXTURES / "minari-v3").transitions(np.arange(6))
    assert steps.extras["log_prob"].tolist() == [-0.5, -1, -1.5] * 2
    assert steps.extras["visits"].tolist() == [[1, 0], [1, 1], [1, 2]] * 2
