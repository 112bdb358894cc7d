"""PPO's clipped loss (Schulman et al., 2017), and the epochs of gradient steps on it."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import optax
from jax.flatten_util import ravel_pytree

from jaxenv.core.pytree import Record
from jaxenv.learn import deaths
from jaxenv.learn.agent import Agent, TeamView, teams
from jaxenv.learn.settings import Settings

TERMS = "policy_loss", "value_loss", "entropy", "kl_divergence"


class Samples(Record):
    """One team's stretch of play, `(steps, lanes, ...)`; `memory` has just the first step."""

    observation: Any
    mask: Any
    action: Any
    done: jax.Array
    memory: Any
    log_prob: jax.Array
    advantage: jax.Array
    target: jax.Array
    alive: jax.Array | None = None


def optimise(
    key: jax.Array,
    agent: Agent,
    adam: Any,
    samples: dict[str, Samples],
    settings: Settings,
    rate: jax.Array,
    devices: tuple[str, ...],
) -> tuple[Agent, Any, dict[str, jax.Array]]:
    """Return the agent and Adam's state after all epochs, and the means of the loss's terms.

    Gradients are averaged over `devices`, the mesh axes along which the lanes are shared out.
    """
    steps, units = next(iter(samples.values())).done.shape
    if not settings.memory_size:  # Then each step stands alone, as a lane of length one.
        units *= steps
        samples = jax.tree.map(lambda x: x.reshape(1, units, *x.shape[2:]), samples)

    def gradient_step(carry: tuple[Any, Any], indices: jax.Array) -> tuple[Any, Any]:
        params, adam = carry
        minibatch = jax.tree.map(lambda x: jnp.take(x, indices, axis=1, mode="clip"), samples)
        gradient, terms = jax.grad(_loss, has_aux=True)(params, agent, minibatch, settings)
        flat, unflatten = ravel_pytree(gradient)  # So that devices exchange one message a step.
        with jax.numpy_dtype_promotion("standard"):  # Optax raises a float to an integer's power.
            direction, adam = _optimiser(settings).update(jax.lax.pmean(flat, devices), adam)
        params = jax.tree.map(
            lambda p, d: p - rate.astype(p.dtype) * d, params, unflatten(direction)
        )
        return (params, adam), terms

    order = minibatch_indices(key, units, settings.minibatches, settings.epochs)
    (params, adam), terms = jax.lax.scan(gradient_step, (agent.params, adam), order)
    terms = jax.lax.pmean(terms.mean(axis=0), devices)
    return agent.replace(params=params), adam, dict(zip(TERMS, terms, strict=True))


def minibatch_indices(key: jax.Array, units: int, minibatches: int, epochs: int) -> jax.Array:
    """Return one row for each gradient step, such that each epoch uses every unit once.

    Each run of `minibatches` neighbours is dealt out from a random place, which needs no sort.
    """
    size = units // minibatches
    turns = (jax.random.uniform(key, (epochs, 1, size)) * minibatches).astype(jnp.int32)
    places = (turns + jnp.arange(minibatches, dtype=jnp.int32).reshape(1, -1, 1)) % minibatches
    runs = jnp.arange(size, dtype=jnp.int32).reshape(1, 1, -1)
    return (runs * minibatches + places).reshape(-1, size)


def first_optimiser_state(agent: Agent, settings: Settings) -> Any:
    return _optimiser(settings).init(ravel_pytree(agent.params)[0])


def _optimiser(settings: Settings) -> optax.GradientTransformation:
    """Return Adam for one flat vector, on which it is a few kernels rather than a few a layer."""
    clip = optax.clip_by_global_norm(jnp.asarray(settings.max_gradient_norm, jnp.float32))
    return optax.chain(clip, optax.scale_by_adam(eps=1e-5))


def _loss(
    params: Any, agent: Agent, samples: dict[str, Samples], settings: Settings
) -> tuple[jax.Array, jax.Array]:
    agent = agent.replace(params=params)
    each = [
        _team_loss(TeamView(agent, team), samples[team.name], settings) for team in teams(agent)
    ]
    losses, terms = zip(*each, strict=True)
    return jnp.stack(losses).mean(), jnp.stack(terms).mean(axis=0)


def _team_loss(view: TeamView, samples: Samples, settings: Settings) -> tuple[jax.Array, jax.Array]:
    memory = None if samples.memory is None else samples.memory[0]
    _, features = view.recall(memory, samples.observation, samples.done)
    distribution, value = view.decide(features, samples.mask)
    log_ratio = distribution.log_prob(samples.action) - samples.log_prob
    ratio = jnp.exp(log_ratio)
    # Under x64 the advantages are wider than what the network gives.
    wide = functools.partial(jnp.asarray, dtype=samples.advantage.dtype)
    ratio, divergence, value = wide(ratio), wide(ratio - 1 - log_ratio), wide(value)
    # The paper's minimum of two terms, as one select, whose gradient takes far fewer kernels.
    limit = 1 + jnp.sign(samples.advantage) * wide(settings.clip)
    is_beyond = (ratio - limit) * samples.advantage > 0
    policy_loss = -jnp.where(is_beyond, limit, ratio) * samples.advantage
    value_loss, entropy = 0.5 * (value - samples.target) ** 2, wide(distribution.entropy())
    value_weight, entropy_weight = wide(settings.value_weight), wide(settings.entropy_weight)
    loss = policy_loss + value_weight * value_loss - entropy_weight * entropy
    terms = jnp.stack([policy_loss, value_loss, entropy, divergence])
    mean = functools.partial(deaths.mean, samples.alive)
    return mean(loss), jax.vmap(mean)(terms)
