"""Networks whose every shape comes from a spec.

Flax names the stored weights after their modules, and draws them from those names. So "senses",
"core" and `_Convolution` keep the names that they have here.
"""

import dataclasses
import math
from typing import Any, Self

import flax.linen as nn
import jax
import jax.numpy as jnp

from jaxenv import specs
from jaxenv.core import keys
from jaxenv.core.params import freeze_static, unfreeze_static
from jaxenv.core.struct import Record
from jaxenv.core.types import Key, Observation, PyTree
from jaxenv.learn.distributions import ActionDistribution, continuous_size
from jaxenv.learn.embedding import Input, as_input
from jaxenv.learn.flax_modules import (
    Linen,
    LinenModule,
    UserModule,
    Weights,
    as_user_module,
    call_user_module,
)
from jaxenv.learn.layers import MLP, dense, layer
from jaxenv.learn.memory import Recurrent, make_cell
from jaxenv.specs import Box, EnvSpec
from jaxenv.specs.leaves import Leaf, Spec
from jaxenv.specs.trees import filled, paired


class StaticSpec:
    """A spec that hashes, and that Flax does not look into: it would freeze the dicts."""

    def __init__(self, spec: Spec) -> None:
        self._frozen = freeze_static(spec)

    @property
    def spec(self) -> Spec:
        return unfreeze_static(self._frozen)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, StaticSpec) and self._frozen == other._frozen

    def __hash__(self) -> int:
        return hash(self._frozen)


class Network(Record):
    """Weights that can be called. Make one with `Network.init` or `Network.of`.

    Its leaves are its weights, so `jax.grad` and Optax take it as it is. Within the loss of
    `gradient_step` it is in training mode: dropout is on, and batch statistics move.
    """

    params: Weights
    _module: LinenModule = dataclasses.field(metadata={"static": True}, repr=False)
    _inputs: StaticSpec = dataclasses.field(metadata={"static": True}, repr=False)
    _dropout_key: Key | None = dataclasses.field(default=None, repr=False)

    @classmethod
    def init(
        cls,
        key: Key,
        inputs: Spec,
        outputs: int,
        hidden: tuple[int, ...] = (64, 64),
        *,
        network: Any = None,
        convolution: bool = True,
        layer_norm: bool = False,
        joined: int = 0,
    ) -> Self:
        """Return a network with random weights.

        Args:
            key: The source of the weights.
            inputs: The spec of what it is called on, which may have any leading axes. Images go
                through a small convolution, choices become one-hot, and all are joined.
            outputs: The length of its output.
            hidden: The widths of the ReLU layers that come next.
            network: A Flax module of your own, in place of the convolution and the one-hots.
            convolution: Whether to convolve images; otherwise they are flattened.
            layer_norm: Whether to normalise each layer before its ReLU.
            joined: The length of a second argument, such as an action, for `hidden` to see too.
        """
        own, second = as_user_module(network), [Box(-1, 1, (joined,))] if joined else []
        module = _FeedForward(StaticSpec(inputs), outputs, (*hidden,), own, convolution, layer_norm)
        return cls.of(keys.to_additive(key), module, inputs, *second)

    @classmethod
    def of(cls, key: Key, module: nn.Module, inputs: Spec, *more_inputs: Spec) -> Self:
        """Return any Linen module, such as an `ActorCritic`, with weights for inputs of a spec."""
        held, arguments = LinenModule(Linen(module)), (inputs, *more_inputs)
        return cls(held.init(key, *map(specs.zeros, arguments)), held, StaticSpec(arguments))

    @property
    def module(self) -> Any:
        """The Linen module."""
        return self._module.held.module

    @property
    def input_specs(self) -> tuple[Spec, ...]:
        return self._inputs.spec

    def __call__(self, *inputs: Any, method: str | None = None) -> Any:
        return self._module.apply(self.params, self._dropout_key, *inputs, method=method)


def is_network(node: Any) -> bool:
    return isinstance(node, Network)


def in_training_mode(key: Key, tree: PyTree) -> PyTree:
    """Return `tree` with a key for the dropout of each `Network` in it."""
    nodes, structure = jax.tree.flatten(tree, is_leaf=is_network)
    return jax.tree.unflatten(
        structure,
        (
            node.replace(_dropout_key=jax.random.fold_in(key, index)) if is_network(node) else node
            for index, node in enumerate(nodes)
        ),
    )


class ActorCritic(Recurrent):
    """A Flax module from one agent's observations, with any leading axes, to actions and values.

    Images go through a small convolution, choices become one-hot, and all are joined. The `shared`
    layers and the recurrent core come next, and then the actor's and the critic's own layers.

    Attributes:
        spec: The spec of one agent in one lane.
        hidden: The widths of the layers that the actor and the critic each have.
        shared: The widths of the layers that they share.
        memory_size: The width of the core, or 0 for none. With one, call the stages yourself.
        activation: "tanh" or "relu".
        convolution: Whether to convolve images; otherwise they are flattened.
        network: A Flax module of your own, to take the place of the convolution and the one-hots.
        players: If set, the value has a last axis: the current player's, and then each later one's.
        core: "gru", which is the default, "mingru", or a Flax recurrent cell of your own.
    """

    spec: EnvSpec
    hidden: tuple[int, ...] = (64, 64)
    shared: tuple[int, ...] = ()
    memory_size: int = 0
    activation: str = "tanh"
    convolution: bool = True
    network: Any = None
    players: int | None = None
    core: Any = None

    def setup(self) -> None:
        inputs, own = StaticSpec(self.spec.observation), as_user_module(self.network)
        self.encoder = Encoder(inputs, self.convolution, own, name="senses")
        self.trunk = MLP(self.shared, self.activation)
        self.cell = make_cell(self.memory_size, self.core)
        self.actor = MLP(self.hidden, self.activation)
        self.critic = MLP(self.hidden, self.activation)
        # Small first outputs make the first policy nearly uniform.
        self.outputs = dense(specs.encoded_size(self.spec.action), 1e-4)
        self.value = dense(self.players or 1, 1)
        size = continuous_size(self.spec.action)
        self.log_std = (
            self.param("log_std", nn.initializers.zeros, size, jnp.float32) if size else 0
        )

    def __call__(
        self, observation: Observation, mask: PyTree = None
    ) -> tuple[ActionDistribution, jax.Array]:
        """Return the distribution over actions and the value, as at an episode's start."""
        return self.decide(self._at_first_step(self.perceive(observation)), mask)

    def perceive(self, observation: Observation) -> jax.Array:
        """Return the features of an observation."""
        return self.trunk(*self.encoder(observation))

    def decide(
        self, features: jax.Array, mask: PyTree = None
    ) -> tuple[ActionDistribution, jax.Array]:
        """Return, for `features`, the distribution over what `mask` allows, and the value."""
        outputs, value = self.outputs(self.actor(features)), self.value(self.critic(features))
        distribution = ActionDistribution(self.spec.action, outputs, self.log_std, mask)
        return distribution, value if self.players else value[..., 0]


class Encoder(nn.Module):
    """From values of a spec to the inputs of a layer, by the user's own module if there is one."""

    inputs: StaticSpec
    convolution: bool
    own: UserModule | None = None
    layer_norm: bool = False

    @nn.compact
    def __call__(self, observation: Observation) -> list[Input]:
        spec = self.inputs.spec
        parts = [(leaf, jnp.asarray(x)) for _, leaf, x in paired(spec, observation, "observation")]
        if self.own is None:
            return [as_input(leaf, x, self._encode(leaf, x)) for leaf, x in parts]
        leaf, first = parts[0]
        leading = first.shape[: first.ndim - len(leaf.shape)]
        floats = (x.astype(jnp.float32) if isinstance(leaf, Box) else x for leaf, x in parts)
        output = call_user_module(self, self.own, leading, filled(spec, floats))
        if not isinstance(output, jax.Array):
            raise TypeError(f"network must return one array, not {jax.tree.map(jnp.shape, output)}")
        return [output.reshape(*leading, -1).astype(jnp.float32)]

    @nn.nowrap
    def _encode(self, leaf: Leaf, value: jax.Array) -> jax.Array:
        if self.convolution and is_image(leaf):
            return _Convolution(self.layer_norm)(value, len(leaf.shape))
        # A box of integers arrives as floats from a normaliser.
        is_box = isinstance(leaf, Box)
        return specs.encode(Box(-math.inf, math.inf, leaf.shape) if is_box else leaf, value)


def is_image(leaf: Leaf) -> bool:
    """Return whether a leaf is `(..., height, width, channels)` or a large `(height, width)`."""
    if not isinstance(leaf, Box) or len(leaf.shape) < 2:
        return False
    return min(leaf.shape) >= 16 if len(leaf.shape) == 2 else min(leaf.shape[-3:-1]) >= 5


def check_widths(name: str, value: Any) -> None:
    if not (isinstance(value, tuple) and all(type(width) is int and width > 0 for width in value)):
        raise ValueError(f"{name} must list positive widths, as in (64, 64), got {value}")


class _FeedForward(nn.Module):
    inputs: StaticSpec
    outputs: int
    hidden: tuple[int, ...]
    own: UserModule | None
    convolution: bool
    layer_norm: bool

    @nn.compact
    def __call__(self, value: PyTree, *joined: jax.Array) -> jax.Array:
        encoder = Encoder(self.inputs, self.convolution, self.own, self.layer_norm, name="senses")
        inputs = *encoder(value), *(each.astype(jnp.float32) for each in joined)
        x = MLP(self.hidden, "relu", self.layer_norm, name="hidden")(*inputs)
        return dense(self.outputs, 1e-2)(x)


class _Convolution(nn.Module):
    """Dense layers over patches, since XLA's own convolution has a very slow gradient on a CPU."""

    layer_norm: bool

    @nn.compact
    def __call__(self, image: jax.Array, rank: int) -> jax.Array:
        leading = image.shape[:-rank]
        image = image.astype(jnp.float32) if rank > 2 else image.astype(jnp.float32)[..., None]
        # A stack of frames becomes more channels.
        x = jnp.moveaxis(image.reshape(*leading, -1, *image.shape[-3:]), -4, -2)
        x = x.reshape(*x.shape[:-2], -1)
        while (side := min(x.shape[-3:-1])) > 12:
            x = layer(16, _tiles(x, 4 if side >= 20 else 2), "relu", self.layer_norm)
        x = layer(16, _windows(x, 3), "relu", self.layer_norm).reshape(*leading, -1)
        # The paper that brought layer normalisation to these tasks goes straight to its own layers.
        return x if self.layer_norm else layer(64, x, "relu", False)


def _tiles(images: jax.Array, side: int) -> jax.Array:
    """Return squares that do not overlap, each as one vector."""
    *leading, height, width, channels = images.shape
    padding = *[(0, 0)] * len(leading), (0, -height % side), (0, -width % side), (0, 0)
    images = jnp.pad(images, padding)
    rows, columns = images.shape[-3] // side, images.shape[-2] // side
    squares = images.reshape(*leading, rows, side, columns, side * channels).swapaxes(-3, -2)
    return squares.reshape(*leading, rows, columns, -1)


def _windows(images: jax.Array, side: int) -> jax.Array:
    """Return the square at every offset, each as one vector."""
    rows, columns = (size - side + 1 for size in images.shape[-3:-1])
    offsets = [(i, j) for i in range(side) for j in range(side)]
    return jnp.concatenate([images[..., i : i + rows, j : j + columns, :] for i, j in offsets], -1)
