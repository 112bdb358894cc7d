"""`make bench` takes over an hour, so a suite that lacks a package should fail here instead."""

import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from benchmarks.__main__ import ALONE, SUITES, WITH_MJX


@pytest.mark.skipif(find_spec("xminigrid") is None, reason="needs the peers")
def test_the_peers_environment_can_import_every_suite():
    # In a process of its own, as some peers change JAX's settings when they are imported.
    imports = "\n".join(f"import benchmarks.{suite}" for suite in SUITES + WITH_MJX + ALONE)
    root = Path(__file__).parents[3]
    done = subprocess.run([sys.executable, "-c", imports], cwd=root, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
