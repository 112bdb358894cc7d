import shutil
from pathlib import Path

FIXTURES = Path(__file__).parents[2] / "fixtures"


def copied(fixture, to):
    """Both fixtures hold two of a Pendulum run's three updates, with memory."""
    return shutil.copytree(FIXTURES / fixture, to)


def flip(path, place):
    content = bytearray(path.read_bytes())
    content[place] ^= 1
    path.write_bytes(content)
