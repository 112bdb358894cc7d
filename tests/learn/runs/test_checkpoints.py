import gc
import shutil
import time
from pathlib import Path

import jax.numpy as jnp
import numpy as np
import pytest

from jaxenv import SpecError
from jaxenv.learn import load_policy
from jaxenv.learn.contract.arrays import named
from jaxenv.learn.runs import checkpoints, storage
from tests.learn.runs.folders import copied, flip
from tests.toys import assert_trees_equal

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.fixture
def run(tmp_path):
    return copied("run-v2", tmp_path / "run")


@pytest.fixture
def old_run(tmp_path):
    return copied("run-v1", tmp_path / "old")


def test_a_flipped_bit_or_a_loss_of_any_file_is_noticed(run):
    shutil.rmtree(run / "checkpoints/1")
    files = storage.files_in(run / "checkpoints/2")
    assert len(files) > 6
    for name, content in files.items():
        path = run / "checkpoints/2" / name
        for damage in [lambda p: flip(p, len(p.read_bytes()) // 2)] * bool(content) + [Path.unlink]:
            damage(path)
            with pytest.raises(ValueError, match="checkpoints/2 is damaged"):
                load_policy(run)
            path.write_bytes(content)
    (run / "checkpoints/2/.DS_Store").write_text("clutter")
    assert load_policy(run).greedy


def test_a_damaged_checkpoint_gives_way_to_the_older_one_and_is_left_as_it_is(run):
    flip(run / "checkpoints/2/manifest.ocdbt", 0)
    before = storage.files_in(run)
    with pytest.warns(UserWarning, match="checkpoints/2 is damaged.*using .*checkpoints/1") as told:
        agent = load_policy(run)
    assert told[0].filename == __file__
    older = {name: each[0] for name, each in checkpoints.load(run, 1)["agent"].items()}
    assert_trees_equal(named(agent), older)
    assert storage.files_in(run) == before


def test_a_checkpoint_whose_agent_is_not_finite_gives_way_too(old_run):
    groups = storage.decoded(storage.files_in(old_run / "checkpoints/2"))
    groups["agent"]["statistics.all.variance"][0, 1] = np.nan
    checkpoints.save(old_run, 3, groups, {})
    with pytest.warns(UserWarning, match="variance is NaN"):
        assert np.isfinite(load_policy(old_run).statistics["all"].variance).all()


def test_damage_without_checksums_is_one_error_and_no_noise(old_run, capfd):
    for data in old_run.glob("checkpoints/2/**/d/*"):
        data.write_bytes(data.read_bytes()[:100])
    with pytest.raises(ValueError, match="damaged"):
        load_policy(old_run)
    time.sleep(0.05)
    gc.collect(0)
    assert capfd.readouterr() == ("", "")


def test_what_version_1_saved_under_brackets_opens(old_run):
    """Orbax found no index to merge there, and so wrote none at the top."""
    right = load_policy(old_run)
    (old_run / "checkpoints/2/manifest.ocdbt").unlink()
    shutil.rmtree(old_run / "checkpoints/2/d")
    assert_trees_equal(load_policy(old_run), right)


def test_any_name_serves_for_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    groups = {group: {"x": np.zeros((1, 2), np.float32)} for group in checkpoints.GROUPS}
    folder = Path("[1] *?{a,b}#%20|\\", "é中~.__lock")
    folder.mkdir(parents=True)
    checkpoints.save(folder, 7, groups, {"note": b"kept"})
    found = checkpoints.newest_sound(folder, needs_checksums=True)
    assert (found.updates, found.files["note"]) == (7, b"kept")
    assert_trees_equal(found.groups, groups)
    assert [path.name for path in tmp_path.iterdir()] == [folder.parts[0]]


def test_a_home_folder_is_expanded_and_a_url_is_refused(run, monkeypatch):
    monkeypatch.setenv("HOME", str(run.parent))
    assert load_policy("~/run").greedy
    with pytest.raises(ValueError, match="is a URL"):
        load_policy(run.as_uri())


def test_a_change_to_the_settings_is_told_and_one_to_the_spec_is_refused(run):
    def edit(name, old, new):
        (run / name).write_text((run / name).read_text().replace(old, new))

    edit("settings.json", '"gamma": 0.95', '"gamma": 0.94')
    edit("settings.json", '"g": 9.0', '"g": 8.0')
    with pytest.warns(UserWarning, match=r"gamma was 0.95, not 0.94.*env's g was 9.0, not 8.0"):
        load_policy(run)
    edit("spec.json", '"low": -2.0', '"low": -3.0')
    with pytest.raises(SpecError, match=r"has changed; copy .*checkpoints/2/spec.json"):
        load_policy(run)


def test_orbax_opens_what_we_write(tmp_path):
    import orbax.checkpoint as orbax

    arrays = {
        "a.b%2F": np.arange(6, dtype=np.int64).reshape(2, 3),
        "half": np.ones(2, jnp.bfloat16),
        "flags": np.zeros((1, 2000), bool),
        "large": np.random.default_rng(0).random((1, 2000), np.float32),
    }
    groups = dict.fromkeys(checkpoints.GROUPS, arrays)
    checkpoints.save(tmp_path, 1, groups, {})
    assert_trees_equal(orbax.PyTreeCheckpointer().restore(tmp_path / "checkpoints/1"), groups)
    assert_trees_equal(checkpoints.load(tmp_path, 1), groups)
