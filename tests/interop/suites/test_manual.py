"""The pages of the manual whose programs need the peers."""

import importlib.util
import re

import pytest

from tests.manual.pages import output_of, read_program

PEERS = "brax", "gymnasium", "gymnax", "jaxmarl", "jumanji", "pgx"
pytestmark = pytest.mark.skipif(not all(map(importlib.util.find_spec, PEERS)), reason="no peers")


def test_each_librarys_loop_prints_what_the_page_says(tmp_path):
    output = output_of("-c", read_program("docs/start/coming-from.md"), folder=tmp_path)
    totals = map(float, re.findall(r"^-?[\d.]+$", output, re.MULTILINE))
    ours, by_hand, gymnasium, gymnax, brax, pgx, jaxmarl = totals
    assert ours == by_hand == gymnax == brax == 6400
    assert 5900 < gymnasium < 6300
    assert 400 < pgx < 640  # A game takes some 21 moves, and rewards two players.
    assert -10_000 < jaxmarl < -4000  # A random agent loses about 1 a step.


@pytest.mark.exhaustive
def test_the_adapters_page_runs(tmp_path):
    output = output_of("-c", read_program("docs/interop/jax-libraries.md"), folder=tmp_path)
    assert float(re.search(r"^-[\d.]+$", output, re.MULTILINE)[0]) < -400
