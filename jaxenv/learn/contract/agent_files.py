"""The file of one agent: a NumPy archive of its arrays, with a note of what they are for."""

import io
import json
import zipfile
import zlib
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxenv import specs
from jaxenv.data.formats.guards import Budget, blamed_on
from jaxenv.data.formats.npz import read_array
from jaxenv.learn.contract.arrays import Arrays, filled, named
from jaxenv.learn.contract.recipes import Recipe

VERSION = 1
NOTE = "agent.json"
_MOST_NOTE_BYTES = 2**26
# Weights barely compress, so an archive that swells more than this is not an agent's.
_MOST_SWELLING = 100


def encoded(agent: Any) -> bytes:
    arrays, recipe = named(agent), Recipe.of(agent.algorithm)
    algorithm = jax.tree.map(np.asarray, agent.algorithm)
    try:
        filled(shapes(algorithm, agent.spec), arrays)
    except ValueError as error:
        raise ValueError(
            f"this is not one agent ({error}); out of a vmap, pick one with "
            "jax.tree.map(lambda x: x[i], agent)"
        ) from None
    note = {"version": VERSION, "algorithm": recipe.source, "settings": recipe.settings}
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr(NOTE, json.dumps(note | {"spec": json.loads(specs.to_json(agent.spec))}))
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)
    return content.getvalue()


def read(path: Path) -> tuple[Recipe, specs.EnvSpec, Arrays]:
    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
            if size > _MOST_SWELLING * path.stat().st_size:
                raise ValueError(f"it unpacks to over {_MOST_SWELLING} times its size")
            if archive.getinfo(NOTE).file_size > _MOST_NOTE_BYTES:
                raise ValueError(f"its {NOTE} is over the limit of {_MOST_NOTE_BYTES} bytes")
            note = json.loads(archive.read(NOTE))
            if (version := note["version"]) != VERSION:
                raise ValueError(f"its version is {version}; upgrade jaxenv")
            arrays, budget = {}, Budget(size)
            for member in archive.infolist():
                if (name := member.filename) != NOTE:
                    with blamed_on(name):
                        arrays[name.removesuffix(".npy")] = read_array(archive, member, budget)
        spec = specs.from_json(json.dumps(note["spec"]))
        if not isinstance(spec, specs.EnvSpec):
            raise ValueError("it holds no EnvSpec")
        return Recipe(str(note["algorithm"]), dict(note["settings"])), spec, arrays
    except (
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        KeyError,
        RuntimeError,
        TypeError,
        ValueError,
    ) as error:
        raise ValueError(f"{path} is not a sound file from agent.save: {error}") from None


def shapes(algorithm: Any, spec: specs.EnvSpec) -> Any:
    """Return an agent whose arrays are shapes."""
    return jax.eval_shape(
        lambda own: own.policy(own.init(jax.random.key(0), spec), spec), algorithm
    )
