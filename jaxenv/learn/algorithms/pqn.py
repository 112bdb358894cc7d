"""PQN: Q-learning with no replay buffer and no target network."""

import functools
import math
from typing import Any

import jax
import jax.numpy as jnp
import optax

from jaxenv import specs
from jaxenv.batch.rollout import Trajectory
from jaxenv.core import keys
from jaxenv.core.params import leaf, static
from jaxenv.core.struct import Record
from jaxenv.core.timestep import TimeStep, View
from jaxenv.core.types import Key, PyTree
from jaxenv.learn.algorithm import Algorithm
from jaxenv.learn.algorithms.multi_agent import check_one_reward_each, everyone, zero_inactive
from jaxenv.learn.algorithms.q_network import QNetwork, sum_by_team
from jaxenv.learn.flax_modules import as_user_module
from jaxenv.learn.fusable import argmax
from jaxenv.learn.memory import as_core, first_memory, has_memory, remember, unroll
from jaxenv.learn.minibatches import check_minibatches, scan_minibatches
from jaxenv.learn.networks import Network, check_widths
from jaxenv.learn.normalisation import Normaliser
from jaxenv.learn.optimisers import (
    check_optimiser,
    gradient_step,
    linear_decay,
    optimiser_or_default,
)
from jaxenv.learn.policy import Policy
from jaxenv.learn.returns import lambda_returns
from jaxenv.specs import Discrete, EnvSpec, SpecError


class PQNState(Record):
    normalise: Normaliser
    q: Network
    optimiser: optax.OptState
    updates: jax.Array
    global_normaliser: Normaliser | None = None


class PQN(Algorithm):
    """Parallelised Q-network (Gallici et al., 2025), for agents with one `Discrete` action each.

    Many lanes and layer normalisation keep Q(lambda) stable. The trained agent is greedy. Agents
    that act at once share a network, and each team learns from the sum of its members' rewards.

    Attributes:
        epochs: The passes over each rollout.
        minibatches: The gradient steps in each pass.
        learning_rate: RAdam's first rate, which falls linearly to zero.
        gamma: The discount.
        q_lambda: How much of a target comes from later rewards, rather than from the next value.
        first_epsilon: The share of random actions at the start.
        last_epsilon: That share once it has fallen.
        exploration: The share of the run over which it falls.
        reward_scale: What rewards are multiplied by.
        max_gradient_norm: The norm to which gradients are clipped.
        hidden: The widths of the layers.
        memory_size: The width of a recurrent core after them; 0 for none.
        mixer: How a team's value comes from its members': vdn sums them, and qmix learns how.
        convolution: Whether to convolve images and grids, or flatten them.
        normalise_observations: Whether to scale boxes by their running statistics.
        network: Your own Flax module from observations to features, or its package.module:Name.
        core: gru (the default), mingru, or your own Flax recurrent cell or its package.module:Name.
        optimiser: One of Optax's, its name, or a function from the learning rate to one.
    """

    lanes: int = static(128)
    rollout_steps: int = static(32)
    epochs: int = static(2, at_least=1)
    minibatches: int = static(32, at_least=1)
    learning_rate: float = leaf(5e-4, at_least=0)
    gamma: float = leaf(0.99, at_least=0, at_most=1)
    q_lambda: float = leaf(0.65, at_least=0, at_most=1)
    first_epsilon: float = leaf(1.0, at_least=0, at_most=1)
    last_epsilon: float = leaf(0.05, at_least=0, at_most=1)
    exploration: float = leaf(0.1, above=0, at_most=math.inf)
    reward_scale: float = leaf(1.0, above=0)
    max_gradient_norm: float = leaf(10.0, above=0, at_most=math.inf)
    hidden: tuple[int, ...] = static((128,))
    memory_size: int = static(0, at_least=0)
    mixer: str = static("vdn", choices=("vdn", "qmix"))
    convolution: bool = static(True)
    normalise_observations: bool = static(True)
    network: Any = static(None)
    core: Any = static(None)
    optimiser: Any = static(None)

    def __post_init__(self) -> None:
        check_widths("hidden", self.hidden)
        as_user_module(self.network)
        check_optimiser(self.optimiser)
        # A recurrent network trains on whole lanes, and any other on single steps.
        steps = None if has_memory(self.memory_size, self.core) else self.rollout_steps
        check_minibatches(self.minibatches, self.lanes, steps)

    def init(self, key: Key, spec: EnvSpec) -> PQNState:
        self._check_spec(spec)
        module = QNetwork(
            spec,
            hidden=self.hidden,
            convolution=self.convolution,
            network=as_user_module(self.network),
            memory_size=self.memory_size,
            core=as_core(self.core),
            mixes_by_state=self.reads_global_state,
        )
        whole = [spec.global_state] if self.reads_global_state else []
        q = Network.of(keys.to_additive(key), module, spec.observation, *whole)
        normaliser = functools.partial(Normaliser.empty, active=self.normalise_observations)
        return PQNState(
            normalise=normaliser(everyone(spec).member_spec(spec).observation),
            q=q,
            optimiser=self._optimiser(self.learning_rate).init(q),
            updates=jnp.zeros((), jnp.int32),
            global_normaliser=normaliser(*whole) if whole else None,
        )

    def act(
        self, key: Key, state: PQNState, timestep: TimeStep, training: bool, memory: Any = None
    ) -> Any:
        seen = everyone(state.q.module.spec).view(View.of(timestep), timestep.done.ndim)
        next_memory, values = _action_values(state, seen, memory)
        action = argmax(values)
        if training:
            coin_key, action_key = jax.random.split(key)
            random = specs.sample(
                action_key, Discrete(values.shape[-1], action.shape), seen.action_mask
            )
            explores = jax.random.bernoulli(coin_key, self._epsilon(state), action.shape)
            action = jnp.where(explores, random, action)
        return action if memory is None else (action, next_memory)

    def update(
        self, key: Key, state: PQNState, trajectory: Trajectory, memory: Any = None
    ) -> tuple[PQNState, dict[str, Any]]:
        optimiser = self._optimiser(linear_decay(self.learning_rate, state.updates, self.updates))
        steps = everyone(state.q.module.spec).trajectory(trajectory)

        def step(carry: tuple[PyTree, ...], minibatch: Any) -> tuple[Any, Any]:
            (q, opt_state), (key, dropout_key) = carry[:2], jax.random.split(carry[2])
            loss = functools.partial(_loss, state, *minibatch)
            *after, metrics = gradient_step(dropout_key, loss, q, optimiser, opt_state)
            return (*after, key), metrics

        targets = self._compute_targets(state, steps, memory)
        (q, opt_state, _), metrics = scan_minibatches(
            key,
            step,
            (state.q, state.optimiser, key),
            (steps, targets, None if memory is None else memory[None]),
            minibatches=self.minibatches,
            epochs=self.epochs,
            whole_lanes=memory is not None,
        )
        normalise = state.normalise.update(steps.observation, steps.alive)
        central = state.global_normaliser and state.global_normaliser.update(steps.global_state)
        after = PQNState(normalise, q, opt_state, state.updates + 1, central)
        return after, metrics | {"epsilon": self._epsilon(state)}

    def memory(self, spec: EnvSpec) -> jax.Array | None:
        return first_memory(self.memory_size, self.core, spec.agents)

    def policy(self, state: PQNState, spec: EnvSpec) -> Policy:
        return super().policy(state.replace(optimiser=None, global_normaliser=None), spec)

    @property
    def reads_global_state(self) -> bool:
        return self.mixer == "qmix"

    def _check_spec(self, spec: EnvSpec) -> None:
        if spec.players:
            raise SpecError(
                f"PQN takes no turns, and this task has players={spec.players}; use PPO"
            )
        check_one_reward_each("PQN", spec)
        own = everyone(spec).member_spec(spec).action
        if not isinstance(own, Discrete) or own.shape:
            raise SpecError(f"PQN needs one Discrete action, not {own}; PPO takes any")
        if self.reads_global_state and (spec.agents is None or spec.global_state is None):
            raise SpecError("qmix needs a spec with agents and a global_state")

    def _compute_targets(self, state: PQNState, steps: Trajectory, memory: Any) -> jax.Array:
        if memory is not None:
            memory, _ = unroll(state.q, memory, _perceive(state, steps), steps.done)
        after = View.of(steps, "next_")
        best = _action_values(state, after, memory)[1].max(axis=-1)
        best = jnp.where(jnp.isneginf(best), 0, best)  # A last state may allow nothing.
        reward = steps.reward.astype(best.dtype) * jnp.asarray(self.reward_scale, best.dtype)
        steps = steps.replace(reward=sum_by_team(state.q.module.spec, reward))
        return lambda_returns(steps, _team_values(state, best, after), self.gamma, self.q_lambda)

    def _epsilon(self, state: PQNState) -> jax.Array:
        done = state.updates.astype(jnp.result_type(self.exploration)) / self.updates
        fallen = jnp.minimum(done / self.exploration, 1)
        return self.first_epsilon + fallen * (self.last_epsilon - self.first_epsilon)

    def _optimiser(self, rate: Any) -> optax.GradientTransformation:
        return optimiser_or_default(self.optimiser, optax.radam, rate, self.max_gradient_norm)


def _loss(
    state: PQNState, steps: Trajectory, target: jax.Array, memory: Any, q: Network
) -> tuple[jax.Array, dict[str, jax.Array]]:
    state, memory = state.replace(q=q), None if memory is None else memory[0]
    _, features = unroll(q, memory, _perceive(state, steps), steps.done)
    values = q(features, method="decide")
    chosen = jax.nn.one_hot(steps.action, values.shape[-1], dtype=bool)
    value = _team_values(state, jnp.where(chosen, values, 0).sum(axis=-1), steps)
    error = 0.5 * jnp.mean((value - target) ** 2)
    return error, {"td_loss": error, "q_value": value.mean()}


def _perceive(state: PQNState, seen: View | Trajectory) -> jax.Array:
    return state.q(state.normalise(seen.observation), method="perceive")


def _action_values(state: PQNState, seen: View, memory: Any) -> tuple[Any, jax.Array]:
    """Return the next memory, and each action's value, which is -inf if it is not allowed."""
    memory, features = remember(state.q, memory, _perceive(state, seen))
    values, mask = state.q(features, method="decide"), seen.action_mask
    return memory, values if mask is None else jnp.where(mask, values, -jnp.inf)


def _team_values(state: PQNState, values: jax.Array, seen: View | Trajectory) -> jax.Array:
    global_state = state.global_normaliser and state.global_normaliser(seen.global_state)
    return state.q(zero_inactive(seen.alive, values), global_state, method="mix")
