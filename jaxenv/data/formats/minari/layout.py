"""Where Minari keeps an episode's arrays in its HDF5 file, and what our checksums there cover."""

from collections.abc import Iterator
from typing import Any

from jaxenv.data.formats import checksums, minari

SPACES = "observation_space", "action_space"


def children(tree: Any) -> dict[str, Any]:
    """Return the items of a dict or a tuple, by the names of their HDF5 members."""
    return {f"_index_{i}": each for i, each in enumerate(tree)} if type(tree) is tuple else tree


def members(tree: Any, path: str) -> Iterator[tuple[str, Any]]:
    """Yield the path of each array with the array, and of each empty group with `None`."""
    if not isinstance(tree, dict | tuple):
        yield path, tree
    elif not tree:
        yield path, None
    else:
        for name, child in children(tree).items():
            yield from members(child, f"{path}/{name}")


def episode_checksum(episode: dict[str, Any], number: int) -> int:
    """Each has its own, so that Minari may add episodes to a dataset of ours."""
    arrays = members(episode, f"episode_{number}")
    return checksums.of_arrays({path: array for path, array in arrays if array is not None})


def metadata_checksum(metadata: dict[str, Any]) -> int:
    """Cover what decides how the arrays are read, and nothing that Minari lets a user update."""
    return checksums.of_json([metadata.get(name) for name in (*SPACES, minari.NOTES_KEY)])
