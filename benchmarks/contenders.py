"""What jaxenv races against: peers, run as their own docs show, and the write-only floor."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp

import jaxenv
from jaxenv.batch.timing import Contender

KEY_TYPES = "threefry2x32", "philox2x32", "philox4x32", "rbg"


def at_its_best(
    peer: Contender, costs: Callable[[list[Contender]], list[float]], unrolls: Sequence[int]
) -> Contender:
    """Return a peer with the type of key, and then the unrolling, that costs it least."""
    for field, values in ("key_impl", KEY_TYPES), ("unroll", (1, *unrolls)):
        variants = [peer._replace(**{field: value}) for value in values]
        found = costs(variants)
        peer = variants[found.index(min(found))]
    return peer


def floor(env: jaxenv.Env, n: int) -> Contender:
    """Return a scan that computes nothing, and writes outputs of the same size as `env`'s."""
    spec = jaxenv.Batch(env, n).spec
    outputs = spec.observation, spec.reward, spec.done, spec.done

    def step(key: jax.Array, count: jax.Array, action: Any) -> tuple[jax.Array, Any]:
        written = jax.tree.map(lambda leaf: jnp.full(leaf.shape, count % 2, leaf.dtype), outputs)
        return count + 1, written

    return Contender(lambda key: jnp.int32(0), step)


def gymnax(name: str, n: int, key_impl: str = "threefry2x32") -> Contender:
    import gymnax

    env, params = gymnax.make(name)

    def reset(key: jax.Array) -> Any:
        return jax.vmap(env.reset, (0, None))(jax.random.split(key, n), params)[1]

    def step(key: jax.Array, state: Any, action: Any) -> tuple[Any, Any]:
        each_lane = jax.vmap(env.step, (0, 0, 0, None))
        observation, state, *ending, _ = each_lane(jax.random.split(key, n), state, action, params)
        return state, (observation, *ending)

    return Contender(reset, step, key_impl)


def pgx(name: str, n: int) -> Contender:
    import pgx
    from pgx.experimental import auto_reset

    env = pgx.make(name)

    def step(key: jax.Array, state: Any, action: Any) -> tuple[Any, Any]:
        state = jax.vmap(auto_reset(env.step, env.init))(state, action, jax.random.split(key, n))
        return state, (state.observation, state.rewards, state.terminated, state.truncated)

    return Contender(lambda key: jax.vmap(env.init)(jax.random.split(key, n)), step)


def craftax(name: str, n: int, lanes_a_world: int | None = None) -> Contender:
    """Return Craftax with its exact resets or, as its baselines run it, with fewer new worlds.

    Finished lanes then draw one of those each, and share them if they are too many.
    """
    from craftax.craftax_env import make_craftax_env_from_name

    env = make_craftax_env_from_name(name, auto_reset=lanes_a_world is None)
    params = env.default_params

    def worlds(key: jax.Array, count: int) -> Any:
        return jax.vmap(env.reset, (0, None))(jax.random.split(key, count), params)

    def step(key: jax.Array, state: Any, action: Any) -> tuple[Any, Any]:
        step_key, world_key, choice_key = jax.random.split(key, 3)
        each_lane = jax.vmap(env.step, (0, 0, 0, None))
        seen, state, reward, done, _ = each_lane(
            jax.random.split(step_key, n), state, action, params
        )
        if lanes_a_world:
            count = n // lanes_a_world
            served = jax.random.choice(choice_key, n, (count,), replace=False, p=done)
            share = (jnp.arange(n) // lanes_a_world).at[served].set(jnp.arange(count))
            fresh = jax.tree.map(lambda rows: rows[share], worlds(world_key, count))
            seen, state = jaxenv.ops.select(done, fresh, (seen, state))
        return state, (seen, reward, done)

    return Contender(lambda key: worlds(key, n)[1], step)


def mjx(id: str, n: int, starts: Any = None) -> Contender:
    """Return MJX's physics alone on Gymnasium's model, from given `qpos` and `qvel` or at rest."""
    import gymnasium
    from mujoco import mjx

    original = gymnasium.make(id).unwrapped
    model, blank = mjx.put_model(original.model), mjx.make_data(original.model)

    def reset(key: jax.Array) -> Any:
        lanes = jax.vmap(lambda: blank, axis_size=n)()
        return lanes if starts is None else lanes.replace(qpos=starts.qpos, qvel=starts.qvel)

    def one_lane(data: Any, action: jax.Array) -> Any:
        start = data.replace(ctrl=action)
        return jax.lax.fori_loop(0, original.frame_skip, lambda _, d: mjx.step(model, d), start)

    def step(key: jax.Array, data: Any, action: Any) -> tuple[Any, Any]:
        data = jax.vmap(one_lane)(data, action)
        return data, (data.qpos, data.qvel)

    return Contender(reset, step)


def brax(name: str, backend: str, n: int) -> Contender:
    from brax import envs

    env = envs.create(name, backend=backend, batch_size=n)

    def step(key: jax.Array, state: Any, action: Any) -> tuple[Any, Any]:
        state = env.step(state, action)
        return state, (state.obs, state.reward, state.done)

    return Contender(env.reset, step)
