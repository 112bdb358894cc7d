"""SAC: an actor that seeks reward and entropy, and critics that learn from replay."""

import dataclasses
import functools
from typing import Any

import jax
import jax.numpy as jnp
import optax

from jaxenv import specs
from jaxenv.batch.rollout import Trajectory
from jaxenv.core.params import leaf, static
from jaxenv.core.struct import Record
from jaxenv.core.timestep import TimeStep
from jaxenv.core.types import Action, Key, PyTree
from jaxenv.data.batches import TransitionBatch
from jaxenv.data.replay import ReplayBuffer
from jaxenv.learn.algorithm import FEWEST_REPORTS, Algorithm
from jaxenv.learn.algorithms.multi_agent import check_one_reward_each
from jaxenv.learn.distributions import from_unit_box, has_range, squashed_gaussian, to_unit_box
from jaxenv.learn.flax_modules import as_user_module
from jaxenv.learn.networks import Network, StaticSpec, check_widths
from jaxenv.learn.normalisation import Normaliser
from jaxenv.learn.optimisers import (
    check_optimiser,
    gradient_step,
    linear_decay,
    optimiser_or_default,
)
from jaxenv.learn.policy import Policy
from jaxenv.specs import Box, EnvSpec, SpecError
from jaxenv.specs.leaves import is_float
from jaxenv.specs.trees import leaves

_METRICS = "critic_loss", "actor_loss", "entropy", "temperature"
_GRADIENT_STEPS_PER_REPORT = 512


class Weights(Record):
    actor: Network
    critics: tuple[Network, ...]
    log_temperature: jax.Array


class SACState(Record):
    normalise: Normaliser
    weights: Weights
    targets: tuple[Network, ...]
    optimiser: optax.OptState
    buffer: ReplayBuffer
    updates: jax.Array
    action_spec: StaticSpec = dataclasses.field(metadata={"static": True})
    global_normaliser: Normaliser | None = None


class SAC(Algorithm):
    """Soft actor-critic with a learnt temperature (Haarnoja et al., 2018), for bounded boxes.

    The trained agent takes its mean action.

    Attributes:
        gradient_steps: The gradient steps after each rollout.
        batch_size: The transitions in each.
        capacity: The transitions that the replay buffer holds.
        random_steps: The env steps of uniform actions before learning begins.
        n_steps: The most steps that a transition spans.
        actor_batch_size: The part of each batch that the actor learns from; 0 for all of it.
        learning_rate: Adam's first rate.
        learning_rate_decay: The share of that rate which is lost, linearly, by the end.
        gamma: The discount.
        target_rate: How far the target critics move towards the critics at each gradient step.
        target_entropy: The entropy that the temperature seeks, for each number in the action.
        first_temperature: The weight of the entropy at the start.
        reward_scale: What rewards are multiplied by.
        critics: The number of critics, whose lowest value counts.
        hidden: The widths of the layers that the actor and each critic have.
        layer_norm: Whether the critics normalise each layer, which lets them learn faster.
        convolution: Whether to convolve images and grids, or flatten them.
        normalise_observations: Whether to scale boxes by their running statistics.
        central_critic: Whether the critics see the spec's global state, and not the observation.
        network: Your own Flax module from observations to features, or its package.module:Name.
        critic_network: The same for central critics, from the global state to features.
        optimiser: One of Optax's, its name, or a function from the learning rate to one.
    """

    lanes: int = static(16)
    rollout_steps: int = static(1)
    gradient_steps: int = static(16, at_least=1)
    batch_size: int = static(256, at_least=1)
    capacity: int = static(1_000_000, at_least=1)
    random_steps: int = static(1_000, at_least=0)
    n_steps: int = static(1, at_least=1)
    actor_batch_size: int = static(0, at_least=0)
    learning_rate: float = leaf(3e-4, at_least=0)
    learning_rate_decay: float = leaf(0.0, at_least=0, at_most=1)
    gamma: float = leaf(0.99, at_least=0, at_most=1)
    target_rate: float = leaf(0.005, at_least=0, at_most=1)
    target_entropy: float = -1.0
    first_temperature: float = leaf(1.0, above=0)
    reward_scale: float = leaf(1.0, above=0)
    critics: int = static(2, at_least=1)
    hidden: tuple[int, ...] = static((256, 256))
    layer_norm: bool = static(False)
    convolution: bool = static(True)
    normalise_observations: bool = static(False)
    central_critic: bool = static(False)
    network: Any = static(None)
    critic_network: Any = static(None)
    optimiser: Any = static(None)

    def __post_init__(self) -> None:
        check_widths("hidden", self.hidden)
        for name in "network", "critic_network":
            as_user_module(getattr(self, name), name)
        check_optimiser(self.optimiser)
        if self.critic_network is not None and not self.central_critic:
            raise ValueError("critic_network encodes the global state; set central_critic too")

    def init(self, key: Key, spec: EnvSpec) -> SACState:
        _check_spec(spec)
        if not self.central_critic:
            spec, judged, encoder = spec.replace(global_state=None), spec.observation, self.network
        elif spec.global_state is not None:
            judged, encoder = spec.global_state, self.critic_network
        else:
            raise SpecError("central_critic needs a spec with a global_state")

        size = specs.size(spec.action)
        actor_key, *critic_keys = jax.random.split(key, 1 + self.critics)
        network = functools.partial(Network.init, hidden=self.hidden, convolution=self.convolution)
        actor = network(actor_key, spec.observation, 2 * size, network=self.network)
        critics = tuple(
            network(each, judged, 1, network=encoder, layer_norm=self.layer_norm, joined=size)
            for each in critic_keys
        )
        weights = Weights(actor, critics, jnp.log(_float32(self.first_temperature)))
        normaliser = functools.partial(Normaliser.empty, active=self.normalise_observations)
        return SACState(
            normalise=normaliser(spec.observation),
            weights=weights,
            targets=critics,
            optimiser=self._optimiser(self.learning_rate).init(weights),
            buffer=ReplayBuffer.empty(spec, self.capacity, self.lanes),
            updates=jnp.zeros((), jnp.int32),
            action_spec=StaticSpec(spec.action),
            global_normaliser=normaliser(judged) if self.central_critic else None,
        )

    def act(self, key: Key, state: SACState, timestep: TimeStep, training: bool) -> Action:
        outputs = state.weights.actor(state.normalise(timestep.observation))
        if training:
            unit, _ = squashed_gaussian(key, outputs)
            uniform = jax.random.uniform(key, unit.shape, unit.dtype, -1, 1)
            unit = jnp.where(state.updates < self._warm_up, uniform, unit)
        else:
            unit = jnp.tanh(outputs[..., : outputs.shape[-1] // 2])
        return from_unit_box(state.action_spec.spec, unit)

    def update(
        self, key: Key, state: SACState, trajectory: Trajectory
    ) -> tuple[SACState, dict[str, Any]]:
        fallen = _float32(self.learning_rate_decay) * state.updates.astype(jnp.float32)
        optimiser = self._optimiser(linear_decay(self.learning_rate, fallen, self.updates))
        central = state.global_normaliser
        state = state.replace(
            normalise=state.normalise.update(trajectory.observation),
            global_normaliser=central and central.update(trajectory.global_state),
            buffer=state.buffer.extend(trajectory),
            updates=state.updates + 1,
        )

        def step(carry: tuple[PyTree, ...], key: Key) -> tuple[Any, Any]:
            (weights, targets, opt_state), (draw_key, loss_key) = carry, jax.random.split(key)
            batch, dropout_key = self._sample(draw_key, state), jax.random.fold_in(key, 2)
            loss = functools.partial(self._loss, targets=targets, key=loss_key, batch=batch)
            weights, opt_state, metrics = gradient_step(
                dropout_key, loss, weights, optimiser, opt_state
            )
            targets = optax.incremental_update(weights.critics, targets, _float32(self.target_rate))
            return (weights, targets, opt_state), metrics

        def learn(carry: tuple[PyTree, ...]) -> tuple[Any, Any]:
            carry, metrics = jax.lax.scan(step, carry, jax.random.split(key, self.gradient_steps))
            return carry, jax.tree.map(jnp.mean, metrics)

        (weights, targets, opt_state), metrics = jax.lax.cond(
            state.updates >= self._warm_up,
            learn,
            lambda carry: (carry, dict.fromkeys(_METRICS, jnp.float32(0))),
            (state.weights, state.targets, state.optimiser),
        )
        return state.replace(weights=weights, targets=targets, optimiser=opt_state), metrics

    def policy(self, state: SACState, spec: EnvSpec) -> Policy:
        acting = state.replace(weights=state.weights.replace(critics=()), targets=())
        unneeded = dict.fromkeys(["optimiser", "buffer", "global_normaliser"])
        return super().policy(acting.replace(**unneeded), spec)

    @property
    def reads_global_state(self) -> bool:
        return self.central_critic

    @property
    def updates_per_report(self) -> int:
        """Each report copies the buffer, which a few hundred gradient steps make up for."""
        most = self.updates // FEWEST_REPORTS
        wanted = min(_GRADIENT_STEPS_PER_REPORT // self.gradient_steps, most)
        return max(super().updates_per_report, wanted)

    def _sample(self, key: Key, state: SACState) -> TransitionBatch:
        """Return a batch whose `global_states` are what the critics see, whichever that is."""
        batch = state.buffer.sample_transitions(key, self.batch_size, self.n_steps, self.gamma)
        seen = judged = [state.normalise(x) for x in (batch.observations, batch.next_observations)]
        if (normalise := state.global_normaliser) is not None:
            judged = [normalise(x) for x in (batch.global_states, batch.next_global_states)]
        return batch.replace(
            observations=seen[0],
            global_states=judged[0],
            actions=to_unit_box(state.action_spec.spec, batch.actions),
            rewards=_float32(batch.rewards) * _float32(self.reward_scale),
            next_observations=seen[1],
            next_global_states=judged[1],
        )

    def _loss(
        self, weights: Weights, targets: Any, key: Key, batch: TransitionBatch
    ) -> tuple[jax.Array, dict[str, jax.Array]]:
        """Return the sum of the paper's three losses, each of which moves only its own weights."""
        fixed, (next_key, action_key) = jax.lax.stop_gradient(weights), jax.random.split(key)
        temperature = jnp.exp(fixed.log_temperature)

        def soft_value(key: Key, actor: Network, critics: Any, seen: Any, judged: Any) -> Any:
            action, log_density = squashed_gaussian(key, actor(seen))
            lowest = functools.reduce(jnp.minimum, (critic(judged, action) for critic in critics))
            return lowest - temperature * log_density, -log_density.mean()

        after = batch.next_observations, batch.next_global_states
        next_value, _ = soft_value(next_key, fixed.actor, targets, *after)
        discount = _float32(self.gamma) ** batch.intervals * (1 - batch.terminals)
        target = batch.rewards + discount * next_value
        errors = [critic(batch.global_states, batch.actions) - target for critic in weights.critics]
        critic_loss = 0.5 * jnp.mean(sum(error**2 for error in errors))

        before = batch.observations, batch.global_states
        before = jax.tree.map(lambda x: x[: self.actor_batch_size or None], before)
        value, entropy = soft_value(action_key, weights.actor, fixed.critics, *before)
        wanted = _float32(self.target_entropy) * batch.actions.shape[-1]
        temperature_loss = weights.log_temperature * jax.lax.stop_gradient(entropy - wanted)
        metrics = critic_loss, -value.mean(), entropy, temperature
        loss = critic_loss - value.mean() + temperature_loss
        return loss, dict(zip(_METRICS, metrics, strict=True))

    @property
    def _warm_up(self) -> int:
        return -(-self.random_steps // self.steps_per_update)

    def _optimiser(self, rate: Any) -> optax.GradientTransformation:
        return optimiser_or_default(self.optimiser, optax.adam, rate)


def _check_spec(spec: EnvSpec) -> None:
    for kind in "agents", "players":
        if count := getattr(spec, kind):
            raise SpecError(f"SAC trains one agent, and this task has {kind}={count}; use PPO")
    check_one_reward_each("SAC", spec)
    for part in leaves(spec.action):
        if not (isinstance(part, Box) and is_float(part.dtype)):
            raise SpecError(f"SAC needs boxes of floats, not {part}; PPO takes any")
        if not (has_range(part) | (part.low == part.high)).all():
            raise SpecError(f"SAC needs bounds on its actions, not {part}; or use PPO")


def _float32(value: Any) -> jax.Array:
    """Under x64 a setting or a reward is wider than what the networks give."""
    return jnp.asarray(value, jnp.float32)
