"""`max_steps_in_episode`, which learners read as a bound on a loop or as the length of a scan."""

from typing import Any, NoReturn

import jax

from jaxenv.core.env import Env


@jax.tree_util.register_static
class NoLimit:
    """More than any count of steps. Any number in its place would be false, or too long to scan."""

    def __gt__(self, steps: Any) -> bool:
        return True

    def __lt__(self, steps: Any) -> bool:
        return False

    __ge__, __le__ = __gt__, __lt__

    def __eq__(self, other: object) -> bool:
        return isinstance(other, NoLimit)

    def __hash__(self) -> int:
        return hash(NoLimit)

    def __index__(self) -> NoReturn:
        raise ValueError(
            "this task has no time limit, so max_steps_in_episode is no number. Choose a limit, as "
            "in jaxenv.make(id, max_steps=1000), which is where gymnax cuts most MinAtar games"
        )

    def __repr__(self) -> str:
        return "<no time limit; give the task a max_steps to have a number>"


def most_steps(env: Env) -> Any:
    """Return the time limit or else, if the task's own rules set one, its longest episode."""
    steps = env.max_steps or getattr(env, "_longest_episode", None)
    return NoLimit() if steps is None else steps
