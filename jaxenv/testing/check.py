"""`check_env`: the contract that every environment must keep."""

import contextlib
import functools
import linecache
import re
import warnings
from collections.abc import Iterator
from typing import Any

import chex
import jax
import jax.numpy as jnp
import numpy as np

from jaxenv import specs
from jaxenv.batch.batch import Batch
from jaxenv.batch.policies import random_policy
from jaxenv.batch.rollout import rollout
from jaxenv.core import episode
from jaxenv.core.actions import unmask_inactive
from jaxenv.core.blame import blame, locate_error
from jaxenv.core.env import Env
from jaxenv.core.errors import find_misspellings
from jaxenv.core.keys import as_typed_key
from jaxenv.core.timestep import State, TimeStep, optional_fields_of, view_spec
from jaxenv.core.tree import is_key, select
from jaxenv.core.wrapper import layers
from jaxenv.specs import EnvSpec, SpecError
from jaxenv.specs.leaves import FLAG, is_float
from jaxenv.specs.trees import leaves
from jaxenv.testing.tracing import LEAK, Mistake, find_mistake

# These programs run briefly, so optimising them would take longer than it saves.
QUICK_COMPILATION = {"xla_backend_optimization_level": 0}


class CheckError(SpecError):
    """An environment breaks the contract. The message gives the cause and the fix."""


def check_env(env: Env, *, key: jax.Array | None = None, lanes: int = 8, steps: int = 256) -> None:
    """Raise `CheckError`, with the cause and the fix, unless `env` keeps the contract.

    It traces the hooks, with x64 on and off, and plays `steps` random steps in each of `lanes`.
    So it sees only the states that random play reaches. It warns of a hook that seems misspelt.

    Examples:
        >>> jaxenv.check_env(jaxenv.make("MountainCar-v0"))  # It is silent if all is well.
    """
    if not isinstance(env, Env):
        raise TypeError(f"check_env takes an instance of Env, got {env!r}")
    key = jax.random.key(0) if key is None else as_typed_key(key)
    for layer in layers(env):
        for message in find_misspellings(type(layer)):
            warnings.warn(message, stacklevel=2)
    _check_spec(env)
    _check_tracing(env, key)
    _check_leaks(env, key)
    _check_state_types(env, key)
    _check_purity(env, key)
    _check_precisions(env, key)
    _check_render(env, key)
    state = _check_play(env, key, lanes, steps)
    _check_single_lane(env, key, state)


@contextlib.contextmanager
def _report_as(env: Env, fault: str, fix: str) -> Iterator[None]:
    """Turn any error in the block into a `CheckError`."""
    try:
        yield
    except CheckError:
        raise
    except Exception as error:
        raise _make_report(env, fault, fix, error) from error


def _make_report(env: Env, fault: str, fix: str, error: Exception) -> CheckError:
    lines = [f"{type(env).__name__} {fault}."]
    packages = {type(layer).__module__.partition(".")[0] for layer in layers(env)}
    if location := locate_error(error, packages):
        source = linecache.getline(location.file, location.line).strip()
        lines.append(f"Where: {location}: {source}")
    cause = str(error).strip().split("\n\n")[0]
    return CheckError("\n".join([*lines, f"Cause: {cause}", f"Fix: {fix}."]))


def _first_step(env: Env, key: jax.Array) -> tuple[tuple[State, TimeStep], tuple[State, TimeStep]]:
    reset_key, action_key, step_key = jax.random.split(key, 3)
    state, timestep = env.reset(reset_key)
    action = specs.sample(action_key, env.spec.action, timestep.action_mask)
    return (state, timestep), env.step(step_key, state, action)


def _check_spec(env: Env) -> None:
    with _report_as(env, "has an unusable spec", "return an EnvSpec of Box and Discrete leaves"):
        spec = env.spec
        if not isinstance(spec, EnvSpec):
            raise TypeError(f"`spec` must be a property that gives an EnvSpec, got {spec!r}")
        leaves(spec)
        if spec.done != FLAG:
            raise SpecError(f"done must be one bool for the episode, got {spec.done}")
    with _report_as(
        env, "has a spec without an agent axis", "give each leaf a leading axis of agents"
    ):
        if spec.agents is not None:
            for leaf in leaves((spec.observation, spec.action, spec.reward)):
                chex.assert_shape(specs.struct(leaf), (spec.agents, ...))
    with _report_as(
        env, "has a spec that reads a leaf", "declare that parameter with jaxenv.static"
    ):
        jax.eval_shape(lambda env: specs.zeros(env.spec), env)


def _check_tracing(env: Env, key: jax.Array) -> None:
    try:
        # Each check traces a new lambda, since JAX would answer for the same one from its cache.
        jax.eval_shape(lambda *arguments: _first_step(*arguments), env, key)
    except Exception as error:
        mistake = find_mistake(error) or Mistake(Exception, "raises an error", "see the cause")
        raise _make_report(env, mistake.fault, mistake.fix, error) from error


def _check_leaks(env: Env, key: jax.Array) -> None:
    """Trace each hook alone, from the innermost layer out, since a leak has no traceback."""
    for layer in reversed(layers(env)):
        with _report_as(env, LEAK.fault, LEAK.fix):
            state = _trace_for_leaks(layer, "initial", key)
            _trace_for_leaks(layer, "transition", key, state, specs.zeros(layer.spec.action))
            hooks = "observe", "truncated", "action_mask", "info", *optional_fields_of(layer.spec)
            for name in hooks:
                _trace_for_leaks(layer, name, state)


def _trace_for_leaks(env: Env, name: str, *arguments: Any) -> Any:
    def call(env: Env, *arguments: Any) -> Any:
        return episode.get_hook(env, name)(*arguments)

    with blame(episode.get_hook(env, name)), jax.checking_leaks():
        return jax.eval_shape(call, env, *arguments)


def _check_state_types(env: Env, key: jax.Array) -> None:
    """Look at the hooks' own results, before `reset` and `step` even out their types."""

    def states(key: jax.Array) -> tuple[Any, Any]:
        first = jax.tree.map(jnp.asarray, env.initial(key))
        return first, env.transition(key, first, specs.zeros(env.spec.action))[0]

    fix = "give it an explicit dtype in `initial`, as in jnp.zeros((), jnp.int32), and keep to it"
    with _report_as(env, "has a state whose type changes", fix), jax.enable_x64(False):
        env = _in_current_precision(env)
        first, second = jax.eval_shape(states, key)
        for (path, old), new in zip(
            jax.tree.leaves_with_path(first), jax.tree.leaves(second), strict=True
        ):
            if old.dtype != new.dtype or (old.weak_type and not new.weak_type):
                raise TypeError(
                    f"state{jax.tree_util.keystr(path)} starts as "
                    f"{'weakly typed ' * old.weak_type}{old.dtype} and becomes {new.dtype}"
                )


def _check_purity(env: Env, key: jax.Array) -> None:
    fix = "draw randomness only from the key, and keep all that changes in the state"
    with _report_as(env, "is not deterministic", fix):
        first, *others = (jax.make_jaxpr(lambda: _first_step(env, key))() for _ in range(3))
        for other in others:
            if _text(first) != _text(other) or not _agree(_constants(first), _constants(other)):
                raise ValueError("tracing the hooks again gave another program")


def _text(program: Any) -> str:
    """Leave out the addresses, since a hook may well make its callback anew each time."""
    return re.sub(r" at 0x\w+", "", str(program))


def _constants(program: Any) -> list[Any]:
    inputs = (atom for eqn in program.jaxpr.eqns for atom in eqn.invars)
    return [*program.consts, *(atom.val for atom in inputs if hasattr(atom, "val"))]


def _check_precisions(env: Env, key: jax.Array) -> None:
    def scan(env: Env, key: jax.Array) -> Any:
        return rollout(key, Batch(env, 3), random_policy(env), 2)

    for x64 in False, True:
        fault = f"fails under vmap and scan with x64 {'on' if x64 else 'off'}"
        fix = "use operations that vmap, and give both sides of a cond or a loop the same dtype"
        with _report_as(env, fault, fix), jax.enable_x64(x64):
            jax.eval_shape(scan, _in_current_precision(env), key)


def _in_current_precision(env: Env) -> Env:
    """Return `env` with the leaves that it would have if it were constructed now."""

    def convert(leaf: Any) -> Any:
        if is_key(leaf):
            return leaf
        dtype = jax.dtypes.canonicalize_dtype(float if is_float(leaf.dtype) else leaf.dtype)
        return jnp.asarray(np.asarray(leaf, dtype))

    return jax.tree.map(convert, env)


def _check_render(env: Env, key: jax.Array) -> None:
    fix = "return uint8 of shape (height, width, 3), computed in JAX"
    with _report_as(env, "renders wrongly", fix), contextlib.suppress(NotImplementedError):
        picture = jax.eval_shape(lambda env: env.render(env.reset(key)[0].inner), env)
        chex.assert_shape(picture, (None, None, 3))
        if picture.dtype != np.uint8:
            raise TypeError(f"the picture is {picture.dtype}")


def _check_play(env: Env, key: jax.Array, lanes: int, steps: int) -> State:
    """Play without `Batch`, to see the observations before they are cast to the spec's dtypes.

    Returns one episode's first state, which spares the next check a compilation.
    """

    def play(env: Env, step_keys: jax.Array) -> Any:
        def step(state: State, three_keys: jax.Array) -> tuple[State, Any]:
            reset_key, action_key, step_key = three_keys
            state = select(state.done, env.reset(reset_key)[0], state)
            mask = episode.mask(env, state.inner)
            action = specs.sample(action_key, env.spec.action, mask)
            after, timestep = env.step(step_key, state, action)
            views = [_uncast_view(env, each.inner) for each in (state, after)]
            mask = unmask_inactive(mask, episode.call_optional_hook(env, "alive", state.inner))
            return after, (state, (views, timestep.reward, mask))

        # Starting from a finished episode leaves one copy of `initial` to compile.
        blank = jax.tree.map(jnp.zeros_like, env.reset(key)[0])
        finished = blank.replace(terminated=jnp.ones((), bool))
        return jax.lax.scan(step, finished, step_keys)[1]

    @functools.partial(jax.jit, compiler_options=QUICK_COMPILATION)
    def play_lanes(env: Env, all_keys: jax.Array) -> Any:
        states, seen = jax.vmap(play, (None, 0))(env, all_keys)
        return jax.tree.map(lambda leaf: leaf[0, 0], states), seen

    with _report_as(env, "fails in random play", "see the cause"):
        state, seen = play_lanes(env, jax.random.split(key, (lanes, steps, 3)))
        views, reward, mask = jax.device_get(seen)
    one_step = view_spec(env.spec), env.spec.reward
    seen_spec, reward_spec = specs.batched(specs.batched(one_step, steps), lanes)
    fix = "widen the spec or correct the hook; an index starts with the lane and the step"
    with _report_as(env, "gives a value outside its spec", fix):
        for view in views:
            for name, part in view.items():
                specs.validate(getattr(seen_spec, name), part, name=name)
        specs.validate(reward_spec, reward, name="reward")
    with _report_as(env, "masks every action", "end the episode there, or allow a no-op"):
        for path, allowed in jax.tree.leaves_with_path(mask):
            if not allowed.any(axis=-1).all():
                raise ValueError(f"action_mask{jax.tree_util.keystr(path)} is all False")
    return state


def _uncast_view(env: Env, inner: Any) -> dict[str, Any]:
    declared = {name: episode.get_hook(env, name)(inner) for name in optional_fields_of(env.spec)}
    return {"observation": env.observe(inner), **declared}


def _check_single_lane(env: Env, key: jax.Array, state: State) -> None:
    chex.clear_trace_counter()

    @functools.partial(jax.jit, compiler_options=QUICK_COMPILATION)
    @chex.assert_max_traces(n=1)
    def step(env: Env, key: jax.Array, state: State) -> tuple[State, TimeStep]:
        mask = episode.mask(env, state.inner)
        return env.step(key, state, specs.sample(key, env.spec.action, mask))

    fix = "give static fields values that compare equal to their copies"
    with _report_as(env, "compiles again on its second step", fix):
        first = step(env, key, state)
        step(env.replace(), key, first[0])
    with _report_as(env, "is not deterministic", "make callbacks depend on their arguments alone"):
        if not _agree(first, step(env, key, state)):
            raise ValueError("one key, state and action gave two results")


def _agree(first: Any, second: Any) -> bool:
    def plain(tree: Any) -> list[np.ndarray]:
        arrays = map(jnp.asarray, jax.tree.leaves(tree))
        return [np.asarray(jax.random.key_data(x) if is_key(x) else x, float) for x in arrays]

    return all(
        np.array_equal(a, b, equal_nan=True)
        for a, b in zip(plain(first), plain(second), strict=True)
    )
