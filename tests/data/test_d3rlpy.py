import shutil
import sys

import h5py
import jax
import numpy as np
import pytest

import jaxenv
from jaxenv import specs
from jaxenv.data import Dataset, load
from jaxenv.data.dataset import to_episodes
from tests.data import model
from tests.data.model import FIXTURES, assert_same

# Dumped by d3rlpy 2.8.1: a terminated episode of 3 rows and a timed-out one of 4.
THEIRS = FIXTURES / "d3rlpy-2.8.1.h5"
FLAT = {
    "observations": np.arange(14.0).reshape(7, 2),
    "actions": np.linspace(-1, 1, 7)[:, None],
    "rewards": np.arange(1.0, 8),
    "terminals": np.float32([0, 0, 1, 0, 0, 0, 0]),
}
TIMEOUTS = np.arange(7) == 5


def written(path, **arrays):
    with h5py.File(path, "a") as file:
        for name, array in arrays.items():
            file.pop(name, None)
            if array is not None:
                file[name] = array
    return path


def contents(path):
    with h5py.File(path) as file:
        return {name: np.asarray(array[()]) for name, array in file.items()}


def small_dataset():
    spec = model.PLAIN_SPEC.replace(action={"arm": specs.Discrete(5)}, reward=None, agents=None)
    steps = model.play(model.ENDINGS[:3])[0]
    steps = steps.replace(
        action={"arm": steps.action[0][..., 0]},
        reward=steps.reward[..., 0],
        action_mask=None,
        next_action_mask=None,
    )
    return Dataset.from_trajectory(steps, spec)


def test_we_read_a_real_dump_and_write_the_same_arrays_back(tmp_path):
    dataset = load(THEIRS)
    assert dataset.spec.action == specs.Discrete(3)
    assert dataset.spec.observation[1] == specs.Box(0, 255, (1, 2, 2), np.uint8)
    assert (dataset.lengths.tolist(), dataset.returns.tolist()) == ([3, 3], [6, 22])
    assert dataset.terminated.tolist() == [True, False]
    assert_same(contents(dataset.save(tmp_path / "ours.h5", "d3rlpy")), contents(THEIRS))


def test_our_episodes_keep_their_spec_and_all_their_transitions(tmp_path):
    dataset = small_dataset()
    everything = np.arange(dataset.num_transitions)
    for path in dataset.save(tmp_path / "no suffix", "d3rlpy"), FIXTURES / "d3rlpy-v1.h5":
        assert load(path).spec == dataset.spec
        assert_same(load(path).transitions(everything), dataset.transitions(everything))


def test_what_the_format_cannot_hold_is_not_lost_silently(tmp_path):
    path, steps = tmp_path / "data.h5", model.play(["x"])[0]
    with pytest.raises(ValueError, match="one array of actions"):
        model.small_dataset().save(path, "d3rlpy")
    steps = steps.replace(action=steps.action[0], action_mask=None, next_action_mask=None)
    with pytest.raises(ValueError, match="one reward a step"):
        Dataset.from_trajectory(steps, model.SPEC.replace(action=model.SPEC.action[0])).save(
            path, "d3rlpy"
        )
    assert not list(tmp_path.iterdir())
    spec = jaxenv.EnvSpec(specs.Box(0, 1), specs.Discrete(2))
    masked = Dataset.from_arrays([0.0], [0], [1], [1], action_masks=[[True, False]], spec=spec)
    with pytest.warns(UserWarning, match="lack the action masks"):
        masked.save(path, "d3rlpy")
    with pytest.raises(FileExistsError):
        masked.save(path, "d3rlpy")


def test_both_flat_layouts_give_the_same_episodes(tmp_path):
    d4rl = load(written(tmp_path / "a.hdf5", **FLAT, timeouts=TIMEOUTS, **{"infos/x": [1]}))
    old = written(
        tmp_path / "b.h5", **FLAT, episode_terminals=FLAT["terminals"] + TIMEOUTS, version="1.0"
    )
    assert (d4rl.lengths.tolist(), d4rl.returns.tolist()) == ([3, 2], [6, 15])
    assert d4rl.spec.action == specs.Box(-np.inf, np.inf, (1,))
    assert_same(load(old), d4rl)
    swapped = jax.tree.map(lambda x: x.astype(x.dtype.newbyteorder()), FLAT)
    assert_same(load(written(tmp_path / "c.h5", **swapped, timeouts=TIMEOUTS)), d4rl)


def test_the_doubled_terminals_of_an_old_buffer_end_no_episode(tmp_path):
    doubled = FLAT | {"terminals": np.float32([0, 1, 1, 0, 0, 0, 1])}
    dataset = load(written(tmp_path / "a.h5", **doubled, episode_terminals=[0, 0, 1, 0, 0, 1, 0]))
    assert (dataset.lengths.tolist(), dataset.returns.tolist()) == ([3, 2], [6, 15])
    assert (dataset.terminated.tolist(), dataset.truncated.tolist()) == ([1, 0], [0, 1])


def test_d4rls_successors_keep_every_row(tmp_path):
    successors = FLAT["observations"] + 2 + 100 * TIMEOUTS[:, None]
    dataset = load(
        written(tmp_path / "a.h5", **FLAT, timeouts=TIMEOUTS, next_observations=successors)
    )
    assert dataset.lengths.tolist() == [3, 3, 1]
    assert to_episodes(dataset).rows.views.observation[7].tolist() == [112, 113]


def test_a_spec_names_the_parts_of_a_tuple():
    observation = {"a": specs.Box(0, 99, (2,)), "b": specs.Box(0, 255, (2, 2), np.uint8)}
    spec = jaxenv.EnvSpec(observation, specs.Discrete(9))
    load(THEIRS, spec=spec).check(spec)
    wrong = spec.replace(observation={"a": specs.Box(0, 1, (3,)), "b": specs.Box(0, 1, (2, 2))})
    with pytest.raises(ValueError, match=r"observation\['a'\] is .*; observation\['b'\] is"):
        load(THEIRS, spec=wrong)
    renamed = small_dataset().spec.replace(
        observation={"a": specs.Box(0, 9), "b": observation["b"]}
    )
    with pytest.raises(ValueError, match=r"observation is \{'id'"):
        load(FIXTURES / "d3rlpy-v1.h5", spec=renamed)


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"version": "2.0"}, "version 2.0"),
        ({"num_episodes": 0}, "at least 1"),
        ({"num_episodes": 1}, "it holds more"),
        ({"num_episodes": 2**60}, "observations_2 is missing"),
        ({"terminated_1": None}, "terminated_1 is missing"),
        ({"terminated_1": 2}, "one flag"),
        ({"actions_1": np.zeros((3, 1))}, r"one length.*actions_1 \(3, 1\)"),
        ({"actions_1": np.zeros((4, 2))}, "episode 1 has rows of"),
        ({"observations_1_1": None}, "episode 1 has rows of"),
        ({"rewards_0": h5py.SoftLink("/rewards_1")}, "links are not followed"),
        ({"rewards_0": np.array([[b"a"]] * 3)}, "rewards: expected an array of numbers"),
    ],
)
def test_an_inconsistent_dump_is_refused(tmp_path, changes, complaint):
    with pytest.raises(ValueError, match=f"bad.h5: .*{complaint}"):
        load(written(shutil.copy(THEIRS, tmp_path / "bad.h5"), **changes))


@pytest.mark.parametrize(
    ("arrays", "complaint"),
    [
        ({"weights": [1]}, "neither .* it has weights"),
        ({"episode_0/rewards": [1]}, "Minari's episodes"),
        (FLAT | {"episode_terminals": np.full(7, 2)}, "episode_terminals: expected flags"),
        (FLAT | {"rewards": None}, "rewards is missing"),
        (FLAT | {"rewards": [1]}, r"one length.*rewards \(1,\)"),
        (FLAT | {"terminals": np.zeros(7)}, "no step is flagged"),
        (FLAT | {"timeouts": np.ones(7)}, "row 2 is both"),
        (FLAT | {"observations": None, "observations/a": [1]}, "observations is not an array"),
    ],
)
def test_a_bad_flat_file_is_refused(tmp_path, arrays, complaint):
    with pytest.raises(ValueError, match=f"bad.h5: .*{complaint}"):
        load(written(tmp_path / "bad.h5", **arrays))


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"shape": (2**40, 2), "chunks": True}, "over the limit of 4,294,967,296.*raise max_bytes"),
        ({"shape": (7, 2)}, "not written in full"),
        ({"shape": (7, 2), "external": "other.bin"}, "stored in other files"),
    ],
)
def test_claims_are_checked_before_reading(tmp_path, options, complaint):
    with h5py.File(written(tmp_path / "bad.h5", **FLAT | {"observations": None}), "a") as file:
        file.create_dataset("observations", dtype="f4", **options)
    with pytest.raises(ValueError, match=f"bad.h5: observations .*{complaint}"):
        load(tmp_path / "bad.h5")


@pytest.mark.parametrize(
    ("name", "content", "complaint"),
    [
        ("a.h5", b"", "empty"),
        ("a.h5", THEIRS.read_bytes()[:-1], "truncated file"),
        ("a.h5", b"name,score\n", "signature not found"),
        ("a.pkl", b"\x80\x04", "not an HDF5 file, a .demo file or a Minari folder"),
        ("a.demo", b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    ],
    ids=range(5),
)
def test_a_foreign_or_short_file_is_refused(tmp_path, name, content, complaint):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ValueError, match=f"{name}: .*{complaint}"):
        load(tmp_path / name)


def test_other_mistakes_name_their_cause(tmp_path, monkeypatch):
    with pytest.raises(FileNotFoundError, match="nothing does not exist"):
        load(tmp_path / "nothing")
    with pytest.raises(ValueError, match="holds neither"):
        load(tmp_path)
    with pytest.raises(ValueError, match="over the limit of 100"):
        load(THEIRS, max_bytes=100)
    with pytest.raises(ValueError, match="only for Unity"):
        load(THEIRS, generation="A")
    monkeypatch.setitem(sys.modules, "h5py", None)
    for path, extra in (THEIRS, "d3rlpy"), (FIXTURES / "minari-v1", "minari"):
        with pytest.raises(ImportError, match=rf'pip install "\.\[{extra}\]"'):
            load(path)
