import json

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxenv
from jaxenv import specs
from jaxenv.data import Dataset
from tests.data import model
from tests.data.model import SHARED, SPEC, assert_same, needs_samples
from tests.toys import Clock, Echo

EPISODES = [episode for lane in model.play(model.ENDINGS)[1] for episode in lane]
PLACES = [(episode, t) for episode in EPISODES for t in range(len(episode))]


@pytest.fixture(scope="module")
def dataset():
    return model.small_dataset()


def arrays(count=5, **changes):
    return {
        "observations": np.arange(2.0 * count).reshape(count, 2),
        "actions": np.arange(count) % 3,
        "rewards": np.arange(count) + 1.0,
        "terminals": np.arange(count) == 1,
        "timeouts": np.arange(count) == 3,
    } | changes


def test_a_rollout_is_cut_lane_by_lane_and_keeps_every_transition(dataset):
    assert (dataset.spec, dataset.num_transitions, dataset.num_episodes) == (SPEC, 21, 9)
    assert dataset.lengths.tolist() == [3, 1, 3, 2, 3, 2, 1, 3, 3]
    assert dataset.terminated.tolist() == [episode[-1].terminated for episode in EPISODES]
    assert dataset.truncated.tolist() == [episode[-1].truncated for episode in EPISODES]
    assert_same(dataset.returns, np.stack([sum(s.reward for s in steps) for steps in EPISODES]))


@pytest.mark.parametrize(("n_steps", "frames"), [(1, 1), (2, 3)])
def test_transitions_equal_the_model(dataset, n_steps, frames):
    batch = dataset.transitions(np.arange(21), n_steps, 0.5, frames=frames)
    expected = [model.transition(*place, n_steps, 0.5, frames) for place in PLACES]
    assert_same(batch, model.stacked(expected))
    assert (len(batch), batch.reward_shape, batch.action_shape) == (21, (2,), ((2,), (2, 3)))
    assert batch.observation_shape["picture"] == (2 * frames, 3)


@pytest.mark.parametrize(("length", "frames"), [(4, 1), (2, 2)])
def test_trajectories_equal_the_model(dataset, length, frames):
    batch = dataset.trajectories(np.arange(21), length, frames=frames)
    assert_same(batch, model.stacked([model.trajectory(*at, length, frames) for at in PLACES]))
    assert (len(batch), batch.length, batch.reward_shape) == (21, length, (2,))
    assert batch.observation_shape["picture"] == (2 * frames, 3)


def test_samples_are_uniform_over_transitions_under_jit_vmap_and_x64():
    def draw(dataset, key):
        transitions = dataset.sample_transitions(key, 1050, 2)
        return transitions.observations["id"], dataset.sample_trajectories(key, 1050, 2)

    with jax.enable_x64():
        keys = np.array([[0, seed] for seed in range(4)], np.uint32)
        ids, slices = jax.device_get(
            jax.jit(jax.vmap(draw, (None, 0)))(model.small_dataset(), keys)
        )
    seen, counts = np.unique(ids, return_counts=True)
    assert seen.tolist() == sorted(episode[t].observation["id"] for episode, t in PLACES)
    assert abs(counts - 200).max() < 55
    assert_same(slices.observations["id"][..., -1], ids)
    assert (slices.observation_shape["id"], slices.returns_to_go.dtype) == ((), np.float32)


@pytest.mark.parametrize(("length", "frames"), [(1, 1), (25, 3)])
def test_sequences_equal_the_model_and_start_anywhere_alike(dataset, length, frames):
    def draw(dataset, key):
        return dataset.sample_sequences(key, 2100, length, frames=frames)

    keys = jax.random.split(jax.random.key(0))
    both = jax.device_get(jax.jit(jax.vmap(draw, (None, 0)))(dataset, keys))
    found = jax.tree.map(lambda x: np.concatenate(x, axis=1), both)
    ids = found.observation["id"][0].reshape(4200, -1)[:, -1]
    _, columns, counts = np.unique(ids, return_index=True, return_counts=True)
    assert abs(counts - 200).max() < 55
    rows = model.stacked([model.sequence_step(*place, frames) for place in PLACES])
    indices = (np.arange(length)[:, None] + np.arange(21)) % 21
    assert_same(
        jax.tree.map(lambda x: x[:, columns], found), jax.tree.map(lambda x: x[indices], rows)
    )


def test_a_time_limit_keeps_the_true_final_observation(key):
    def stay(key, timestep):
        return jnp.zeros(2, int)

    steps = jaxenv.rollout(key, jaxenv.Batch(Clock(), 2), stay, 7)[1]
    dataset = Dataset.from_trajectory(steps, Clock().spec)
    batch = jax.device_get(dataset.transitions(np.arange(14)))
    assert dataset.lengths.tolist() == [3, 3, 1] * 2
    assert batch.next_observations[:, 1].tolist() == [1, 2, 3, 1, 2, 3, 1] * 2
    assert_same(batch.next_observations[:, 0], batch.observations[:, 0])
    assert (batch.terminals.any(), batch.action_masks, batch.reward_shape) == (False, None, (1,))
    frozen = Dataset.from_trajectory(steps, Clock().spec, autoreset=False)
    assert frozen.lengths.tolist() == [3, 3]


def test_a_frozen_lanes_steps_are_no_transitions(key):
    batch, policy = jaxenv.Batch(Clock(), 2, autoreset=False), lambda *_: jnp.zeros(2, int)
    end, steps = jaxenv.rollout(key, batch, policy, 5)
    assert Dataset.from_trajectory(steps, Clock().spec).lengths.tolist() == [3, 3]

    revived = jaxenv.RolloutState(*batch.restart(end.state, np.array([True, False])))
    _, steps = jaxenv.rollout(key, batch, policy, 5, start=revived)
    for autoreset in True, False:
        dataset = Dataset.from_trajectory(steps, Clock().spec, autoreset=autoreset)
        assert dataset.lengths.tolist() == [3]


def test_a_part_without_a_mask_allows_everything(key):
    env = Echo()
    steps = jaxenv.rollout(key, jaxenv.Batch(env, 1), jaxenv.random_policy(env), 2)[1]
    masks = Dataset.from_trajectory(steps, env.spec).transitions([0, 1]).action_masks
    assert_same(masks["choice"], np.asarray(steps.action_mask["choice"])[:, 0])
    assert_same(masks["branches"], (np.ones((2, 2), bool), np.ones((2, 300), bool)))


def test_arrays_are_cut_as_d3rlpy_cuts_them():
    dataset = Dataset.from_arrays(**arrays())
    assert dataset.spec == jaxenv.EnvSpec(specs.Box(-np.inf, np.inf, (2,)), specs.Discrete(3))
    assert (dataset.lengths.tolist(), dataset.returns.tolist()) == ([2, 1], [3, 7])
    batch = jax.device_get(dataset.transitions([0, 1, 2]))
    assert batch.next_observations.tolist() == [[2, 3], [0, 0], [6, 7]]
    assert batch.terminals.tolist() == [[0], [1], [0]]
    as_typed = {name: array.tolist() for name, array in arrays().items()}
    assert_same(Dataset.from_arrays(**as_typed), dataset)
    columns = {name: array.reshape(5, -1) for name, array in arrays().items()}
    assert_same(Dataset.from_arrays(**columns), dataset)


def test_with_successors_every_row_counts_and_a_jump_starts_an_episode():
    successors = arrays()["observations"] + np.array([[9], [2], [2], [2], [2]])
    dataset = Dataset.from_arrays(**arrays(), next_observations=successors)
    assert dataset.lengths.tolist() == [1, 1, 2, 1]
    assert dataset.truncated.tolist() == [False, False, True, False]


def test_a_spec_shapes_arrays_and_brings_masks():
    spec = jaxenv.EnvSpec({"at": specs.Box(0, 9, (1, 2))}, specs.Discrete(4))
    masks, whole_floats = np.eye(5, 4) == 0, np.array([[1.0], [2], [3], [0], [0]])
    dataset = Dataset.from_arrays(**arrays(actions=whole_floats), action_masks=masks, spec=spec)
    batch = dataset.transitions([0, 1, 2])
    assert (dataset.spec, batch.observation_shape) == (spec, {"at": (1, 2)})
    assert_same((batch.actions, batch.action_masks), (np.int32([1, 2, 3]), masks[:3]))


def test_no_mask_is_invented_to_bootstrap_from():
    masks, spec = np.eye(5, 3) == 0, jaxenv.EnvSpec(specs.Box(0, 99, (2,)), specs.Discrete(3))
    given = arrays(next_observations=arrays()["observations"] + 2, action_masks=masks, spec=spec)
    next_masks = np.concatenate([masks[1:2], ~masks[:2], [[0, 1, 1], [0, 0, 1]]]).astype(bool)
    batch = Dataset.from_arrays(**given, next_action_masks=next_masks).transitions([3, 4])
    assert_same(batch.next_action_masks, next_masks[3:])
    without = Dataset.from_arrays(**given)
    assert (without.lengths.tolist(), without.returns.tolist()) == ([2, 1], [3, 7])
    assert_same(without.transitions([0, 2]).next_action_masks, masks[[1, 3]])


def test_a_terminal_observation_that_was_never_recorded_is_zeros(key):
    def terminal_observations(**given):
        steps = Dataset.from_arrays(**arrays(**given)).sample_sequences(key, 1, 5)
        return np.unique(steps.next_observation[steps.terminated], axis=0).tolist()

    assert terminal_observations() == [[0, 0]]
    assert terminal_observations(next_observations=arrays()["observations"] + 2) == [[4, 5]]


def test_a_nan_stays_in_its_episode():
    dataset = Dataset.from_arrays(**arrays(rewards=np.array([1, 2, np.nan, 4, 5])))
    np.testing.assert_array_equal(dataset.returns, [3, np.nan])


def test_neither_rounding_nor_a_nan_is_taken_for_a_reset():
    seen, successors = [0, np.nan, np.inf, 1.000001, 1, np.inf], [np.nan, np.inf, 1, np.nan, 1, 0]
    dataset = Dataset.from_arrays(seen, [0] * 6, [0] * 6, [0] * 6, next_observations=successors)
    assert dataset.lengths.tolist() == [4, 1, 1]


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"rewards": np.ones(4)}, r"rewards: expected shape \(5,\), got \(4,\)"),
        ({"timeouts": np.ones(4)}, "timeouts: expected one flag for each step"),
        ({"terminals": np.full(5, 0.99)}, "terminals: expected flags of 0 or 1, got 0.99"),
        ({"terminals": np.zeros(5), "timeouts": None}, "no step is flagged"),
        ({"terminals": np.zeros(5), "timeouts": np.ones(5)}, "no transitions"),
        ({"observations": np.full(5, 2**40)}, "observations: expected .* got 1099511627776"),
        ({"observations": list("hello")}, "observations: expected an array of numbers"),
        ({"action_masks": np.ones((5, 3))}, "need a `spec`"),
        ({"next_action_masks": np.ones((5, 3))}, "need both action_masks and next_observations"),
        ({"spec": Clock().spec}, r"actions: expected 0 to 1 at index \[2\], got 2"),
        ({"spec": Clock().spec, "actions": np.full(5, 0.5)}, "got floats"),
        ({"spec": jaxenv.Batch(Clock(), 2).spec}, "pass the env's spec"),
    ],
)
def test_bad_arrays_are_refused(changes, complaint):
    with pytest.raises(ValueError, match=complaint):
        Dataset.from_arrays(**arrays(**changes))


def test_bad_requests_are_refused(dataset, key):
    for indices in [21], [-1], [2**32]:
        with pytest.raises(IndexError, match="from 0 to 20"):
            dataset.transitions(indices)
    with pytest.raises(TypeError, match="indices must be integers"):
        dataset.trajectories([0.5], 2)
    with pytest.raises(ValueError, match="n_steps must be at least 1"):
        dataset.sample_transitions(key, 4, 0)
    with pytest.raises(TypeError, match="must be one key"):
        dataset.sample_trajectories(0, 4, 2)
    with pytest.raises(TypeError, match="outside jit"):
        jax.jit(lambda steps: Dataset.from_trajectory(steps, SPEC))(model.play(["."])[0])


def test_check_names_every_part_that_differs(dataset):
    dataset.check(SPEC.replace(observation=SPEC.observation | {"id": specs.Box(-1, 1)}))
    other = SPEC.replace(
        observation={"picture": specs.Box(0, 1, (2, 3)), "speed": specs.Box(0, 1)},
        action=(specs.Discrete(6, (2,)), SPEC.action[1]),
    )
    with pytest.raises(jaxenv.SpecError) as caught:
        dataset.check(other)
    named = [line.split()[0] for line in str(caught.value).splitlines()[1:]]
    assert named == [
        "observation['id']",
        "observation['picture']",
        "observation['speed']",
        "action[0]",
    ]


@needs_samples
def test_batches_equal_those_of_d3rlpy():
    reference = json.loads((SHARED / "d3rlpy" / "expected.json").read_text())
    compared = 0
    for is_tuple in False, True:
        episodes = {
            name: episode
            for name, episode in reference["episodes"].items()
            if episode["tuple_observations"] == is_tuple
        }
        dataset = _dataset_of(list(episodes.values()), is_tuple)
        counts = [episode["transition_count"] for episode in episodes.values()]
        assert dataset.num_transitions == sum(counts)
        firsts = dict(zip(episodes, np.cumsum(counts) - counts, strict=True))
        for case in reference["transition_batches"] + reference["trajectory_batches"]:
            if case["episode"] in episodes and "error" not in case:
                count = episodes[case["episode"]]["transition_count"]
                _compare(dataset, case, firsts[case["episode"]], count)
                compared += 1
    # All but one: d3rlpy refuses to stack the frames of a tuple in a slice.
    assert compared == len(reference["transition_batches"] + reference["trajectory_batches"]) - 1


def _dataset_of(episodes, is_tuple):
    def table(name):
        return np.concatenate([episode[name] for episode in episodes])

    if is_tuple:
        (episode,) = episodes
        observations = tuple(map(np.array, episode["observations"], episode["observation_dtype"]))
    else:
        observations = table("observations")
    ends = np.concatenate([np.arange(e["size"]) == e["size"] - 1 for e in episodes])
    terminated = np.concatenate([[e["terminated"]] * e["size"] for e in episodes])
    flags = ends & terminated, ends & ~terminated
    return Dataset.from_arrays(observations, table("actions"), table("rewards"), *flags)


def _compare(dataset, case, first, count):
    everything, how = np.arange(dataset.num_transitions), case.get("picker") or case["slicer"]
    frames = how.get("n_frames", 1)
    if "picker" in case:
        n_steps, gamma = how.get("n_steps", 1), how.get("gamma", 0.99)
        batch = dataset.transitions(everything, n_steps, gamma, frames=frames)
    else:
        batch = dataset.trajectories(everything, case["length"], frames=frames)
    for name, found in vars(jax.device_get(batch)).items():
        if found is None:
            continue
        pairs = (
            zip(found, case[name], strict=True) if type(found) is tuple else [(found, case[name])]
        )
        for ours, theirs in pairs:
            ours = ours[..., None] if "actions" in name and ours.dtype == np.int32 else ours
            ours, theirs = np.float32(ours[first : first + count]), np.float32(theirs)[:count]
            np.testing.assert_allclose(ours, theirs, rtol=1e-6, strict=True, err_msg=name)
