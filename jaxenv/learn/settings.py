"""PPO's settings, and the presets for the built-in tasks."""

import tomllib
from importlib import resources
from typing import Any

from jaxenv.core.fields import leaf, static
from jaxenv.core.pytree import Configurable


class Settings(Configurable):
    """How to train. The floats are leaves, so one compiled program can `vmap` over them.

    Attributes:
        steps: The env steps to take, over all lanes, rounded up to whole updates.
        lanes: The episodes that run at once.
        rollout_steps: The steps that each lane takes between updates.
        epochs: The passes over each rollout.
        minibatches: The gradient steps in each pass.
        learning_rate: Adam's first rate, which falls linearly to zero.
        gamma: The discount.
        gae_lambda: The decay of the advantage estimate.
        clip: How far a probability ratio may move from 1 and still earn a gradient.
        entropy_weight: The weight of the entropy bonus.
        value_weight: The weight of the critic's loss.
        max_gradient_norm: The norm to which gradients are clipped.
        hidden: The widths of the layers that the actor and the critic each have.
        shared: The widths of earlier layers that they share.
        memory_size: The width of a recurrent core; 0 for none.
        activation: tanh or relu.
        convolution: Whether to convolve images and grids, or flatten them.
        normalise_observations: Whether to scale boxes by their running statistics.
        normalise_rewards: Whether to scale rewards by the size of the discounted return.
        separate_teams: Whether each of the spec's named teams gets its own network.
        greedy: Whether the trained agent takes its likeliest action, or samples.
    """

    steps: int = static(1_000_000, at_least=1)
    lanes: int = static(64, at_least=1)
    rollout_steps: int = static(64, at_least=1)
    epochs: int = static(4, at_least=1)
    minibatches: int = static(8, at_least=1)
    learning_rate: float = leaf(2e-3, at_least=0)
    gamma: float = leaf(0.99, at_least=0, at_most=1)
    gae_lambda: float = leaf(0.95, at_least=0, at_most=1)
    clip: float = leaf(0.2, above=0)
    entropy_weight: float = 0.01
    value_weight: float = leaf(0.5, at_least=0)
    max_gradient_norm: float = leaf(0.5, above=0)
    hidden: tuple[int, ...] = static((64, 64))
    shared: tuple[int, ...] = static(())
    memory_size: int = static(0, at_least=0)
    activation: str = static("tanh", choices=("tanh", "relu"))
    convolution: bool = static(True)
    normalise_observations: bool = static(True)
    normalise_rewards: bool = static(True)
    separate_teams: bool = static(True)
    greedy: bool = static(False)

    def __post_init__(self) -> None:
        for name in "hidden", "shared":
            widths = getattr(self, name)
            if not (isinstance(widths, tuple) and all(type(w) is int and w > 0 for w in widths)):
                raise ValueError(f"{name} must list positive widths, as in (64, 64), got {widths}")
        # A recurrent network trains on whole lanes, and any other on single steps.
        units = self.lanes if self.memory_size else self.steps_per_update
        if units % self.minibatches:
            what = "lanes" if self.memory_size else "lanes * rollout_steps"
            raise ValueError(f"minibatches ({self.minibatches}) must divide {what} ({units})")

    @property
    def steps_per_update(self) -> int:
        return self.lanes * self.rollout_steps

    @property
    def updates(self) -> int:
        return -(-self.steps // self.steps_per_update)


def preset(id: str, /, **changes: Any) -> Settings:
    """Return the tuned settings of a built-in task, or the defaults for any other, with changes."""
    presets = tomllib.loads(resources.files(__package__).joinpath("presets.toml").read_text())
    tuned: dict[str, Any] = {}
    for entry in presets["preset"]:
        if id in entry.pop("ids"):
            tuned |= entry
    return Settings(**tuned | changes)
