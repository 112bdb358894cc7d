"""`ReplayBuffer`: the latest steps of a `Batch`, as they are checked, added and drawn."""

from typing import Any, Self

import jax
import jax.numpy as jnp
from jax import lax

from jaxenv.batch.rollout import Trajectory, step_record
from jaxenv.core import actions
from jaxenv.core.params import freeze_static
from jaxenv.core.timestep import HOW_TO_UNDECLARE, TimeStep, View, view_spec
from jaxenv.data import packing, rings, tallies, views
from jaxenv.data.columns import check_unbatched, column, extras_spec, filled_with
from jaxenv.data.priorities import NO_INDEX, Priorities, importance_weights
from jaxenv.data.store import draw, positive, return_spec
from jaxenv.specs import Box, EnvSpec, SpecError, batched
from jaxenv.specs.leaves import FLAG, Leaf, Spec, integer_range
from jaxenv.specs.membership import as_array

MAX_CAPACITY = 2**29


class ReplayBuffer(rings.Rings):
    """A pure ring buffer of steps. Make one with `ReplayBuffer.empty`.

    `add` and `extend` return a new buffer, which takes over the old one's memory as the carry of a
    scan, or as a donated argument of `jax.jit`. No sample crosses the newest step. Sampling a
    buffer that holds too few steps is an error or, under `jit`, gives zeros.

    Examples:
        >>> env = jaxenv.make("CartPole-v1")
        >>> end, steps = jaxenv.rollout(key, jaxenv.Batch(env, 8), jaxenv.random_policy(env), 100)
        >>> buffer = data.ReplayBuffer.empty(env.spec, capacity=10_000, lanes=8).extend(steps)
        >>> buffer.sample_transitions(jax.random.key(1), 256).observations.shape
        (256, 4)
    """

    _priorities: Priorities | None

    @classmethod
    def empty(
        cls,
        spec: EnvSpec,
        capacity: int,
        lanes: int,
        *,
        masked: bool = False,
        sequences: bool = False,
        extras: Any = None,
        prioritised: bool = False,
        priority_exponent: Any = 0.6,
        episode_length: int = 16,
    ) -> Self:
        """Return a buffer with nothing in it.

        Args:
            spec: The env's spec. Players, deaths and global states are kept if it declares them.
            capacity: How many transitions to keep in all, rounded up to a multiple of `lanes`.
            lanes: The size of the `Batch` that will fill it.
            masked: Whether the env has action masks.
            sequences: Whether to keep terminal observations, which `sample_sequences` needs.
            extras: What is to be stored beside each action: an example from one step of one lane,
                or its spec.
            prioritised: Whether to draw steps by their priorities, and not uniformly.
            priority_exponent: A step's chance is in proportion to its priority to this power.
            episode_length: There is room for one final observation in this many steps. Each
                truncation needs one, as does each termination with `sequences`. If they come more
                often, the buffer holds fewer than `capacity` steps, and at worst half.
        """
        check_unbatched(spec)
        capacity, lanes = positive("capacity", capacity), positive("lanes", lanes)
        slots = -(-capacity // lanes)
        if (slots + 3) * lanes > MAX_CAPACITY:
            raise ValueError(f"capacity must be below {MAX_CAPACITY:,}, got {capacity:,}")
        # Three blocks more: the oldest steps' observations, one truncation in every lane, and the
        # gap at the end of a lap.
        spare_rows = slots * lanes // positive("episode_length", episode_length)
        rows, step_rows = 1 + (slots + 3) * lanes + spare_rows, 1 + slots * lanes
        held = views.held_spec(spec, view_spec(spec, masked=masked))
        words = packing.width(rings.step_spec(spec, sequences))
        return cls(
            _spec=freeze_static(spec),
            _views=views.blank_views(held, (rows,)),
            _steps=jnp.zeros((step_rows, words), jnp.uint32),
            _extras=filled_with(0, extras_spec(extras), (step_rows,), jnp),
            lanes=lanes,
            _gives_sequences=sequences,
            _blocks=jnp.zeros(slots, jnp.int32),
            _last_block=jnp.zeros((), jnp.int32),
            _next_timesteps=jnp.full(lanes, rings.KEEP_ROW, jnp.int32),
            _tallies=tallies.Tallies.empty(return_spec(spec), slots, lanes),
            _newest=jnp.zeros((), jnp.int32),
            _held=jnp.zeros((), jnp.int32),
            _has_forgotten=jnp.zeros((), bool),
            _priorities=Priorities.empty(slots * lanes, priority_exponent) if prioritised else None,
        )

    def add(
        self, timestep: TimeStep, action: Any, next_timestep: TimeStep, *, extras: Any = None
    ) -> Self:
        """Add one step of every lane: a `timestep`, the `action` on it, and the `next_timestep`.

        A lane whose observation is not the last step's successor, as after `Batch.reset`, starts a
        new episode, and the old one counts as truncated. What does not fit the spec and the lanes
        raises `SpecError`, as do `extras` that do not fit those given to `empty`.
        """
        if extras is not None and self._extras is None:
            raise SpecError("this buffer has no room for extras; make it with extras=<an example>")
        alive = timestep.alive if self.spec.mortal else None
        action = _cast_action(batched(self.spec.action, self.lanes), action, alive)
        step = step_record(timestep, action, next_timestep).replace(extras=extras)
        return _add(self, self._validate(step, (self.lanes,)))

    def extend(self, trajectory: Trajectory) -> Self:
        """Add every step of a `trajectory` of shape `(steps, lanes)`, as `add` would.

        A buffer that was made without `extras` ignores the trajectory's.
        """
        return _extend(self, self._validate(trajectory, (len(trajectory.terminated), self.lanes)))

    def with_priorities(self, indices: Any, priorities: Any) -> Self:
        """Return the buffer with new priorities for some steps that were sampled.

        Args:
            indices: From a sample. Those of steps that have since been overwritten are ignored.
            priorities: One for each index, such as its TD error. The absolute value counts, within
                1e-8 and 1e20. One that is NaN or infinite is ignored, and a repeated index takes
                its largest.
        """
        if self._priorities is None:
            raise ValueError("this buffer has no priorities; make it with prioritised=True")
        indices, priorities = as_array("indices", indices), as_array("priorities", priorities)
        if indices.dtype.kind not in "iu":
            raise TypeError(f"indices must be a sample's integers, got {indices.dtype}")
        if priorities.shape not in (indices.shape, (*indices.shape, 1)):
            raise SpecError(
                f"priorities: expected one for each index, of shape {indices.shape}, "
                f"got {priorities.shape}"
            )
        return self.replace(_priorities=_update_priorities(self._priorities, indices, priorities))

    def __repr__(self) -> str:
        return f"ReplayBuffer(capacity={self.capacity}, lanes={self.lanes}, size={self.size})"

    def _validate(self, steps: Trajectory, leading: tuple[int, ...]) -> Trajectory:
        if self._views.action_mask is None and jax.tree.leaves(steps.action_mask):
            raise ValueError("these steps have action masks; make the buffer with masked=True")
        spec, held = self.spec, views.held_spec(self.spec, self._views)
        _refuse_missing_parts(steps, held)
        extras = None
        if self._extras is not None:
            if steps.extras is None:
                raise SpecError(
                    "these steps lack the extras that the buffer was made for; "
                    "return Acted(action, extras) from the policy, or pass extras= to add"
                )
            extras = column(extras_spec(self._extras, 1), steps.extras, leading, "extras")

        def view(prefix: str) -> dict[str, Any]:
            given = View.of(steps, prefix)
            checked = views.view_column(spec, held, given, leading, lambda name: prefix + name)
            return checked.as_kwargs(prefix)

        parts = {
            "action": spec.action,
            "reward": spec.reward,
            "terminated": FLAG,
            "truncated": FLAG,
        }
        return steps.replace(
            **view(""),
            **view("next_"),
            **{name: column(parts[name], getattr(steps, name), leading, name) for name in parts},
            info={},
            extras=extras,
        )

    def _check_drawable(self, frames: int, length: int | None = None) -> None:
        if length and not self._gives_sequences:
            raise ValueError(
                "this buffer does not keep the terminal observations that sequences show; "
                "make it with sequences=True"
            )
        if frames > (self._slots + 1) // 2:
            raise ValueError(
                f"frames={frames} needs a capacity of at least {2 * frames * self.lanes} "
                f"for {self.lanes} lanes, got {self.capacity}"
            )
        if length and length + frames - 1 > self._slots:
            raise ValueError(
                f"length={length} needs a capacity of at least "
                f"{(length + frames - 1) * self.lanes} for {self.lanes} lanes, got {self.capacity}"
            )
        if isinstance(self._held, jax.core.Tracer):
            return
        if (held := int(self._held)) == 0:
            raise ValueError("the buffer is empty; add steps, and keep the buffer that add returns")
        if length and (held := held - (frames - 1) * bool(self._has_forgotten)) < length:
            raise ValueError(f"length={length} is more than the {held} steps that each lane holds")

    def _draw(self, key: jax.Array, n: int, frames: int) -> tuple[jax.Array, dict[str, Any]]:
        first = self._incomplete_slots(frames) * self.lanes
        numbers, odds = self._draw_among(key, n, first, self.size - first)
        return numbers, odds | self._indices(numbers)

    def _draw_sequences(
        self, key: jax.Array, n: int, frames: int, length: int
    ) -> tuple[jax.Array, dict[str, Any]]:
        first = self._incomplete_slots(frames) * self.lanes
        count = self.size - first - (length - 1) * self.lanes
        starts, odds = self._draw_among(key, n, first, count)
        starts = jnp.where(count > 0, starts, self.size)  # Blanks, for want of a whole sequence.
        numbers = starts[None] + self.lanes * jnp.arange(length, dtype=jnp.int32)[:, None]
        odds = {name: jnp.broadcast_to(each, numbers.shape) for name, each in odds.items()}
        return numbers, odds | self._indices(numbers)

    def _draw_among(
        self, key: jax.Array, n: int, first: Any, count: jax.Array
    ) -> tuple[jax.Array, dict[str, Any]]:
        """Return `n` of the `count` numbers from `first`, with any probabilities and weights."""
        if self._priorities is None:
            return first + draw(key, n, count), {}
        drawn, chances = self._priorities.draw(key, n, first - self.size, count)
        # Blank if there are none. That also makes any update wait for the chances to be read, where
        # XLA would else copy the whole tree.
        numbers = jnp.where(chances > 0, first + drawn, self.size)
        return numbers, {"probabilities": chances, "weights": importance_weights(chances)}

    def _indices(self, numbers: jax.Array) -> dict[str, Any]:
        if self._priorities is None:
            return {}
        indices = self._priorities.indices(numbers - self.size)
        return {"indices": jnp.where(numbers < self.size, indices, NO_INDEX)}


def _cast_action(spec: Spec, action: Any, alive: Any) -> Any:
    """Check and cast an action, but leave a traced choice that is out of range as it is.

    One env plays the nearest choice for it and another calls it illegal, and no spec says which.
    """

    def widen(leaf: Leaf) -> Box:
        if isinstance(leaf, Box):
            return leaf
        return Box(*integer_range(leaf.dtype), leaf.shape, leaf.dtype)

    actions.validate_action(spec, action, checked=False, alive=alive)
    return actions.validate_action(jax.tree.map(widen, spec), action, checked=False, alive=alive)


def _refuse_missing_parts(steps: Trajectory, held: View) -> None:
    for name in held.extras():
        for field in name, f"next_{name}":
            if getattr(steps, field) is None:
                raise SpecError(
                    f"these steps lack the {field} that the buffer's spec declares; pass it, or "
                    f"make the buffer with spec.replace({HOW_TO_UNDECLARE[name]})"
                )


@jax.jit
def _update_priorities(priorities: Priorities, indices: jax.Array, new: jax.Array) -> Priorities:
    return priorities.update(indices.ravel().astype(jnp.int32), new.ravel().astype(jnp.float32))


@jax.jit
def _extend(buffer: Any, steps: Trajectory) -> Any:
    return lax.scan(lambda buffer, step: (_add(buffer, step), None), buffer, steps)[0]


@jax.jit
def _add(buffer: Any, step: Trajectory) -> Any:
    priorities = None if buffer._priorities is None else buffer._priorities.add(buffer.lanes)
    return rings.write(buffer, step).replace(_priorities=priorities)
