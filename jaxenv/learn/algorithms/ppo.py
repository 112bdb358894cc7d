"""Proximal policy optimisation, for one agent, for teams, and for players who take turns."""

import functools
import math
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import optax

from jaxenv import specs
from jaxenv.batch.rollout import RolloutState, Trajectory
from jaxenv.core import keys
from jaxenv.core.params import leaf, static
from jaxenv.core.timestep import TimeStep, View
from jaxenv.core.types import Key, PyTree
from jaxenv.data.dataset import Dataset
from jaxenv.learn.algorithm import Algorithm
from jaxenv.learn.algorithms import multi_agent
from jaxenv.learn.algorithms.multi_agent import CentralCritic, Team
from jaxenv.learn.algorithms.ppo_state import Minibatch, Model, PPOState
from jaxenv.learn.flax_modules import as_user_module
from jaxenv.learn.memory import as_core, first_memory, has_memory
from jaxenv.learn.minibatches import check_minibatches, scan_minibatches
from jaxenv.learn.networks import ActorCritic, Network, check_widths
from jaxenv.learn.normalisation import Normaliser, RewardScaler
from jaxenv.learn.optimisers import (
    check_optimiser,
    gradient_step,
    linear_decay,
    optimiser_or_default,
)
from jaxenv.learn.policy import Policy
from jaxenv.learn.returns import advantages, value_while_inactive
from jaxenv.specs import EnvSpec


class PPO(Algorithm):
    """Proximal policy optimisation (Schulman et al., 2017), for any action spec.

    Agents that act at once share a network within a team. Players who take turns all share one,
    and so it learns by self-play. To change what it learns, override `init_extra`, `rewards` or
    `loss`, which are each called for one team at a time.

    Attributes:
        epochs: The passes over each rollout.
        minibatches: The gradient steps in each pass.
        learning_rate: Adam's first rate, which falls linearly to zero.
        gamma: The discount.
        gae_lambda: The decay of the advantage estimate.
        clip: How far a probability ratio may move from 1 and still earn a gradient.
        advantage_epsilon: Added to the advantages' deviation, so that mere noise is not scaled up.
        entropy_weight: The weight of the entropy bonus.
        value_weight: The weight of the critic's loss.
        max_gradient_norm: The norm to which gradients are clipped.
        hidden: The widths of the layers that the actor and the critic each have.
        shared: The widths of earlier layers that they share.
        memory_size: The width of the recurrent core; 0 for none.
        activation: tanh or relu.
        convolution: Whether to convolve images and grids, or flatten them.
        normalise_observations: Whether to scale boxes by their running statistics.
        normalise_rewards: Whether to scale rewards by the size of the discounted return.
        separate_teams: Whether each of the spec's named teams gets its own network.
        greedy: Whether the trained agent takes its likeliest action, or samples.
        central_critic: Whether advantages come from a critic that sees the spec's global state.
        network: Your own Flax module from observations to features, or its package.module:Name.
        critic_network: The same for the central critic, from the global state to features.
        core: gru (the default), mingru, or your own Flax recurrent cell or its package.module:Name.
        optimiser: One of Optax's, its name, or a function from the learning rate to one.
    """

    epochs: int = static(4, at_least=1)
    minibatches: int = static(8, at_least=1)
    learning_rate: float = leaf(2e-3, at_least=0)
    gamma: float = leaf(0.99, at_least=0, at_most=1)
    gae_lambda: float = leaf(0.95, at_least=0, at_most=1)
    clip: float = leaf(0.2, above=0, at_most=math.inf)
    advantage_epsilon: float = leaf(1e-8, above=0)
    entropy_weight: float = 0.01
    value_weight: float = leaf(0.5, at_least=0)
    max_gradient_norm: float = leaf(0.5, above=0, at_most=math.inf)
    hidden: tuple[int, ...] = static((64, 64))
    shared: tuple[int, ...] = static(())
    memory_size: int = static(0, at_least=0)
    activation: str = static("tanh", choices=("tanh", "relu"))
    convolution: bool = static(True)
    normalise_observations: bool = static(True)
    normalise_rewards: bool = static(True)
    separate_teams: bool = static(True)
    greedy: bool = static(False)
    central_critic: bool = static(True)
    network: Any = static(None)
    critic_network: Any = static(None)
    core: Any = static(None)
    optimiser: Any = static(None)

    _hooks: ClassVar[dict[str, tuple[str, ...]]] = Algorithm._hooks | {
        "init_extra": ("extra",),
        "rewards": ("compute_rewards",),
        "loss": ("loss_fn", "compute_loss"),
        "compute_targets": (),
    }

    def __post_init__(self) -> None:
        for name in "hidden", "shared":
            check_widths(name, getattr(self, name))
        for name in "network", "critic_network":
            as_user_module(getattr(self, name), name)
        check_optimiser(self.optimiser)
        # A recurrent network trains on whole lanes, and any other on single steps.
        is_recurrent = has_memory(self.memory_size, self.core)
        check_minibatches(
            self.minibatches, self.lanes, None if is_recurrent else self.rollout_steps
        )

    def init_extra(self, key: Key, spec: EnvSpec) -> PyTree:
        """Return any pytree to be `model.extra`, which is trained with the rest and checkpointed.

        With `agents`, `spec` is that of one member of the team.
        """
        return None

    def rewards(self, model: Model, trajectory: Trajectory) -> jax.Array:
        """Return the rewards to learn from, before they are scaled. They never enter a score."""
        return trajectory.reward

    def loss(self, model: Model, batch: Minibatch) -> tuple[jax.Array, dict[str, jax.Array]]:
        """Return the loss on a minibatch, and a dict of scalar metrics."""
        _, features = model.unroll_rnn(None if batch.memory is None else batch.memory[0], batch)
        policy, values = model.policy_and_values(features, batch)

        # Under x64 the advantages are wider than what the network gives.
        wide = functools.partial(jnp.asarray, dtype=batch.advantage.dtype)
        log_ratio = policy.log_prob(batch.action) - batch.log_prob
        ratio = jnp.exp(log_ratio)
        ratio, divergence = wide(ratio), wide(ratio - 1 - log_ratio)
        # The paper's minimum of two terms, as one select, whose gradient takes far fewer kernels.
        limit = 1 + jnp.sign(batch.advantage) * wide(self.clip)
        is_beyond = (ratio - limit) * batch.advantage > 0
        policy_loss = -jnp.where(is_beyond, limit, ratio) * batch.advantage

        errors = [0.5 * (wide(value) - batch.target) ** 2 for value in values]
        if batch.player is not None:
            errors = [each.mean(axis=-1) for each in errors]
        entropy = wide(policy.entropy())
        value_weight, entropy_weight = wide(self.value_weight), wide(self.entropy_weight)
        loss = policy_loss + value_weight * sum(errors[1:], errors[0]) - entropy_weight * entropy

        terms = jnp.stack([policy_loss, errors[-1], entropy, divergence])
        names = "policy_loss", "value_loss", "entropy", "kl_divergence"
        return batch.mean(loss), dict(zip(names, jax.vmap(batch.mean)(terms), strict=True))

    def init(self, key: Key, spec: EnvSpec) -> PPOState:
        multi_agent.check_one_reward_each("PPO", spec)
        teams = multi_agent.teams_of(spec, self.separate_teams)
        scales_state = self._has_central_critic(spec) and self.normalise_observations
        no_rewards = jnp.zeros((self.lanes, *spec.reward.shape))
        state = PPOState(
            models={
                team.name: self._init_model(key, spec, team, i) for i, team in enumerate(teams)
            },
            global_normaliser=Normaliser.empty(spec.global_state, active=scales_state),
            reward_scalers={
                team.name: RewardScaler.empty(team.part(no_rewards, 1).shape) for team in teams
            },
            optimiser=None,
            updates=jnp.zeros((), jnp.int32),
            teams=teams,
        )
        return state.replace(optimiser=self._optimiser(self.learning_rate).init(state.weights))

    def act(
        self, key: Key, state: PPOState, timestep: TimeStep, training: bool, memory: Any = None
    ) -> Any:
        key, axis, results = keys.for_policy(key, timestep.done), timestep.done.ndim, []
        team_keys = [key] if len(state.teams) == 1 else jax.random.split(key, len(state.teams))
        for team, team_key in zip(state.teams, team_keys, strict=True):
            model, seen = state.models[team.name], team.view(View.of(timestep), axis)
            features = model.features(seen.observation)
            own_memory, features = model.remember(team.part(memory, axis), features, seen.player)
            policy, _ = model.network(features, seen.action_mask, method="decide")
            action = policy.mode() if self.greedy and not training else policy.sample(team_key)
            results.append((action, own_memory))
        action, next_memory = multi_agent.join_teams(results, axis)
        return action if memory is None else (action, next_memory)

    def update(
        self, key: Key, state: PPOState, trajectory: Trajectory, memory: Any = None
    ) -> tuple[PPOState, dict[str, Any]]:
        state, batches = self._prepare_batches(state, trajectory, memory)
        state, metrics = self._run_epochs(key, state, batches)
        # The statistics move only now, so that the loss has seen what the policy saw as it acted.
        state = _update_normalisers(state, batches, trajectory.global_state)
        return state.replace(updates=state.updates + 1), metrics

    def compute_targets(self, model: Model, steps: Trajectory, memory: Any = None) -> Minibatch:
        """Return one team's whole rollout with its advantages, from the `memory` before it.

        One pass over all the steps is cheaper than running the critic at each.
        """
        memories, features = model.unroll_rnn(memory, steps)
        policy, (*_, value) = model.policy_and_values(features, steps)
        after = View.of(steps, "next_")
        _, features = model.remember(memories, model.features(after.observation), after.player)
        _, (*_, next_value) = model.policy_and_values(features, after)

        terminated, truncated = steps.terminated, steps.truncated
        if after.alive is not None:
            next_value = value_while_inactive(steps, next_value, self.gamma)
            terminated, truncated = terminated[..., None], truncated[..., None] | ~after.alive
        advantage = advantages(
            reward=steps.reward,
            value=value,
            next_value=next_value,
            terminated=terminated,
            truncated=truncated,
            gamma=self.gamma,
            gae_lambda=self.gae_lambda,
        )
        own_advantage = multi_agent.take_for_player(advantage, steps.player)
        return Minibatch(
            **vars(steps),
            log_prob=policy.log_prob(steps.action),
            value=value,
            advantage=_standardise(own_advantage, steps.alive, self.advantage_epsilon),
            target=advantage + value.astype(advantage.dtype),
            memory=None if memory is None else memory[None],
        )

    def collect(
        self, key: Key, state: PPOState, batch: Any, play: RolloutState | None
    ) -> tuple[RolloutState | None, Trajectory]:
        if isinstance(batch, Dataset):
            raise TypeError("PPO learns from its own play, and not from a Dataset; pass an env")
        return super().collect(key, state, batch, play)

    def memory(self, spec: EnvSpec) -> jax.Array | None:
        """Each agent or player has its own, so none recalls what another saw."""
        return first_memory(self.memory_size, self.core, spec.agents or spec.players)

    def policy(self, state: PPOState, spec: EnvSpec) -> Policy:
        models = {name: model.replace(central_critic=None) for name, model in state.models.items()}
        unneeded = dict.fromkeys(["global_normaliser", "reward_scalers", "optimiser"])
        return super().policy(state.replace(models=models, **unneeded), spec)

    @property
    def reads_global_state(self) -> bool:
        return self.central_critic

    @property
    def updates_per_report(self) -> int:
        return 1

    def _has_central_critic(self, spec: EnvSpec) -> bool:
        if self.critic_network is not None and spec.global_state is None:
            raise specs.SpecError("critic_network needs a spec with a global_state to encode")
        return self.central_critic and spec.global_state is not None

    def _init_model(self, key: Key, spec: EnvSpec, team: Team, index: int) -> Model:
        own = team.member_spec(spec)
        module = ActorCritic(
            own,
            hidden=self.hidden,
            shared=self.shared,
            memory_size=self.memory_size,
            activation=self.activation,
            convolution=self.convolution,
            network=as_user_module(self.network),
            players=spec.players,
            core=as_core(self.core),
        )
        network_key = jax.random.fold_in(keys.to_additive(key), index)
        model = Model(
            network=Network.of(network_key, module, own.observation),
            normalise=Normaliser.empty(own.observation, active=self.normalise_observations),
            central_critic=None,
            extra=self.init_extra(jax.random.fold_in(key, 2**31 + index), own),
        )
        if not self._has_central_critic(spec):
            return model
        encoder = {"network": self.critic_network, "convolution": self.convolution}
        critic_key, size = jax.random.fold_in(key, index), _feature_size(model)
        critic = CentralCritic.init(critic_key, spec, size, self.hidden, **encoder)
        return model.replace(central_critic=critic)

    def _prepare_batches(
        self, state: PPOState, trajectory: Trajectory, memory: Any
    ) -> tuple[PPOState, dict[str, Minibatch]]:
        trajectory = trajectory.replace(
            reward=trajectory.reward.astype(jnp.float32),
            global_state=state.global_normaliser(trajectory.global_state),
            next_global_state=state.global_normaliser(trajectory.next_global_state),
        )
        scalers, batches = dict(state.reward_scalers), {}
        for team in state.teams:
            model, steps = state.models[team.name], team.trajectory(trajectory)
            steps = steps.replace(reward=self._check_rewards(self.rewards(model, steps), steps))
            if self.normalise_rewards:
                scalers[team.name], steps = scalers[team.name].scale(steps, self.gamma)
            batches[team.name] = self.compute_targets(model, steps, team.part(memory, 1))
        return state.replace(reward_scalers=scalers), batches

    def _run_epochs(
        self, key: Key, state: PPOState, batches: dict[str, Minibatch]
    ) -> tuple[PPOState, dict[str, jax.Array]]:
        optimiser = self._optimiser(linear_decay(self.learning_rate, state.updates, self.updates))
        names: list[str] = []

        def mean_loss(weights: PyTree, minibatch: dict[str, Minibatch]) -> tuple[Any, jax.Array]:
            models = state.with_weights(weights).models
            each = [self.loss(models[team.name], minibatch[team.name]) for team in state.teams]
            losses, metrics = zip(*map(self._check_loss, each), strict=True)
            # As one vector, the metrics take one kernel to keep, however many there are.
            names[:] = metrics[0]
            vectors = [jnp.array([each[name] for name in names]) for each in metrics]
            return jnp.stack(losses).mean(), jnp.stack(vectors).mean(axis=0)

        def step(carry: tuple[PyTree, ...], minibatch: Any) -> tuple[Any, jax.Array]:
            (weights, opt_state), (key, dropout_key) = carry[:2], jax.random.split(carry[2])
            loss = functools.partial(mean_loss, minibatch=minibatch)
            *after, metrics = gradient_step(dropout_key, loss, weights, optimiser, opt_state)
            return (*after, key), metrics

        (weights, opt_state, _), metrics = scan_minibatches(
            key,
            step,
            (state.weights, state.optimiser, key),
            batches,
            minibatches=self.minibatches,
            epochs=self.epochs,
            whole_lanes=batches[state.teams[0].name].memory is not None,
        )
        state = state.with_weights(weights).replace(optimiser=opt_state)
        return state, dict(zip(names, metrics, strict=True))

    def _optimiser(self, rate: Any) -> optax.GradientTransformation:
        adam = functools.partial(optax.adam, eps=1e-5)
        return optimiser_or_default(self.optimiser, adam, rate, self.max_gradient_norm)

    def _check_rewards(self, rewards: Any, steps: Trajectory) -> jax.Array:
        if (shape := getattr(rewards, "shape", None)) != steps.reward.shape:
            raise TypeError(
                f"{type(self).__name__}.rewards must return an array of the trajectory's rewards' "
                f"shape, {steps.reward.shape}, got {shape}"
            )
        return rewards.astype(jnp.float32)

    def _check_loss(self, result: Any) -> tuple[jax.Array, dict[str, jax.Array]]:
        is_pair = isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], dict)
        if not is_pair or any(jnp.shape(each) for each in (result[0], *result[1].values())):
            raise TypeError(
                f"{type(self).__name__}.loss must return one number, and a dict of one number for "
                "each metric; take means with batch.mean"
            )
        loss = jnp.asarray(result[0])
        return loss, {name: jnp.asarray(each, loss.dtype) for name, each in result[1].items()}

    def _probe_learning(
        self, state: PPOState, trajectory: Trajectory, memory: Any
    ) -> dict[str, Any]:
        unscaled = self.replace(normalise_rewards=False)  # A scaler has a row for every lane.
        found = {}
        for name, batch in unscaled._prepare_batches(state, trajectory, memory)[1].items():
            found[f"rewards of {name}"] = batch.reward[0]
            if memory is None:
                batch = jax.tree.map(lambda x: x[0], batch)
            found[f"loss of {name}"] = self.loss(state.models[name], batch)[0][None]
        return found


def _feature_size(model: Model) -> int:
    """Return the length of what the actor and the critics see."""
    module = model.network.module
    features = model.features(specs.zeros(module.spec.observation))
    if (memory := first_memory(module.memory_size, module.core)) is not None:
        _, features = model.network(memory, features, method="remember")
    return len(features)


def _standardise(values: jax.Array, alive: jax.Array | None, epsilon: Any) -> jax.Array:
    mean = functools.partial(multi_agent.mean_over_active, alive)
    centred = multi_agent.zero_inactive(alive, values - mean(values))
    return centred / (jnp.sqrt(mean(centred**2)) + jnp.asarray(epsilon, values.dtype))


def _update_normalisers(
    state: PPOState, batches: dict[str, Minibatch], global_state: PyTree
) -> PPOState:
    def update(model: Model, batch: Minibatch) -> Model:
        return model.replace(normalise=model.normalise.update(batch.observation, batch.alive))

    return state.replace(
        models={name: update(model, batches[name]) for name, model in state.models.items()},
        global_normaliser=state.global_normaliser.update(global_state),
    )
