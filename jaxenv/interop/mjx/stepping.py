"""Calling MJX with the little that persists between steps, and reading its results."""

import dataclasses
import functools
import os
import warnings
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from mujoco import mjx

from jaxenv.core.arrays import varying_like
from jaxenv.core.names import unknown
from jaxenv.interop.mjx.models import Source, load, mjx_settings

PERSISTING = "qpos", "qvel", "act", "time", "qacc_warmstart", "mocap_pos", "mocap_quat"
# MuJoCo fills these only on request, as Gymnasium makes after each step but not at a reset.
_AFTER_CONSTRAINTS = {"cacc", "cfrc_ext", "cfrc_int"}
_FEWEST_THREADS = 4

Fields = dict[str, jax.Array]


def read(data: mjx.Data, names: tuple[str, ...]) -> Fields:
    """Return fields by their names in MuJoCo, some of which MJX files under its back end."""
    fields = {
        field.name: getattr(holder, field.name)
        for holder in (data, data._impl)
        for field in dataclasses.fields(holder)
    }
    for name in set(names) - set(fields):
        raise ValueError(unknown("field of MJX's data", name, fields))
    return {name: fields[name] for name in names}


@functools.partial(jax.jit, static_argnums=(0, 1))
def settle(source: Source, names: tuple[str, ...], model: mjx.Model, given: Fields) -> Fields:
    """Return the named fields at a start. The compiler drops the work that they do not need."""
    with mjx_settings():
        return read(mjx.forward(model, _data(source, given)), names)


@functools.partial(jax.jit, static_argnums=(0, 1, 2))
def advance(
    source: Source, names: tuple[str, ...], timesteps: int, model: mjx.Model, given: Fields
) -> Fields:
    """Return the named fields, which include those that persist, after some timesteps."""

    def timestep(_: Any, fields: Fields) -> Fields:
        data = mjx.step(model, _data(source, given | {name: fields[name] for name in PERSISTING}))
        if _AFTER_CONSTRAINTS & set(names):
            data = mjx.rne_postconstraint(model, data)
        return jax.tree.map(lambda new, old: new.astype(old.dtype), read(data, names), fields)

    _warn_of_too_few_threads()
    with mjx_settings():
        start = varying_like(read(_data(source, given), names), given)
        return lax.fori_loop(0, timesteps, timestep, start)


def _data(source: Source, given: Fields) -> mjx.Data:
    return jax.tree.map(jnp.asarray, load(source).blank).replace(**given)


def _warn_of_too_few_threads() -> None:
    """A batched factorisation waits on JAX's pool of threads from within it. MJX has several."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    threads = max(int(os.environ.get("PJRT_NPROC") or cores or 1), jax.local_device_count())
    if jax.default_backend() == "cpu" and threads < _FEWEST_THREADS:
        warnings.warn(
            f"with {threads} CPU threads, JAX may hang on hundreds of lanes of MJX; start Python "
            f"with PJRT_NPROC={_FEWEST_THREADS} in its environment",
            stacklevel=1,
        )
