"""Distributions over actions: one for any spec, and a squashed Gaussian for bounded boxes."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import log_ndtr

from jaxenv import specs
from jaxenv.core.types import Action, Key, PyTree
from jaxenv.learn.fusable import argmax
from jaxenv.specs import Box, Discrete, MultiDiscrete
from jaxenv.specs.leaves import Spec, is_float
from jaxenv.specs.masks import leaf_masks
from jaxenv.specs.membership import bounds_in, ranked
from jaxenv.specs.trees import dtype_of, filled, leaves, structure

# Finite, so that a masked choice's probability of zero times its logarithm is zero and not NaN.
_MASKED_LOGIT = -1e30
_LOG_SQRT_2PI = 0.5 * math.log(2 * math.pi)
_LOG_STD_RANGE = -5, 2


class ActionDistribution:
    """Independent distributions over the elements of an action, with any leading axes.

    A `Box` element is a Gaussian, in units that put its bounds at -1 and 1, whose samples are
    clipped to the bounds and rounded if they are integers. `log_prob` is that of the action as
    clipped: a density inside the bounds, and the mass of the whole tail on one. `entropy` is the
    Gaussian's before clipping.

    Args:
        spec: The action spec.
        outputs: Logits and means, of shape `(*leading, specs.encoded_size(spec))`, laid out as
            `specs.encode` lays out an action.
        log_std: For each `Box` element in tree order, or one for all.
        mask: As in `TimeStep.action_mask`.
    """

    def __init__(
        self, spec: Spec, outputs: jax.Array, log_std: Any = 0.0, mask: PyTree = None
    ) -> None:
        if outputs.shape[-1:] != (specs.encoded_size(spec),):
            raise ValueError(f"expected {specs.encoded_size(spec)} outputs, got {outputs.shape}")
        self._spec, self._leading = spec, outputs.shape[:-1]
        self._parts: list[_Categorical | _Branches | _Gaussian] = []
        log_std = jnp.broadcast_to(log_std, (*self._leading, continuous_size(spec)))
        for leaf, leaf_mask in zip(leaves(spec), leaf_masks(spec, mask), strict=True):
            size, shape = specs.encoded_size(leaf), (*self._leading, *leaf.shape)
            own, outputs = outputs[..., :size], outputs[..., size:]
            if isinstance(leaf, Discrete):
                self._parts.append(_Categorical(own.reshape(*shape, leaf.n), leaf_mask))
            elif isinstance(leaf, MultiDiscrete):
                logits = own.reshape(*shape[:-1], sum(leaf.sizes))
                self._parts.append(_Branches(leaf, logits, leaf_mask))
            else:
                spread, log_std = log_std[..., :size], log_std[..., size:]
                self._parts.append(_Gaussian(leaf, own.reshape(shape), spread.reshape(shape)))

    def sample(self, key: Key) -> Action:
        """Return a member of the spec that the mask allows."""
        keys = [key] if len(self._parts) == 1 else jax.random.split(key, len(self._parts))
        return filled(self._spec, (p.sample(k) for p, k in zip(self._parts, keys, strict=True)))

    def mode(self) -> Action:
        """Return the likeliest choices and the clipped means."""
        return filled(self._spec, (part.mode() for part in self._parts))

    def log_prob(self, action: Action) -> jax.Array:
        """Return the log-probability of whole actions, with the leading axes."""
        pairs = zip(self._parts, structure(self._spec).flatten_up_to(action), strict=True)
        return self._total([part.log_prob(jnp.asarray(value)) for part, value in pairs])

    def entropy(self) -> jax.Array:
        """Return the entropy of whole actions, with the leading axes."""
        return self._total([part.entropy() for part in self._parts])

    def _total(self, terms: list[jax.Array]) -> jax.Array:
        first, *rest = (term.sum(tuple(range(len(self._leading), term.ndim))) for term in terms)
        return sum(rest, first)


def continuous_size(spec: Spec) -> int:
    return sum(math.prod(leaf.shape) for leaf in leaves(spec) if isinstance(leaf, Box))


class _Categorical:
    def __init__(self, logits: jax.Array, mask: jax.Array | None) -> None:
        self.logits = logits if mask is None else jnp.where(mask, logits, _MASKED_LOGIT)
        self.log_probs = jax.nn.log_softmax(self.logits)

    def sample(self, key: Key) -> jax.Array:
        return argmax(self.logits + jax.random.gumbel(key, self.logits.shape, self.logits.dtype))

    def mode(self) -> jax.Array:
        return argmax(self.logits)

    def log_prob(self, action: jax.Array) -> jax.Array:
        # A select, since the gradient of a gather is a slow scatter.
        chosen = jax.nn.one_hot(action, self.logits.shape[-1], dtype=bool)
        return jnp.where(chosen, self.log_probs, 0).sum(axis=-1)

    def entropy(self) -> jax.Array:
        return -(jnp.exp(self.log_probs) * self.log_probs).sum(axis=-1)


class _Branches:
    def __init__(self, leaf: MultiDiscrete, logits: jax.Array, mask: PyTree) -> None:
        each = jnp.split(logits, np.cumsum(leaf.sizes)[:-1], axis=-1)
        self.branches = list(map(_Categorical, each, mask or [None] * len(each)))

    def sample(self, key: Key) -> jax.Array:
        keys = jax.random.split(key, len(self.branches))
        return jnp.stack(list(map(_Categorical.sample, self.branches, keys)), axis=-1)

    def mode(self) -> jax.Array:
        return jnp.stack([branch.mode() for branch in self.branches], axis=-1)

    def log_prob(self, action: jax.Array) -> jax.Array:
        return jnp.stack([b.log_prob(action[..., i]) for i, b in enumerate(self.branches)], axis=-1)

    def entropy(self) -> jax.Array:
        return jnp.stack([branch.entropy() for branch in self.branches], axis=-1)


class _Gaussian:
    def __init__(self, leaf: Box, mean: jax.Array, log_std: jax.Array) -> None:
        self.dtype, self.log_std = dtype_of(leaf), log_std
        self.low, self.high = (ranked(bound, mean) for bound in bounds_in(leaf, self.dtype))
        centre, radius = (ranked(x.astype(mean.dtype), mean) for x in centre_and_radius(leaf))
        self.mean, self.std = centre + radius * mean, radius * jnp.exp(log_std)

    def sample(self, key: Key) -> jax.Array:
        noise = jax.random.normal(key, self.mean.shape, self.mean.dtype)
        return self._member(self.mean + self.std * noise)

    def mode(self) -> jax.Array:
        return self._member(self.mean)

    def log_prob(self, action: jax.Array) -> jax.Array:
        z = (action.astype(self.mean.dtype) - self.mean) / self.std
        if is_float(self.dtype):
            half, inside = jnp.zeros_like(z), -0.5 * z**2 - self.log_std - _LOG_SQRT_2PI
        else:
            half = 0.5 / self.std
            nearer, farther = log_ndtr(half - jnp.abs(z)), log_ndtr(-half - jnp.abs(z))
            inside = nearer + jnp.log(-jnp.expm1(jnp.minimum(farther - nearer, -1e-12)))
        at_low, at_high = action <= self.low, action >= self.high
        tail = log_ndtr(half + jnp.where(at_low, z, -z))
        return jnp.where(at_low & at_high, 0, jnp.where(at_low | at_high, tail, inside))

    def entropy(self) -> jax.Array:
        return jnp.where(self.low == self.high, 0, self.log_std + 0.5 + _LOG_SQRT_2PI)

    def _member(self, value: jax.Array) -> jax.Array:
        if not is_float(self.dtype):
            value = jnp.clip(
                jnp.round(value), *(x.astype(value.dtype) for x in (self.low, self.high))
            )
        return jnp.clip(value.astype(self.dtype), self.low, self.high)


def squashed_gaussian(key: Key, outputs: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Return a differentiable draw, and its log-density with a last axis of 1.

    The first half of `outputs` holds the means, and the second what becomes the deviations.
    """
    (mean, spread), (least, most) = jnp.split(outputs, 2, axis=-1), _LOG_STD_RANGE
    # A sigmoid, since past a clip there would be no gradient to come back by. Zero stays zero.
    log_std = least + (most - least) * jax.nn.sigmoid(spread + math.log(-least / most))
    noise = jax.random.normal(key, mean.shape, mean.dtype)
    raw = mean + jnp.exp(log_std) * noise
    log_slope = 2 * (math.log(2) - raw - jax.nn.softplus(-2 * raw))
    log_density = -0.5 * (noise**2 + math.log(2 * math.pi)) - log_std - log_slope
    return jnp.tanh(raw), log_density.sum(axis=-1, keepdims=True)


def has_range(box: Box) -> np.ndarray:
    """Return where a box's bounds differ, and are not so far apart as to stand for no bounds."""
    low, high = (bound.astype(float) for bound in box.bounds)
    return (high / 2 - low / 2 < 1e6) & (low < high)


def centre_and_radius(box: Box) -> tuple[np.ndarray, np.ndarray]:
    """Return the map from [-1, 1] to a box. One without a range keeps its own units."""
    (low, high), is_range = (bound.astype(float) for bound in box.bounds), has_range(box)
    start, end = np.where(is_range, low, 0), np.where(is_range, high, 2)
    centre = np.where(is_range, (start + end) / 2, np.clip(0, low, high))
    return centre, np.asarray((end - start) / 2)


def to_unit_box(spec: Spec, action: Action) -> jax.Array:
    """Return a tree of bounded boxes as one vector between -1 and 1."""
    flat = specs.flatten(spec, action).astype(jnp.float32)
    centre, radius = _flat_scale(spec, flat)
    return (flat - centre) / radius


def from_unit_box(spec: Spec, unit: jax.Array) -> Action:
    """Undo `to_unit_box`."""

    def clip(leaf: Box, part: jax.Array) -> jax.Array:  # Rounding may overstep a bound.
        return part.clip(*(ranked(bound, part) for bound in bounds_in(leaf, part.dtype)))

    centre, radius = _flat_scale(spec, unit)
    return jax.tree.map(clip, spec, specs.unflatten(spec, centre + radius * unit))


def _flat_scale(spec: Spec, like: jax.Array) -> list[np.ndarray]:
    each = [
        [np.broadcast_to(x, leaf.shape).ravel() for x in centre_and_radius(leaf)]
        for leaf in jax.tree.leaves(spec)
    ]
    return [ranked(np.concatenate(x).astype(like.dtype), like) for x in zip(*each, strict=True)]
