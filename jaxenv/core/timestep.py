"""What `reset` and `step` return."""

from typing import Any, Generic, TypeVar

import jax

from jaxenv.core.pytree import Record

Inner = TypeVar("Inner")


class State(Record, Generic[Inner]):
    """One episode's state.

    Attributes:
        inner: The state that the env's hooks take and return.
        time: The number of steps taken, as an int32 that stops at its largest value.
        terminated: Whether the task has ended the episode.
        truncated: Whether the time limit or the `truncated` hook has cut it short.
    """

    inner: Inner
    time: jax.Array
    terminated: jax.Array
    truncated: jax.Array

    @property
    def done(self) -> jax.Array:
        return self.terminated | self.truncated


class TimeStep(Record):
    """What the agent sees after a reset or a step.

    Attributes:
        observation: What to act on next. From a `Batch`, the new episode's first wherever `done`.
        final_observation: The true successor of the action just taken.
        reward: Of the step just taken; zero after `reset`.
        terminated: Whether the task ended on this step. It decides bootstrapping.
        truncated: Whether the episode was cut short on this step. Both flags may be set.
        action_mask: For `observation`; True means allowed, and `None` that everything is.
        final_action_mask: The same for `final_observation`.
        info: A dict of arrays about the step just taken. If the spec declares `players`, an entry
            "current_player" goes with `observation` instead.
        player: Who moves next, as an int32, if the spec declares `players`; else `None`.
        alive: Which agents may act next, if the spec declares `mortal`; else `None`.
        global_state: What a central critic sees, if the spec declares it; else `None`.
        final_player: The `player` that goes with `final_observation`.
        final_alive: Likewise.
        final_global_state: Likewise.
    """

    observation: Any
    final_observation: Any
    reward: Any
    terminated: jax.Array
    truncated: jax.Array
    action_mask: Any
    final_action_mask: Any
    info: dict[str, Any]
    player: Any = None
    final_player: Any = None
    alive: Any = None
    final_alive: Any = None
    global_state: Any = None
    final_global_state: Any = None

    @property
    def done(self) -> jax.Array:
        return self.terminated | self.truncated
