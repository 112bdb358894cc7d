import collections
import json
import os
import shutil
from pathlib import Path

import gymnasium as gym
import h5py
import jax.numpy as jnp
import minari
import numpy as np
import pytest
from gymnasium import spaces

import jaxenv
from jaxenv import specs
from jaxenv.data import Dataset, load
from jaxenv.data.dataset import to_episodes
from tests.data import model
from tests.data.model import FIXTURES, assert_same

pytestmark = pytest.mark.filterwarnings("ignore:.*is set to None", "ignore:.*env_spec")
# Written by Minari 0.4.3's collector. The camera shows 10 times the episode, plus the time.
OLD = FIXTURES / "minari-0.4.3"
Pair = collections.namedtuple("Pair", "z a")


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))


@pytest.fixture
def saved(tmp_path):
    return Path(shutil.copytree(FIXTURES / "minari-v1", tmp_path / "saved"))


class Sampled(gym.Env):
    """Shows random members of a space. Episodes last 3 steps, and every other one terminates."""

    def __init__(self, observation_space, action_space):
        self.observation_space, self.action_space, self.episodes = (
            observation_space,
            action_space,
            0,
        )

    def reset(self, **options):
        self.time, self.episodes = 0, self.episodes + 1
        return self.observation_space.sample(), {}

    def step(self, action):
        self.time += 1
        done, odd = self.time == 3, self.episodes % 2 == 1
        return self.observation_space.sample(), self.time, done and odd, done and not odd, {}


def collected(env, episodes=2, steps=3):
    collector = minari.DataCollector(env, record_infos=True)
    for seed in range(episodes):
        collector.reset(seed=seed)
        for _ in range(steps):
            collector.step(env.action_space.sample())
    return collector.create_dataset("collected-v0")


def test_minari_opens_ours(tmp_path):
    model.small_dataset().save(tmp_path / "toys" / "small-v2")
    theirs = minari.load_dataset("toys/small-v2")
    assert list(minari.list_local_datasets()) == [theirs.spec.dataset_id] == ["toys/small-v2"]
    assert (theirs.total_episodes, theirs.total_steps) == (9, 21)
    episodes = [episode for lane in model.play(model.ENDINGS)[1] for episode in lane]
    for found, episode in zip(theirs, episodes, strict=True):
        steps, last = model.stacked(episode), episode[-1]
        seen = model.stacked([step.observation for step in episode] + [last.next_observation])
        assert_same((found.observations, found.rewards), (seen, steps.reward))
        assert_same(found.actions, (steps.action[0].astype(np.int64), steps.action[1]))
        assert_same(found.infos["action_mask"]["0"][:-1], steps.mask[0])
        beside = model.extras(seen)
        assert_same(found.infos["alive"], beside["alive"])
        assert_same(found.infos["global_state"]["0"], beside["global_states"][0])
        assert_same(found.terminations, steps.terminated)
        ending = [last.truncated or not last.terminated]
        assert found.truncations.tolist() == [False] * (len(episode) - 1) + ending
        assert theirs.action_space.contains(tuple(part[0] for part in found.actions))


def test_our_file_has_what_minaris_own_writer_makes_of_the_same_episodes(tmp_path):
    def contents(id):
        found = {}
        with h5py.File(tmp_path / id / "data/main_data.hdf5") as file:
            file.visititems(lambda name, node: found.update({name: getattr(node, "shape", ())}))
        dataset = minari.load_dataset(id)
        notes = dataset.storage.get_episode_metadata(range(len(dataset)))
        return (
            found,
            [(each["id"], each["total_steps"]) for each in notes],
            dataset.spec.total_steps,
        )

    model.small_dataset().save(tmp_path / "ours-v0")
    ours = minari.load_dataset("ours-v0")
    minari.create_dataset_from_buffers(
        "theirs-v0",
        [minari.data_collector.EpisodeBuffer(**vars(episode)) for episode in ours],
        observation_space=ours.observation_space,
        action_space=ours.action_space,
    )
    assert contents("ours-v0") == contents("theirs-v0")


@pytest.mark.parametrize(("version", "spec"), [(1, model.PLAIN_SPEC), (2, model.SPEC)])
def test_each_version_of_our_notes_opens_and_the_oldest_that_fits_is_written(
    tmp_path, version, spec
):
    dataset = model.small_dataset(spec)
    assert_same(load(FIXTURES / f"minari-v{version}"), dataset)
    assert_same(load(dataset.save(tmp_path / "small-v0")), dataset)
    assert minari.load_dataset("small-v0").storage.metadata["jaxenv"]["version"] == version


def test_an_episode_without_the_global_state_of_the_others_is_refused(tmp_path):
    path = model.small_dataset().save(tmp_path / "small-v0")
    with h5py.File(path / "data/main_data.hdf5", "a") as file:
        del file["episode_1/infos/global_state"], file["episode_1"].attrs["jaxenv_crc32"]
    with pytest.raises(ValueError, match="episode 1: global_states"):
        load(path)


def test_awkward_specs_pictures_and_final_steps_come_back_exactly(tmp_path):
    observation = {
        "named": Pair(specs.Box(0, 255, (32, 32, 3), np.uint8), specs.Box(0, 1, (0,))),
        "numbered": {10: specs.Box(0, 1, (), bool), 2: specs.Box(-1, 1, (2,), jnp.bfloat16)},
        "slashed": {"a/b": specs.Box(0, 9, (), np.float64)},
    }
    rng = np.random.default_rng(0)
    observations = {
        "named": Pair(rng.integers(256, size=(4, 32, 32, 3), dtype=np.uint8), np.zeros((4, 0))),
        "numbered": {10: rng.random(4) < 0.5, 2: rng.random((4, 2))},
        "slashed": {"a/b": rng.random(4)},
    }
    spec = jaxenv.EnvSpec(observation, specs.Discrete(7))
    dataset = Dataset.from_arrays(
        observations, [1, 2, 3, 4], rng.random(4), [0, 1, 0, 0], [0, 0, 0, 1], spec=spec
    )
    assert_same(load(dataset.save(tmp_path / "my data")), dataset)
    assert minari.load_dataset("my data").spec.dataset_id == "my_data-v0"


def test_we_open_what_its_collector_wrote(tmp_path):
    observation = spaces.Dict(
        arm=spaces.Tuple([spaces.Box(-1, 1, (2,), np.float64), spaces.Discrete(3, start=-1)]),
        camera=spaces.Box(0, 255, (32, 32, 3), np.uint8),
        lamps=spaces.MultiBinary(2),
        mission=spaces.Text(5),
    )
    action = spaces.Tuple([spaces.MultiDiscrete([2, 4]), spaces.Box(0, 1, (1,))])
    observation.seed(0), action.seed(0)
    theirs = collected(Sampled(observation, action))
    with pytest.warns(UserWarning, match=r"observation\['mission'\] is text"):
        dataset = load(tmp_path / "collected-v0")

    assert dataset.spec.action == (specs.MultiDiscrete([2, 4]), specs.Box(0, 1, (1,)))
    assert (dataset.terminated.tolist(), dataset.truncated.tolist()) == ([1, 0], [0, 1])
    for (rows, _, _), episode in zip(to_episodes(dataset).each(), theirs, strict=True):
        seen = episode.observations
        expected = {
            "arm": (np.float32(seen["arm"][0]), np.int32(seen["arm"][1] + 1)),
            "camera": seen["camera"],
            "lamps": np.int32(seen["lamps"]),
        }
        assert_same(rows.views.observation, expected)
        assert_same(rows.at(slice(-1)).actions, (np.int32(episode.actions[0]), episode.actions[1]))
        assert rows.rewards.tolist() == [1, 2, 3, 0]

    with h5py.File(tmp_path / "collected-v0/data/main_data.hdf5", "a") as file:
        del file["episode_1/observations/lamps"]
    with (
        pytest.warns(UserWarning, match="text"),
        pytest.raises(ValueError, match=r"episode 1.*lamps"),
    ):
        load(tmp_path / "collected-v0")


def assert_is_the_toy(dataset):
    rows = to_episodes(dataset).rows
    assert (dataset.spec.action, dataset.lengths.tolist()) == (specs.Discrete(3), [2, 3])
    assert (dataset.terminated.tolist(), dataset.truncated.tolist()) == ([1, 0], [0, 1])
    shades = np.uint8([10, 11, 12, 20, 21, 22, 23])
    assert_same(rows.views.observation["camera"], np.tile(shades[:, None, None, None], (32, 32, 3)))
    assert rows.actions.tolist() == [0, 1, 0, 0, 1, 2, 0]
    assert rows.rewards.tolist() == [1, 2, 0, 1, 2, 3, 0]


def test_a_dataset_of_minari_0_4_opens_and_is_replaced_only_when_asked(tmp_path):
    for path in OLD, OLD / "data", OLD / "data" / "main_data.hdf5":
        assert_is_the_toy(load(path))
    copy, dataset = shutil.copytree(OLD, tmp_path / "old"), model.small_dataset()
    with pytest.raises(FileExistsError, match="ask to overwrite"):
        dataset.save(copy)
    assert_same(load(dataset.save(copy, overwrite=True)), dataset)


def test_pictures_open_where_the_metadata_do_not_say_how_they_are_stored(tmp_path):
    plain = load(OLD).save(tmp_path / "plain")
    edit_metadata(plain, jpeg_encoding=None, jaxenv=None)
    with h5py.File(plain / "data/main_data.hdf5", "a") as file:
        del file.attrs["jaxenv_crc32"]
    assert_is_the_toy(load(plain))
    collected(Sampled(spaces.Box(0, 255, (32, 32, 3), np.uint8), spaces.Discrete(2)))
    expected = load(tmp_path / "collected-v0")
    edit_metadata(tmp_path / "collected-v0", jpeg_encoding=None)
    assert_same(load(tmp_path / "collected-v0"), expected)


def test_an_hdf5_file_without_its_metadata_is_told_from_an_old_one(saved):
    (saved / "data" / "metadata.json").unlink()
    with pytest.raises(ValueError, match=r"metadata\.json is missing"):
        load(saved)
    path = shutil.copy(FIXTURES / "d3rlpy-2.8.1.h5", saved / "data" / "main_data.hdf5")
    assert load(path).returns.tolist() == [6, 22]


def test_gymnasiums_action_masks_come_along(tmp_path):
    taxi = max(id for id in gym.registry if id.startswith("Taxi"))
    (episode,) = collected(gym.make(taxi), episodes=1)
    masks = to_episodes(load(tmp_path / "collected-v0" / "data")).rows.views.action_mask
    assert_same(masks, episode.infos["action_mask"] == 1)


def edit_metadata(folder, **changes):
    path = folder / "data" / "metadata.json"
    edited = json.loads(path.read_text()) | changes
    path.write_text(json.dumps({key: value for key, value in edited.items() if value is not None}))


def test_no_code_is_run_to_find_missing_spaces(saved):
    env_spec = gym.envs.registration.EnvSpec("Any-v0", "no_such_module:Env").to_json()
    edit_metadata(saved, observation_space=None, env_spec=env_spec)
    with pytest.raises(ValueError, match="pass the env's spec"):
        load(saved)
    assert_same(load(saved, spec=model.PLAIN_SPEC), model.small_dataset(model.PLAIN_SPEC))


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"total_episodes": 10**12}, "it has 9 episodes"),
        ({"total_episodes": 0}, "total_episodes must be an integer of at least 1"),
        ({"total_steps": 20}, r"counts \(9, 20\) episodes and steps, not \(9, 21\)"),
        ({"action_space": "{}"}, "metadata.json: it is damaged"),
        ({"jaxenv": {"version": 4}}, "upgrade jaxenv"),
    ],
)
def test_bad_metadata_is_refused(saved, changes, complaint):
    edit_metadata(saved, **changes)
    with pytest.raises(ValueError, match=f"saved: .*{complaint}"):
        load(saved)


@pytest.mark.parametrize(
    ("name", "value", "complaint"),
    [
        ("observations/id", np.zeros(3), r"episode 0: observations\['id'\]: expected shape \(4,\)"),
        ("actions/_index_0", np.full((3, 2), 5), "expected 0 to 4"),
        ("terminations", np.ones(3, bool), "it ends at step 0, but has 3 steps"),
        ("truncations", np.ones(2, bool), "flags of shapes"),
        ("rewards", h5py.ExternalLink("other.h5", "/"), "links are not followed"),
        ("infos/huge", (2**40,), "over the limit"),
        ("rewards", (3, 2), "not written in full"),
        ("infos/loop", "episode_0", "linked to twice"),
    ],
)
def test_an_inconsistent_episode_is_refused(saved, name, value, complaint):
    with h5py.File(saved / "data" / "main_data.hdf5", "a") as file:
        file["episode_0"].pop(name, None)
        if isinstance(value, tuple):
            file["episode_0"].create_dataset(name, value, "f4", chunks=True)
        else:
            file["episode_0"][name] = file[value] if isinstance(value, str) else value
    with pytest.raises(ValueError, match=f"saved: .*{complaint}"):
        load(saved)


@pytest.mark.parametrize("name", ["metadata.json", "main_data.hdf5"])
@pytest.mark.parametrize("share", [0, 0.5])
def test_a_file_cut_short_is_refused(saved, name, share):
    os.truncate(saved / "data" / name, int((saved / "data" / name).stat().st_size * share))
    with pytest.raises(ValueError, match=f"saved: {name}"):
        load(saved)


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_nothing_is_overwritten_unasked_and_only_a_dataset_ever(saved, tmp_path):
    dataset = Dataset.from_arrays([0.0], [0], [1], [True])
    (saved / "notes.txt").write_text("mine")
    before = contents(tmp_path)
    for path, overwrite in (saved, False), (tmp_path, True), (saved / "notes.txt", True):
        with pytest.raises(FileExistsError):
            dataset.save(path, overwrite=overwrite)
    with pytest.raises(ValueError, match="did you mean 'minari'"):
        dataset.save(tmp_path / "new", "Minary")
    assert contents(tmp_path) == before

    (tmp_path / "empty").mkdir()
    for path in dataset.save(saved, overwrite=True), dataset.save(tmp_path / "empty"):
        assert load(path).num_transitions == 1
    assert sorted(path.name for path in saved.iterdir()) == ["data", "notes.txt"]


@pytest.mark.parametrize("where", ["saved", "new"])
@pytest.mark.parametrize(("owner", "name"), [(os, "fsync"), (Path, "rename")])
def test_a_failed_save_changes_nothing(saved, tmp_path, monkeypatch, where, owner, name):
    real, before = getattr(owner, name), contents(tmp_path)

    def failing(first, *rest):
        if name == "fsync" or "new" in first.parts[-2:]:
            raise OSError("no space left")
        return real(first, *rest)

    monkeypatch.setattr(owner, name, failing)
    with pytest.raises(OSError, match="no space"):
        Dataset.from_arrays([0.0], [0], [1], [True]).save(tmp_path / where, overwrite=True)
    assert contents(tmp_path) == before
