import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

RECORDINGS = Path(__file__).parents[4] / "shared" / "formats" / "ns3gym" / "recordings"


@pytest.fixture
def recordings():
    """Each conversation with the real simulator, by name."""
    if not RECORDINGS.is_dir():
        pytest.skip("the recordings are not here")

    def with_infinities(node):
        return node | {name: float(node[name]) for name in ("low", "high") if name in node}

    return {
        path.stem: json.loads(path.read_text(), object_hook=with_infinities)["messages"]
        for path in RECORDINGS.glob("*.json")
    }


@pytest.fixture
def background():
    with ThreadPoolExecutor() as pool:
        yield pool.submit
