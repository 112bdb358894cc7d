"""`Env`: the rules of one episode, and how they become `reset` and `step`."""

import abc
import dataclasses
import functools
import warnings
from collections.abc import Callable
from typing import Any, Generic, final

import jax
import jax.numpy as jnp

from jaxenv.core import actions
from jaxenv.core.arrays import copied, strong, typed_key
from jaxenv.core.discarding import unless
from jaxenv.core.fields import static
from jaxenv.core.pytree import Configurable
from jaxenv.core.spelling import misspellings
from jaxenv.core.timestep import Inner, State, TimeStep
from jaxenv.core.views import UNDECLARING, View, declared_names, open_to_the_dead, view_spec
from jaxenv.specs import Box, EnvSpec, SpecError
from jaxenv.specs.env_spec import has_optional_hooks
from jaxenv.specs.masks import cast_mask
from jaxenv.specs.membership import cast
from jaxenv.specs.trees import dtype_of, structure

_FLAG = Box(0, 1, (), bool)
_LONGEST = 2**31 - 1


class Env(Configurable, abc.ABC, Generic[Inner]):
    """An environment: a frozen pytree of parameters, with pure `reset` and `step`.

    A subclass declares its parameters as annotated attributes and writes `spec`, `initial`,
    `transition` and `observe` for a single episode. The base class owns the time limit, the action
    checks and the casts to the spec's dtypes. Under `Env[MyState]`, a type checker follows the
    state through the hooks.

    Attributes:
        max_steps: The step on which an episode is truncated; `None` for no limit.
        checked: Whether to raise, under `jit` too, for an action that is out of a discrete range,
            NaN or masked, and for physics that has not converged. It costs a call to the host on
            every step.
    """

    _: dataclasses.KW_ONLY
    max_steps: int | None = static(None, at_least=1, at_most=_LONGEST)
    checked: bool = static(False)
    _keyword_only = ("max_steps", "checked")

    def __init_subclass__(cls, **kwargs: Any) -> None:
        for name, hooks in {"reset": "`initial`", "step": "`transition` and `observe`"}.items():
            if getattr(cls, name) is not getattr(Env, name):
                raise TypeError(f"{cls.__name__} overrides `{name}`, which is final; write {hooks}")
        for message in misspellings(cls):
            warnings.warn(message, stacklevel=3)
        super().__init_subclass__(**kwargs)
        # However a subclass annotates its own default, users may still switch the limit off.
        cls.__dataclass_fields__["max_steps"].type = "int | None"

    @property
    @abc.abstractmethod
    def spec(self) -> EnvSpec:
        """The specs of observation, action, reward and done. It may read static fields only."""

    @abc.abstractmethod
    def initial(self, key: jax.Array) -> Inner:
        """Return an episode's first state, as any pytree of arrays."""

    @abc.abstractmethod
    def transition(self, key: jax.Array, state: Inner, action: Any) -> tuple[Inner, Any, Any]:
        """Return the next state, the reward, and whether the task has ended."""

    @abc.abstractmethod
    def observe(self, state: Inner) -> Any:
        """Return the observation of a state."""

    def truncated(self, state: Inner) -> Any:
        """Return whether to cut the episode short for a reason other than `max_steps`."""
        return False

    def action_mask(self, state: Inner) -> Any:
        """Return which actions are allowed (True), or `None` if all are."""
        return None

    def info(self, state: Inner) -> dict[str, Any]:
        """Return extra arrays about the step that led to a state."""
        return {}

    def render(self, state: Inner) -> jax.Array:
        """Return a picture of a state, as uint8 of shape (height, width, 3)."""
        raise NotImplementedError(f"{type(self).__name__} cannot render: it has no `render` method")

    def player(self, state: Inner) -> Any:
        """Return who moves in a state. It is called only if the spec declares `players`."""
        return self._unwritten("player", state)

    def alive(self, state: Inner) -> Any:
        """Return a bool for each agent. It is called only if the spec declares `mortal`.

        `transition` gets the action spec's zero in place of a dead agent's action.
        """
        return self._unwritten("alive", state)

    def global_state(self, state: Inner) -> Any:
        """Return what a central critic sees. It is called only if the spec declares it."""
        return self._unwritten("global_state", state)

    def _check_lanes(self, per_env: dict[str, Any], n: int) -> None:
        """Raise `ValueError` if one of `n` lanes' own parameters are impossible together."""

    def _unwritten(self, hook: str, state: Inner) -> Any:
        """An env that borrows the spec of one that it holds borrows the hooks it calls for, too."""
        lenders = [
            (env, inner)
            for env in vars(self).values()
            if isinstance(env, Env) and hook in declared_names(env.spec)
            for inner in states_within(env, state)
        ]
        if len(lenders) == 1:
            return declared(lenders[0][0], hook, lenders[0][1])
        lack = f"{type(self).__name__}'s spec calls for a method `{hook}(self, state)`"
        if hook == "alive" or not has_optional_hooks(self.spec):
            raise SpecError(lack)
        cure = f"write it, or use spec.replace({UNDECLARING[hook]})"
        warnings.warn(f"{lack}, so zeros stand in for it; {cure}", stacklevel=1)
        return _zeros(getattr(view_spec(self.spec), hook))

    @final
    def reset(self, key: jax.Array) -> tuple[State[Inner], TimeStep]:
        """Start an episode."""
        state = starting(initial_state(self, typed_key(key)))
        return state, timestep(self, state)

    def reset_to(self, inner: Inner) -> tuple[State[Inner], TimeStep]:
        """Start an episode at `inner`, a state such as `initial` gives, with its clock at zero.

        Under wrappers, `inner` may be a whole `state.inner`, or the state of an env within them.
        """
        from jaxenv.core.starts import start_without_key  # It builds on wrappers, which are Envs.

        state = starting(start_without_key(self, inner))
        return state, timestep(self, state)

    @final
    def step(
        self, key: jax.Array, state: State[Inner], action: Any
    ) -> tuple[State[Inner], TimeStep]:
        """Take one step. A finished episode stays as it is and pays zero."""
        if not isinstance(state, State):
            raise TypeError(f"expected the State from reset or step, got {type(state).__name__}")
        if type(state) is not State:
            raise TypeError("this state holds the lanes of a Batch, so pass it to Batch.step")
        alive = declared(self, "alive", state.inner)
        action = actions.accept(self.spec.action, action, checked=self.checked, alive=alive)
        state, reward = advance_unless_done(self, typed_key(key), state, action)
        return state, timestep(self, state, reward)


def initial_state(env: Env, key: jax.Array) -> Any:
    if env.spec.done != _FLAG:
        raise SpecError(
            f"{type(env).__name__}'s spec declares done as {env.spec.done}, but an episode has "
            "one bool, for all its agents; leave `done` out"
        )
    return strong(env.initial(key))


def starting(inner: Any) -> State:
    # Each flag has its own buffer, so that a caller can donate the state.
    return State(inner, jnp.zeros((), jnp.int32), jnp.zeros((), bool), jnp.zeros((), bool))


def advance(env: Env, key: jax.Array, state: State, action: Any) -> tuple[State, jax.Array]:
    """Apply an accepted action to a running episode, and return its next state and reward."""
    if env.checked:
        allowed = binding_mask(env, state.inner)
        action = actions.refuse_masked(env.spec.action, action, allowed, state.done)
    return advance_unchecked(env, key, state, action)


def advance_unchecked(
    env: Env, key: jax.Array, state: State, action: Any
) -> tuple[State, jax.Array]:
    """Do as `advance` does within a wrapper, whose outermost layer has checked the action."""
    inner, reward, terminated = transition(env, key, state.inner, action)
    truncated = cast(_FLAG, env.truncated(copied(inner)), f"{type(env).__name__}'s truncated flag")
    if env.max_steps is None:
        time = state.time + (state.time < _LONGEST).astype(state.time.dtype)
    else:
        time = state.time + 1
        truncated |= time >= env.max_steps
    return State(inner, time, terminated, truncated), reward


def advance_unless_done(
    env: Env, key: jax.Array, state: State, action: Any
) -> tuple[State, jax.Array]:
    return unless(state.done, (state, _zeros(env.spec.reward)), advance, env, key, state, action)


def transition(
    env: Env, key: jax.Array, inner: Any, action: Any
) -> tuple[Any, jax.Array, jax.Array]:
    if (alive := declared(env, "alive", inner)) is not None:
        action = strong(actions.of_the_living(env.spec.action, action, alive))
    name, result = type(env).__name__, env.transition(key, *copied((inner, action)))
    if not (isinstance(result, tuple) and len(result) == 3):
        raise TypeError(f"{name}.transition must return (state, reward, terminated)")
    reward = cast(env.spec.reward, result[1], f"{name}'s reward")
    return (
        _like(inner, result[0], name),
        reward,
        cast(_FLAG, result[2], f"{name}'s terminated flag"),
    )


def observation(env: Env, inner: Any) -> Any:
    seen = env.observe(copied(inner))
    return cast(env.spec.observation, seen, f"{type(env).__name__}'s observation")


def mask(env: Env, inner: Any) -> Any:
    allowed = env.action_mask(copied(inner))
    return cast_mask(env.spec.action, allowed, f"{type(env).__name__}'s action_mask")


def binding_mask(env: Env, inner: Any) -> Any:
    return open_to_the_dead(mask(env, inner), declared(env, "alive", inner))


def declared(env: Env, name: str, inner: Any) -> Any:
    """Return the result of the hook `name` if the spec declares it, and else `None`."""
    if (spec := getattr(view_spec(env.spec), name)) is None:
        return None
    return cast(spec, hook(env, name)(copied(inner)), f"{type(env).__name__}'s {name}")


def hook(env: Env, name: str) -> Callable[[Any], Any]:
    """A wrapper may have a parameter of a hook's name, and still pass on the wrapped env's."""
    member = getattr(env, name)
    return member if callable(member) else functools.partial(env._unwritten, name)


def states_within(env: Env, state: Any) -> list[Any]:
    """Return the parts of another env's `state` that are laid out as a state of `env`."""
    outline = structure(jax.eval_shape(env.initial, jax.random.key(0)))

    def matches(part: Any) -> bool:
        return bool(structure(part) == outline)

    return list(filter(matches, jax.tree.leaves(state, is_leaf=matches)))


def view(env: Env, inner: Any) -> View:
    extras = {name: declared(env, name, inner) for name in declared_names(env.spec)}
    return View(observation(env, inner), mask(env, inner), **extras)


def info(env: Env, inner: Any) -> dict[str, Any]:
    if not isinstance(given := env.info(copied(inner)), dict):
        raise TypeError(f"{type(env).__name__}.info must return a dict, got {type(given).__name__}")
    return strong(given)


def timestep(env: Env, state: State, reward: jax.Array | None = None) -> TimeStep:
    """Return what the agent sees of `state`."""
    seen = view(env, state.inner)
    return TimeStep(
        **seen.named(),
        **seen.named("final_"),
        reward=_zeros(env.spec.reward) if reward is None else reward,
        terminated=state.terminated,
        truncated=state.truncated,
        info=info(env, state.inner),
    )


def _zeros(spec: Any) -> Any:
    return jax.tree.map(lambda leaf: jnp.zeros(leaf.shape, dtype_of(leaf)), spec)


def _like(before: Any, after: Any, name: str) -> Any:
    """Return `after` at the widths of `before`, undoing promotions such as float32 to float64."""
    cure = "`transition` must keep the structure, shapes and kinds of number that `initial` gives"
    if structure(before) != structure(after):
        raise SpecError(
            f"{name}'s state changed from {structure(before)} to {structure(after)}; {cure}"
        )

    def conform(path: Any, old: jax.Array, new: jax.Array) -> jax.Array:
        same_kind = old.dtype == new.dtype or any(
            jnp.issubdtype(old.dtype, kind) and jnp.issubdtype(new.dtype, kind)
            for kind in (jnp.floating, jnp.integer)
        )
        if old.shape != new.shape or not same_kind:
            raise SpecError(
                f"{name}'s state{jax.tree_util.keystr(path)} changed from "
                f"{old.dtype}{list(old.shape)} to {new.dtype}{list(new.shape)}; {cure}"
            )
        return new if old.dtype == new.dtype else new.astype(old.dtype)

    return jax.tree.map_with_path(conform, strong(before), strong(after))
