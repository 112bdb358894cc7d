"""Epochs of minibatches over a rollout."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax.flatten_util import ravel_pytree

from jaxenv.core import transforms
from jaxenv.core.types import Key, PyTree

_SMALL = 4096


def scan_minibatches(
    key: Key,
    step: Callable[[PyTree, PyTree], tuple[PyTree, PyTree]],
    carry: PyTree,
    samples: PyTree,
    *,
    minibatches: int,
    epochs: int = 1,
    whole_lanes: bool = False,
) -> tuple[PyTree, PyTree]:
    """Run `step(carry, minibatch) -> (carry, metrics)`, and return the carry and mean metrics.

    Every array in `samples` has the leading axes `(steps, lanes)`, and each of the `epochs` uses
    every sample once. A minibatch has one leading axis or, with `whole_lanes`, an axis of time and
    one of lanes. `ValueError` is raised unless `minibatches` divides the samples.

    Each run of `minibatches` neighbouring lanes is dealt out from a random place. That needs no
    sort, and on a mesh no sample has to leave its device. A part of `samples` that `step` does not
    read is never gathered.
    """
    steps, lanes = jax.tree.leaves(samples)[0].shape[:2]
    check_minibatches(minibatches, lanes, None if whole_lanes else steps)
    if lanes % minibatches:
        steps, lanes = 1, steps * lanes
        samples = jax.tree.map(lambda x: x.reshape(1, lanes, *x.shape[2:]), samples)
    runs = lanes // minibatches
    draws = jax.random.uniform(key, (epochs, 1, 1 if whole_lanes else steps, runs))
    shifts = jnp.arange(minibatches, dtype=jnp.int32).reshape(1, -1, 1, 1)
    places = ((draws * minibatches).astype(jnp.int32) + shifts) % minibatches

    def take_minibatch(x: jax.Array, place: jax.Array) -> jax.Array:
        def pick(run: jax.Array, index: jax.Array) -> jax.Array:
            return jnp.take(run, index, axis=0, mode="clip")

        x = x.reshape(len(x), runs, minibatches, *x.shape[2:])
        if whole_lanes:
            return jax.vmap(jax.vmap(pick), (0, None))(x, place[0])
        # Lanes come first, as only then can two axes merge while devices share out one of them.
        return jax.vmap(jax.vmap(pick), 1)(x, place).reshape(runs * steps, *x.shape[3:])

    packed, unpack = _pack(carry)

    def scan_step(packed: PyTree, place: jax.Array) -> tuple[PyTree, PyTree]:
        minibatch = jax.tree.map(lambda x: take_minibatch(x, place), samples)
        carry, metrics = step(unpack(packed), minibatch)
        return _pack(carry)[0], metrics

    packed, metrics = transforms.scan(scan_step, packed, places.reshape(-1, *places.shape[2:]))
    return unpack(packed), jax.tree.map(lambda values: values.mean(axis=0), metrics)


def _pack(carry: PyTree) -> tuple[PyTree, Callable[[PyTree], PyTree]]:
    """Join the small arrays of floats, so that one kernel writes them all. Return the way back."""
    leaves, structure = jax.tree.flatten(carry)
    small = {
        index: leaf
        for index, leaf in enumerate(leaves)
        if jax.typeof(leaf).dtype == jnp.float32 and jnp.size(leaf) <= _SMALL
    }
    vector, unravel = ravel_pytree(small)

    def unpack(packed: PyTree) -> PyTree:
        parts = unravel(packed[0]) | packed[1]
        return jax.tree.unflatten(structure, [parts[index] for index in sorted(parts)])

    return (vector, {i: leaf for i, leaf in enumerate(leaves) if i not in small}), unpack


def check_minibatches(minibatches: int, lanes: int, steps: int | None) -> None:
    """Raise unless they divide the samples, which are whole lanes if `steps` is `None`."""
    if (units := lanes * (steps or 1)) % minibatches:
        what = "lanes * rollout_steps" if steps else "lanes"
        raise ValueError(f"minibatches ({minibatches}) must divide {what} ({units})")
