"""The command's own compilation cache. It is set once in a process, so these start their own."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="XDG folders")]

TRAIN = "train tests.learn.toys:Stairs --algorithm tests.learn.toys:QTable --steps 64"


def train(home, *flags, **variables):
    """Return whether the training program came from a cache."""
    inherited = {name: x for name, x in os.environ.items() if "_CACHE_" not in name}
    own = {"XDG_CACHE_HOME": str(home / "cache"), "JAX_LOG_COMPILES": "1"}
    done = subprocess.run(
        [sys.executable, "-m", "jaxenv", *TRAIN.split(), *flags],
        cwd=home,
        env=inherited | own | {"PYTHONPATH": str(Path(__file__).parents[2])} | variables,
        capture_output=True,
        text=True,
        check=True,
    )
    assert "jaxenv: warning" not in done.stderr
    return "cache hit for 'jit_advance'" in done.stderr


def test_a_second_command_compiles_nothing_and_no_save_writes_nothing(tmp_path):
    assert not train(tmp_path, "--no-save")
    assert list(tmp_path.iterdir()) == []
    assert not train(tmp_path)
    assert train(tmp_path, "--no-save", "--seed", "1", "--rate", "0.1")


@pytest.mark.exhaustive
def test_a_users_own_choice_stands_and_a_cache_that_cannot_be_made_is_done_without(tmp_path):
    train(tmp_path, JAX_ENABLE_COMPILATION_CACHE="false")
    assert not (tmp_path / "cache").exists()
    (tmp_path / "cache").touch()
    assert not train(tmp_path)
