import json
import re

import jax
import numpy as np
import pytest

import jaxenv
from jaxenv import specs
from jaxenv.data import load
from jaxenv.data.dataset import to_episodes
from jaxenv.data.formats.guards import Budget
from jaxenv.data.formats.unity import records as demo_file
from tests.data.model import SHARED, assert_same, needs_samples
from tests.data.recorder import (
    demo,
    floats,
    new_action,
    new_brain,
    old_action,
    old_brain,
    picture,
    record,
    vector,
    whole,
)

DEMOS = SHARED / "mlagents" / "demos"
SAMPLES = [f"Expert{name}" for name in ("Basic", "Grid2019", "Pyramid")]
SAMPLES += [f"test{name}" for name in ("3DBall", "dcvis", "hybridvis")]
PIXELS = np.random.default_rng(0).integers(256, size=(2, 4, 5, 3), dtype=np.uint8)
PLANES = np.moveaxis(np.concatenate(PIXELS, axis=-1), -1, 0)
ignoring_first_rewards = pytest.mark.filterwarnings("ignore:.*rewards of .* are left out")


@pytest.fixture
def opened(tmp_path):
    def opened(content, **options):
        (tmp_path / "toy.demo").write_bytes(content)
        return load(tmp_path / "toy.demo", **options)

    return opened


def steps_of(dataset):
    """Return each episode's ending, and its (observation, action, reward) rows."""
    return [
        (
            "terminated" if terminated else "truncated" if truncated else "unfinished",
            list(zip(*(table.ravel().tolist() for table in jax.tree.leaves(rows)), strict=True)),
        )
        for rows, terminated, truncated in to_episodes(dataset).each()
    ]


def recording(generation, ids=(1, 1, 1)):
    """Three episodes: 10, 11, 12 terminates; 20, 21, 22 is interrupted; 30, 31 is unfinished.

    The action chosen at observation x is x + 1, and it earns -x.
    """
    seen = [10, 11, 12, 20, 21, 22, 30, 31] if generation == "C" else [10, 11, 20, 21, 30, 31]
    done = [12, 22] if generation == "C" else [20, 30]
    records = []
    for before, x in zip([0, *seen], seen, strict=False):
        if generation == "A":
            action = old_action(x + 1) if x != 31 else b""
        else:
            action = old_action(before + 1)
        flags = x in done, x == done[1]
        records.append(record([vector([x])], action, -before, *flags, id=ids[x // 10 - 1]))
    return demo(old_brain(40), records, trailer=generation != "A")


WITHOUT_FINAL_OBSERVATIONS = [
    ("terminated", [(10, 11, -10), (11, 12, -11), (0, 0, 0)]),
    ("truncated", [(20, 21, -20), (21, 22, -21)]),
    ("unfinished", [(30, 31, -30), (31, 0, 0)]),
]
WITH_FINAL_OBSERVATIONS = [
    ("terminated", [(10, 11, -10), (11, 12, -11), (12, 0, 0)]),
    ("truncated", [(20, 21, -20), (21, 22, -21), (22, 0, 0)]),
    ("unfinished", [(30, 31, -30), (31, 0, 0)]),
]


@ignoring_first_rewards
def test_each_generation_lines_up(opened):
    assert steps_of(opened(recording("A"))) == WITHOUT_FINAL_OBSERVATIONS
    assert steps_of(opened(recording("B"), generation="B")) == WITHOUT_FINAL_OBSERVATIONS
    assert steps_of(opened(recording("C", ids=(1, 2, 3)))) == WITH_FINAL_OBSERVATIONS
    assert steps_of(opened(recording("C"), generation="C")) == WITH_FINAL_OBSERVATIONS


def test_a_file_that_does_not_show_its_generation_asks_for_it(opened):
    for generation in "BC":
        with pytest.raises(ValueError, match=r'"C" if Unity recorded it .* or "B"'):
            opened(recording(generation))
    from_python = demo(old_brain(3), [record([vector([x])], old_action(x)) for x in (1, 2)], False)
    with pytest.raises(ValueError, match="lacks Unity's closing header"):
        opened(from_python)
    assert steps_of(opened(from_python, generation="A"))[0][1][0] == (1, 1, 0)


def test_idle_first_records_show_generation_c(opened):
    episode = [record([vector([x])], old_action(x), done=x == 2) for x in range(3)]
    assert opened(demo(old_brain(1, continuous=True), episode * 5)).lengths.tolist() == [2] * 5


def hybrid_demo():
    def sights(x):
        return [picture((3, 4, 5), PIXELS[x % 2]), vector([x, -x])]

    return demo(
        new_brain(2, [2, 3]),
        [
            record(sights(0), mask=[1, 0, 0, 0, 1]),
            record(sights(1), new_action([0.5, -1], [1, 0]), 1, mask=[1]),
            record(sights(2), new_action([0, 1], [0, 2]), 2, True, True, mask=[1] * 5),
            record(sights(3)),
        ],
    )


def test_hybrid_actions_and_masks_in_our_polarity(opened):
    dataset = opened(hybrid_demo())
    batch = jax.device_get(dataset.transitions([0, 1]))
    assert (dataset.spec.action, dataset.num_transitions) == (specs.hybrid(2, [2, 3]), 2)
    expected = {
        "continuous": np.float32([[0.5, -1], [0, 1]]),
        "discrete": np.int32([[1, 0], [0, 2]]),
    }
    assert_same(batch.actions, expected)
    allowed = np.bool_([[0, 1], [1, 1]]), np.bool_([[1, 1, 0], [1, 1, 1]])
    assert_same(batch.action_masks, {"continuous": None, "discrete": allowed})
    assert all(mask.all() for mask in batch.next_action_masks["discrete"])
    assert (batch.terminals.any(), batch.next_observations[1][1].tolist()) == (False, [2, -2])


def showing(observation, **options):
    return demo(old_brain(2), [record([observation], old_action(1), **options)] * 2)


SQUARE = PIXELS[0, :3, :3]


@pytest.mark.parametrize(
    ("observation", "options", "expected"),
    [
        (picture((4, 5, 3), PIXELS[0]), {}, PIXELS[0]),
        (picture((3, 4, 5), PIXELS[0]), {}, PLANES[:3]),
        (picture((4, 4, 5), *PIXELS), {}, PLANES[:4]),
        (picture((4, 4, 5), *PIXELS, mapping=[3, 1, 2, -1, 0, -1]), {}, PLANES[[4, 1, 2, 0]]),
        (picture((4, 5, 1), *PIXELS), {}, PIXELS[0].mean(-1, keepdims=True) / 255),
        (picture((2, 4, 5), *PIXELS, mapping=[0, 0, 0, 1, 1, 1]), {}, PIXELS.mean(-1) / 255),
        (picture((3, 3, 3), SQUARE, properties=[1, 2, 2]), {}, PLANES[:3, :3, :3]),
        (picture((3, 3, 3), SQUARE, properties=[2, 2, 1]), {}, SQUARE),
        (picture((3, 3, 3), SQUARE), {"channels": "last"}, SQUARE),
        (
            picture((3, 4, 5), PIXELS[0]),
            {"spec": jaxenv.EnvSpec((specs.Box(0, 1, (4, 5, 3)),), specs.Discrete(2))},
            PIXELS[0] / 255,
        ),
    ],
    ids=range(10),
)
def test_pictures(opened, observation, options, expected):
    (found,) = to_episodes(opened(showing(observation), **options)).rows.views.observation
    assert found.dtype == (np.uint8 if expected.dtype == np.uint8 else np.float32)
    np.testing.assert_allclose(found[0], expected.astype(found.dtype), rtol=1e-6, strict=True)


@ignoring_first_rewards
def test_a_folder_joins_its_files_by_name_and_no_episode_spans_two(tmp_path):
    (tmp_path / "b.DEMO").write_bytes(recording("C", ids=(1, 2, 3)))
    (tmp_path / "a.demo").write_bytes(recording("A"))
    for clutter in "._a.demo", "a.demo.meta":
        (tmp_path / clutter).write_text("not a recording")
    assert steps_of(load(tmp_path)) == WITHOUT_FINAL_OBSERVATIONS + WITH_FINAL_OBSERVATIONS
    (tmp_path / "c.demo").write_bytes(showing(vector([1, 2])))
    with pytest.raises(ValueError, match=r"c.demo: .* a.demo: observation\[0\] .*; action\['disc"):
        load(tmp_path)


def test_a_folder_names_its_empty_recordings_and_loads_the_rest(tmp_path):
    empties = [b"", demo(old_brain(2), []), demo(old_brain(2), [record([vector([1, 2])])])]
    for name, content in zip("abd", empties, strict=True):
        (tmp_path / f"{name}.demo").write_bytes(content)
    with pytest.raises(ValueError, match=r"none of its \.demo files holds a step"):
        load(tmp_path)
    (tmp_path / "c.demo").write_bytes(recording("A"))
    with pytest.warns(UserWarning, match="is left out") as caught:
        assert steps_of(load(tmp_path)) == WITHOUT_FINAL_OBSERVATIONS
    assert [re.search(r"(\w)\.demo", str(each.message))[1] for each in caught] == list("abd")
    assert {each.filename for each in caught} == {__file__}


@pytest.mark.parametrize(
    ("generation", "returns", "lost"), [("C", [2, 24], 37), ("B", [2, 28], 33)]
)
def test_every_reward_is_in_a_return_or_in_a_warning(opened, generation, returns, lost):
    # Each reward is another power of two. The last episode has no transition.
    flags = [(0, 0), (1, 0), (0, 0), (0, 0), (1, 0), (1, 1)]
    records = [record([vector([i])], old_action(0), 2**i, *flag) for i, flag in enumerate(flags)]
    with pytest.warns(UserWarning, match=f"rewards of {lost} in all are left out.*record 0"):
        dataset = opened(demo(old_brain(2), records), generation=generation)
    assert dataset.returns.tolist() == returns


def test_group_rewards_are_not_left_out_silently(opened):
    with pytest.warns(UserWarning, match="group rewards of 3 in all"):
        assert opened(showing(vector([0]), group_reward=1.5)).returns.tolist() == [0]


def test_only_a_choice_that_was_taken_must_be_in_range(opened):
    def choosing(*choices):
        records = [record([vector([0])], new_action([9], each)) for each in choices]
        return demo(new_brain(1, [2, 3]), records)

    assert opened(choosing([7, 7], [1, 2])).num_transitions == 1
    for wrong in 3, -1:
        with pytest.raises(ValueError, match=f"record 2: expected 0 to 2 .* branch 1, got {wrong}"):
            opened(choosing([0, 0], [1, 2], [1, wrong]))


def one_then(second):
    return demo(old_brain(2), [record([vector([0])], old_action(0)), second])


BAD_FILES = {
    "the header of a Unity": b"PK" + bytes(99),
    "api_version 2": demo(old_brain(2), [], version=2),
    "counts no records": demo(old_brain(2), []),
    "claims 2,147,483,647 records": demo(old_brain(2), [], count=2**31 - 1),
    "not the copy of the header": demo(old_brain(2), [record([vector([0])])] * 2, count=1),
    "declares no actions": demo(b"", [record([vector([0])])]),
    "before November 2019": demo(old_brain(2), [record([])]),
    "old format": demo(old_brain(2), [floats(1, [0.3, 1]) + floats(4, [1]) + whole(10, 5)] * 2),
    "it is in the old format": demo(old_brain(2), [whole(10, 5)] * 2 + [bytes(9)]),
    r"branches of \(2, 0\)": demo(old_brain(2, 0), [record([vector([0])])]),
    "only one record": demo(old_brain(2), [record([vector([0])])]),
    "observations would bring .* over the limit": showing(vector([0], shape=(2**20, 2**20))),
    "actions would bring": demo(new_brain(2**31 - 1, []), [record([vector([0])])]),
    "1 numbers for the shape": showing(vector([0], shape=(2,))),
    "NaN": showing(vector([np.nan])),
    "reward is inf": showing(vector([0]), reward=np.inf),
    "reads both ways": showing(picture((3, 3, 3), SQUARE)),
    "does not fit the shape": showing(picture((9, 9, 3), PIXELS[0])),
    "fewer than 4 channels": showing(picture((4, 4, 5), PIXELS[0])),
    "more than the 3 channels": showing(picture((3, 4, 5), *PIXELS, mapping=[0, 1, 2])),
    "does not fill exactly": showing(picture((2, 4, 5), PIXELS[0], mapping=[0, 2, -1])),
    "damaged PNG": showing(picture((4, 5, 3), PIXELS[0]).replace(b"IDAT", b"IDAt")),
    "record 1: observation 0: its shape": one_then(record([vector([0, 0])], old_action(0))),
    "record 1: expected 1 observations": one_then(record([], old_action(0))),
    "record 1 has no action": one_then(record([vector([0])])),
    "continuous and discrete actions": one_then(record([vector([0])], old_action(0, 0))),
    "action is not valid": one_then(record([vector([0])], old_action(0.5))),
    "expected 0 to 1": one_then(record([vector([0])], old_action(2))),
}


@pytest.mark.parametrize("complaint", BAD_FILES)
def test_a_bad_file_is_refused(opened, complaint):
    with pytest.raises(ValueError, match=f"toy.demo: .*{complaint}"):
        opened(BAD_FILES[complaint])


def test_a_file_cut_anywhere_is_refused(opened):
    for content in recording("A"), recording("C", ids=(1, 2, 3)):
        for length in range(len(content)):
            with pytest.raises(ValueError, match=r"toy\.demo: "):
                opened(content[:length])


@pytest.mark.slow
@pytest.mark.parametrize("content", [hybrid_demo(), recording("A")], ids=["new", "old"])
@ignoring_first_rewards
def test_mutations_give_a_whole_dataset_or_a_named_cause(opened, content):
    rng, complaints = np.random.default_rng(0), []
    for _ in range(600):
        mutant, at = bytearray(content), rng.integers(len(content))
        noise = [rng.bytes(rng.integers(4)), b"\xff" * 5, content[rng.integers(len(content)) :][:9]]
        patch = noise[rng.integers(3)]
        mutant[at : at + (len(patch) if rng.random() < 0.8 else rng.integers(4))] = patch
        try:
            episodes = to_episodes(opened(mutant, max_bytes=10**6))
        except ValueError as error:
            complaints.append(str(error))
            continue
        assert all(np.isfinite(table).all() for table in jax.tree.leaves(episodes.rows))
    assert 300 < len(complaints) < 600
    # No exception of another kind was merely passed on, as "damaged (IndexError: ...)".
    assert [text for text in complaints if "toy.demo: " not in text or "Error" in text] == []


def expected_of(name):
    return json.loads((DEMOS / "expected.json").read_text())["files"][f"{name}.demo"]


def close(number):
    return pytest.approx(number, rel=1e-5, abs=1e-5)


@needs_samples
@pytest.mark.parametrize("name", SAMPLES)
def test_the_records_of_real_files_equal_unitys(name):
    expected, records = (
        expected_of(name),
        demo_file.read(DEMOS / f"{name}.demo", Budget(10**9), None, None),
    )
    assert records.spec.action == specs.hybrid(*expected["action_spec"].values())
    assert (len(records.done), records.has_trailer) == (
        expected["steps"],
        expected["trailing_bytes"] > 0,
    )
    assert np.flatnonzero(records.done).tolist() == expected["done_indices"]
    assert np.flatnonzero(~records.has_action).tolist() == expected["records_without_action"]
    assert records.interrupted.sum() == expected["interrupted_count"]
    assert records.agent_ids[0] == expected["first_agent_id"]
    assert records.rewards.sum(dtype=float) == close(expected["reward_sum"])
    sums = expected["continuous_action_sums"] + expected["discrete_action_sums"]
    assert records.actions.sum(0).tolist() == close(sums)
    forbidden = [] if records.forbidden is None else records.forbidden.sum(0).tolist()
    assert forbidden == expected["mask_true_counts"]
    for table, sensor in zip(records.observations, expected["observations"], strict=True):
        assert list(table.shape[1:]) == sensor["shape"]
        assert table.dtype == (np.uint8 if sensor["compression"] == "png" else np.float32)
        flat = table.reshape(len(table), -1) / (255.0 if table.dtype == np.uint8 else np.float64(1))
        assert flat.sum() == close(sensor["sum"])
        assert flat.sum(0) @ np.arange(1, flat.shape[1] + 1) == close(
            sensor["position_weighted_sum"]
        )
        assert flat.sum(1) @ np.arange(1, len(flat) + 1) == close(sensor["record_weighted_sum"])
        assert flat[0, :8].tolist() == close(sensor["first_record_head"])


@needs_samples
@pytest.mark.parametrize("name", SAMPLES)
def test_real_files_give_their_true_transitions(name, recwarn):
    expected, dataset = expected_of(name), load(DEMOS / f"{name}.demo")
    lost = re.findall(r"rewards of (\S+) in all", " ".join(str(each.message) for each in recwarn))
    assert sum(dataset.returns.tolist()) + sum(map(float, lost)) == close(expected["reward_sum"])
    bridges = expected["done_count"] if expected["generation"] == "C" else 0
    assert dataset.num_transitions == expected["steps"] - 1 - bridges
    assert dataset.num_episodes == expected["episodes"]
    assert np.sum(dataset.truncated.tolist()) == expected["interrupted_count"]
    assert (
        np.sum(dataset.terminated.tolist())
        == expected["done_count"] - expected["interrupted_count"]
    )
    if not bridges:
        assert np.sum(dataset.returns.tolist()) == close(expected["upstream_buffer"]["reward_sum"])


@needs_samples
@ignoring_first_rewards
def test_real_actions_cause_what_follows_them_and_obey_their_masks():
    ball = load(DEMOS / "test3DBall.demo")
    batch = jax.device_get(ball.transitions(np.arange(ball.num_transitions)))
    tilt = (batch.next_observations[0] - batch.observations[0])[:, 0]
    assert np.corrcoef(tilt, batch.actions["continuous"][:, 0])[0, 1] > 0.99

    rows = to_episodes(load(DEMOS / "ExpertGrid2019.demo")).rows
    (allowed,) = rows.views.action_mask["discrete"]
    assert np.take_along_axis(allowed, rows.actions["discrete"], axis=1).all()
    assert not allowed.all()
