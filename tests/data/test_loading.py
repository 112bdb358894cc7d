import pytest

from jaxenv.data import Dataset, load
from tests.data import recorder

FORMATS = "minari", "d3rlpy"


def one_step():
    return Dataset.from_arrays([0.0], [0], [3.0], [True])


def test_no_character_of_a_path_is_special(tmp_path):
    folder = tmp_path / "lr=[0.1] *? {a,b} %d 12:30"
    for format in FORMATS:
        path = one_step().save(folder / f"[{format}]", format)
        assert load(str(one_step().save(path, format, overwrite=True))).returns.tolist() == [3]
    step = recorder.record([recorder.vector([1])], recorder.old_action(1))
    (folder / "[1].demo").write_bytes(recorder.demo(recorder.old_brain(2), [step] * 3))
    assert load(folder).num_transitions == 2


@pytest.mark.parametrize("url", ["gs://bucket/data-v0", "https://example.invalid/data.h5"])
def test_a_url_never_becomes_a_folder(tmp_path, monkeypatch, url):
    monkeypatch.chdir(tmp_path)
    for format in FORMATS:
        with pytest.raises(ValueError, match="is a URL"):
            one_step().save(url, format)
    with pytest.raises(ValueError, match="is a URL"):
        load(url)
    assert not list(tmp_path.iterdir())


def test_no_format_takes_a_tree_of_rewards(tmp_path):
    dataset = Dataset.from_arrays([0.0], [0], {"gain": [1], "cost": [[-2]]}, [True])
    assert {name: part.tolist() for name, part in dataset.returns.items()} == {
        "gain": [1],
        "cost": [-2],
    }
    for format in FORMATS:
        with pytest.raises(ValueError, match="holds one array of rewards"):
            dataset.save(tmp_path / "data", format)
    assert not list(tmp_path.iterdir())
