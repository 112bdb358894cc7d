"""What `reset` and `step` return."""

from typing import Any

import jax

from jaxenv.core.pytree import Record


class State(Record):
    """One episode's state.

    Attributes:
        inner: The state that the env's hooks take and return.
        time: The number of steps taken, as an int32 that stops at its largest value.
        terminated: Whether the task has ended the episode.
        truncated: Whether the time limit or the `truncated` hook has cut it short.
    """

    inner: Any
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
        info: A dict of arrays about the step just taken.
    """

    observation: Any
    final_observation: Any
    reward: Any
    terminated: jax.Array
    truncated: jax.Array
    action_mask: Any
    final_action_mask: Any
    info: dict[str, Any]

    @property
    def done(self) -> jax.Array:
        return self.terminated | self.truncated
