"""Each task plays as it was recorded, and a departure from a recording is found and named."""

import dataclasses

import numpy as np
import pytest

import jaxenv
from jaxenv.testing import recordings
from jaxenv.testing.recordings import RECORDED_LANES, Recording
from tests.ids import every_id


def test_every_id_has_a_recording_with_restarts_and_all_are_small():
    paths = set(recordings.FOLDER.iterdir())
    assert paths == set(map(recordings.path_of, jaxenv.registered())), "run `make recordings`"
    assert sum(path.stat().st_size for path in paths) < 1_500_000
    for id in jaxenv.registered():
        fields = Recording.load(id).fields
        assert (fields["terminated"] | fields["truncated"])[:-1].any(axis=0).all(), id


@pytest.mark.parametrize("id", ["LunarLander-v3", "LunarLanderContinuous-v3"])
def test_a_landers_play_meets_the_ground(id):
    assert Recording.load(id).fields["next_observation"][..., 6:].any()


@pytest.mark.slow
@pytest.mark.parametrize(
    "id",
    every_id("CartPole-v1", "MinAtar/Breakout-v1", "MiniGrid-LavaGapS7-v0", "ConnectFour-v0"),
)
def test_it_replays(id):
    assert recordings.replay(id) == []


@pytest.mark.slow
@pytest.mark.parametrize(
    ("platform", "id"), [("cuda", "MinAtar/Breakout-v1"), ("tpu", "CartPole-v1")]
)
def test_it_replays_with_an_accelerators_unrolling_and_restarts(pretending, platform, id):
    with pretending(platform):
        assert recordings.replay(id) == []


@pytest.mark.parametrize(
    ("name", "at", "change", "field"),
    [
        ("observation", (5, 2, 3), 0.01, "observation[3]"),
        ("reward", (7, 0), np.nan, "reward"),
        ("action", (0, 3), 1, "action"),
    ],
)
def test_the_earliest_departure_is_named(name, at, change, field):
    recording = Recording.load("CartPole-v1")
    found = {name: array.copy() for name, array in recording.fields.items()}
    found["next_observation"] += np.float32(1e-5)
    assert recording.first_mismatch("step", found) is None
    found["truncated"][20] ^= True
    found[name][at] += change
    mismatch = recording.first_mismatch("step", found)
    assert mismatch[:5] == ("CartPole-v1", "step", at[0], RECORDED_LANES[at[1]], field)


def test_a_field_that_is_absent_or_of_another_type_is_a_departure():
    recording = Recording.load("CartPole-v1")
    fewer = {name: array for name, array in recording.fields.items() if name != "reward"}
    assert recording.first_mismatch("step", fewer)[4:] == ("reward", "float32[]", "absent")
    narrower = fewer | {"reward": recording.fields["reward"].astype(np.float16)}
    assert recording.first_mismatch("step", narrower).found == "float16[]"
    older = dataclasses.replace(recording, fields=fewer)
    assert older.first_mismatch("step", recording.fields).expected == "absent"
