"""Ids from other packages, laid out on the path as pip installs them."""

import sys

import pytest

import jaxenv
from jaxenv.cli import main
from jaxenv.core import registry

SOUND = """
import jaxenv
from tests.toys import Drift

calm = Drift(pull=0)
jaxenv.register("Eager-v0", lambda: Drift(pull=7))
"""


@pytest.fixture(autouse=True)
def installed(tmp_path, monkeypatch):
    def install(name, entries, source=""):
        (info := tmp_path / f"{name}-1.0.dist-info").mkdir()
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
        (info / "entry_points.txt").write_text("\n".join(["[jaxenv.envs]", *entries]))
        (tmp_path / f"{name}.py").write_text(source)

    ours = "Their/Task-v0 = sound:Drift", "Calm-v0 = sound:calm", "Eager-v0 = sound"
    install("sound", [*ours, "Module-v0 = sound", "Twice-v0 = sound:Drift"], SOUND)
    install("broken", ["Broken-v0 = broken:Task", "CartPole-v1 = broken:Task"], "1 / 0")
    install("quitter", ["Quits-v0 = quitter:Task", "Twice-v0 = quitter:Task"], "raise SystemExit")
    install("garbled", ["no equals sign"])
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(registry, "_factories", dict(registry._factories))
    yield
    sys.modules.pop("sound", None)


def test_ids_are_listed_and_suggested_without_an_import():
    assert {"Their/Task-v0", "Broken-v0", "CartPole-v1"} <= set(jaxenv.registered())
    with pytest.raises(ValueError, match="did you mean 'Their/Task-v0'"):
        jaxenv.make("TheirTask")
    assert "sound" not in sys.modules


def test_an_entry_point_names_a_class_an_instance_or_a_module_that_registers():
    assert jaxenv.make("Eager-v0").pull == 7
    assert jaxenv.make("Their/Task-v0", pull=2).pull == 2
    assert jaxenv.make("Calm-v0", spread=3).pull == 0


@pytest.mark.parametrize(
    ("id", "message"),
    [
        ("Broken-v0", "broken:Task in the package broken: ZeroDivisionError"),
        ("Quits-v0", "SystemExit"),
        ("Twice-v0", "claimed by .* and by"),
        ("Module-v0", "not a module"),
    ],
)
def test_a_broken_package_spoils_only_its_own_ids(id, message):
    with pytest.raises((ImportError, ValueError, TypeError), match=message):
        jaxenv.make(id)
    assert isinstance(jaxenv.make("CartPole-v1"), jaxenv.envs.CartPole)
    assert jaxenv.make("Calm-v0").pull == 0


def test_the_command_line_knows_them(capsys):
    assert main(["spec", "Their/Task-v0"]) == 0
    assert "spread" in capsys.readouterr().out
    assert main(["spec", "Broken-v0"]) != 0
    (line,) = capsys.readouterr().err.splitlines()
    assert "broken.py, line 1" in line
