"""The programs of docs/coming-from.md, which need the peers."""

import importlib.util
import re

import pytest

from tests.test_manual import ROOT, SNIPPET, output_of

PROGRAMS = SNIPPET.findall((ROOT / "docs" / "coming-from.md").read_text())
PEERS = "brax", "gymnasium", "gymnax", "pgx"


@pytest.mark.skipif(not all(map(importlib.util.find_spec, PEERS)), reason="it needs the peers")
def test_each_prints_what_the_page_says(tmp_path):
    output = output_of("-c", "".join(PROGRAMS), folder=tmp_path)
    *cartpoles, gymnasium, brax, pgx = map(float, re.findall(r"^[\d.]+$", output, re.MULTILINE))
    assert cartpoles == [6400] * 3
    assert 5900 < gymnasium < 6300
    assert brax == 6400
    assert 400 < pgx < 640  # A game takes some 21 moves, and pays two players.
