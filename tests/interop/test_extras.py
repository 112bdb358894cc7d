import importlib
import sys
import tomllib
from pathlib import Path

import pytest

import jaxenv

PROJECT = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]


@pytest.mark.parametrize(
    ("adapter", "library"),
    [
        (name, name)
        for name in [
            "brax",
            "dm_env",
            "gymnasium",
            "gymnax",
            "jaxmarl",
            "jumanji",
            "pettingzoo",
            "pgx",
        ]
    ]
    + [("craftax", "craftax.craftax_env"), ("mlagents", "mlagents_envs")]
    + [("mjx", "mujoco.mjx"), ("ns3gym", "zmq")],
)
def test_a_missing_library_gives_the_line_that_installs_it(monkeypatch, adapter, library):
    monkeypatch.delitem(sys.modules, f"jaxenv.interop.{adapter}", raising=False)
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(ImportError, match="pip install") as caught:
        importlib.import_module(f"jaxenv.interop.{adapter}")
    if adapter != "mlagents":
        assert str(caught.value).partition("[")[2][:-2] in PROJECT["optional-dependencies"]


def test_a_suite_prefix_wins_over_a_module_of_that_name(monkeypatch):
    monkeypatch.delitem(sys.modules, "jaxenv.interop.pgx", raising=False)
    monkeypatch.setitem(sys.modules, "pgx", None)
    with pytest.raises(ImportError, match=r"\[pgx\]"):
        jaxenv.make("pgx:2048")
    assert not hasattr(jaxenv.interop, "unknown")
