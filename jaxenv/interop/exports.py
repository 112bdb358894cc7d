"""What the exports to other JAX suites share. Their learners `vmap` a lane, and use no `Batch`."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from jaxenv import specs
from jaxenv.batch.reset_program import simulates_at_length
from jaxenv.core import episode, keys
from jaxenv.core.env import Env
from jaxenv.core.timestep import State, TimeStep
from jaxenv.core.transforms import by_platform, largest_under_vmap, mark_varying
from jaxenv.core.tree import is_key, select
from jaxenv.core.wrapper import has_physics, layers
from jaxenv.interop import flax_states
from jaxenv.interop.values import in_containers_of
from jaxenv.specs import SpecError
from jaxenv.specs.leaves import Leaf, Spec
from jaxenv.specs.membership import as_array, shaped
from jaxenv.specs.trees import map_paired

flax_states.register(State)


def task_name(env: Env) -> str:
    return type(layers(env)[-1]).__name__


def require_exportable(env: Env, suite: str, *, has_agents: bool) -> None:
    """Refuse an env whose actors the suite cannot express."""
    if not isinstance(env, Env):
        raise TypeError(f"expected one Env, as from jaxenv.make, got a {type(env).__name__}")
    if env.spec.players is not None:
        raise SpecError(
            f"{task_name(env)}'s players take turns, which {suite} cannot express; "
            "use jaxenv.interop.pettingzoo"
        )
    if has_agents and env.spec.agents is None:
        raise SpecError(f"{task_name(env)} has no agents that act at once; use to_gymnax")
    if not has_agents and env.spec.agents is not None:
        raise SpecError(
            f"{task_name(env)} has {env.spec.agents} agents, and {suite} has room for one; "
            "use to_jaxmarl"
        )


def fitted(spec: Spec, action: Any, name: str = "action") -> Any:
    """Return an action in its spec's shapes, since learners add and drop axes of length 1."""

    def fit(path: str, leaf: Leaf, part: Any) -> Any:
        array = as_array(path, part)
        fits = [n for n in array.shape if n != 1] == [n for n in leaf.shape if n != 1]
        return shaped(path, leaf, array.reshape(leaf.shape) if fits else array)

    return map_paired(fit, spec, in_containers_of(spec, action), name)


def accepted(env: Env, state: State, action: Any) -> Any:
    """Check an action as `env.step` does. Outside a `jit`, its numbers are checked too."""
    if type(state) is not State:
        raise TypeError(f"expected the state from reset or step, got a {type(state).__name__}")
    alive = episode.call_optional_hook(env, "alive", state.inner)
    return episode.prepare_action(env, action, alive)


def reward_of_each(timestep: TimeStep, agents: int | None = None) -> jax.Array:
    """Return the sum of a reward's parts, for a lone agent or for each of several."""
    parts = [
        part if jnp.issubdtype(part.dtype, jnp.floating) else part.astype(jnp.float32)
        for part in jax.tree.leaves(timestep.reward)
    ]
    parts = [jnp.broadcast_to(part, (agents,)) if agents else part.sum() for part in parts]
    with jax.numpy_dtype_promotion("standard"):
        return sum(parts[1:], parts[0])


@jax.jit
def reset(env: Env, key: jax.Array) -> tuple[State, TimeStep]:
    return env.reset(fast_key(env, key))


@jax.jit
def step(env: Env, key: jax.Array, state: State, action: Any) -> tuple[State, TimeStep]:
    """Apply a prepared action. A finished episode stays as it is, with no reward."""
    state, reward = episode.advance_unless_done(env, fast_key(env, key), state, action)
    return state, episode.timestep(env, state, reward)


@jax.jit
def step_and_restart(
    env: Env, key: jax.Array, state: State, action: Any, start: State | None = None
) -> tuple[State, TimeStep]:
    """Apply a prepared action, and follow an episode's end with `start`, or with a new draw."""
    step_key, start_key = jax.random.split(fast_key(env, key))
    after, reward = episode.advance(env, step_key, state, action)

    def restarted() -> State:
        first = start or episode.begin_episode(episode.initial_state(env, start_key))
        return mark_varying(select(after.done, first, after), (key, after))

    # An accelerator would have to wait for the answer, so it asks only about the dearest starts.
    is_cheap = not _has_a_dear_start(env, start_key)
    never_asks = by_platform(cpu=lambda: False, default=lambda: is_cheap)
    is_needed = largest_under_vmap(after.done) | never_asks
    state = lax.cond(is_needed, restarted, lambda: mark_varying(after, (key, after)))
    view = episode.view(env, state.inner)
    return state, episode.timestep(env, after, reward).replace(**view.as_kwargs())


def _has_a_dear_start(env: Env, key: jax.Array) -> bool:
    if not has_physics(env):
        return False
    return simulates_at_length(jax.make_jaxpr(episode.initial_state)(env, key).jaxpr)


def fast_key(env: Env, key: jax.Array) -> jax.Array:
    """Return a key with the draws of `key`, of our faster type if the env can take that."""
    try:
        keeps_a_key = any(map(is_key, jax.tree.leaves(_step_with_a_flat_key.eval_shape(env))))
    except (NotImplementedError, TypeError, ValueError):
        keeps_a_key = True  # If the type of key was not the cause, the error will come again.
    return jax.random.wrap_key_data(
        keys.to_words(key), impl=keys.DEFAULT if keeps_a_key else keys.FLAT
    )


@jax.jit
def _step_with_a_flat_key(env: Env) -> State:
    key = keys.to_flat(jax.random.key(0))
    first = episode.begin_episode(episode.initial_state(env, key))
    return episode.advance(env, key, first, specs.zeros(env.spec.action))[0]
