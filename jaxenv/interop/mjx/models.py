"""Compiling an MJCF model for MJX, once."""

import contextlib
import functools
import re
from collections.abc import Iterator
from importlib import resources
from pathlib import Path
from typing import NamedTuple

import jax
import mujoco
import numpy as np
from mujoco import mjx

from jaxenv.core.extras import require

GYMNASIUM = "gymnasium:"
SOLVERS = {"cg": mujoco.mjtSolver.mjSOL_CG, "newton": mujoco.mjtSolver.mjSOL_NEWTON}


class Source(NamedTuple):
    """What a model is made from. It hashes, so programs that it leads to are traced once."""

    xml_file: str | None
    xml: str | None
    solver: str | None


class Loaded(NamedTuple):
    """A model for MuJoCo and for MJX, and MJX's data before any step. All are NumPy arrays."""

    original: mujoco.MjModel
    model: mjx.Model
    blank: mjx.Data


@contextlib.contextmanager
def mjx_settings() -> Iterator[None]:
    """MJX promotes freely, and an accelerator would round its matrix products to three digits."""
    with (
        jax.numpy_dtype_promotion("standard"),
        jax.numpy_rank_promotion("allow"),
        jax.default_matmul_precision("highest"),
    ):
        yield


def load(source: Source) -> Loaded:
    return _load(source, jax.dtypes.canonicalize_dtype(float))


@functools.lru_cache(maxsize=32)
def _load(source: Source, precision: np.dtype) -> Loaded:
    name = source.xml_file or "the model"
    try:
        if source.xml_file is None:
            original = mujoco.MjModel.from_xml_string(source.xml)
        else:
            original = mujoco.MjModel.from_xml_path(str(_path(source.xml_file)))
    except ValueError as error:
        raise ValueError(f"MuJoCo cannot read {name}: {' '.join(str(error).split())}") from None
    if source.solver:
        original.opt.solver = SOLVERS[source.solver]
    try:
        with jax.ensure_compile_time_eval(), mjx_settings():
            parts = mjx.put_model(original, impl="jax"), mjx.make_data(original, impl="jax")
    except NotImplementedError as error:
        feature = re.sub(r"<?\w+\.(mj\w+)(: \d+>)?", r"\1", str(error)).rstrip(".")
        cure = '; pass solver="newton"' if "mjSOL" in feature else ""
        raise ValueError(f"MJX cannot run {name}, which needs: {feature}{cure}") from None
    return Loaded(original, *jax.tree.map(np.asarray, parts))


def _path(xml_file: str) -> Path:
    if xml_file.startswith(GYMNASIUM):
        package = resources.files(require("gymnasium", "mujoco"))
        path = Path(str(package), "envs", "mujoco", "assets", xml_file.removeprefix(GYMNASIUM))
    else:
        path = Path(xml_file).expanduser()
    if not path.is_file():
        raise FileNotFoundError(f"there is no model file at {path}")
    return path
