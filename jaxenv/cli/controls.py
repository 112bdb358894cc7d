"""From what a person types to their part of an action."""

import math
import re
from typing import Any

import jax
import numpy as np

from jaxenv.core.env import Env
from jaxenv.envs.boards import notation
from jaxenv.envs.boards.game import BoardGame
from jaxenv.specs import Box
from jaxenv.specs.masks import leaf_masks
from jaxenv.specs.trees import filled, leaves

_MOST_LISTED = 12


class Controls:
    """An action is typed as a number for each of its choices, or as the name of a move."""

    def __init__(self, env: Env, seat: int) -> None:
        self.spec = env.spec.action
        if boxes := [leaf for leaf in leaves(self.spec) if isinstance(leaf, Box)]:
            raise ValueError(f"play needs discrete actions, and this task takes a {boxes[0]}")
        self.own = (seat,) if env.spec.agents else ()
        self.names = notation.move_names(env) if isinstance(env, BoardGame) else []

    def options(self, mask: Any) -> list[list[int]]:
        """Return, for each number to be typed, the values that are allowed."""
        found = []
        for leaf, part in zip(leaves(self.spec), leaf_masks(self.spec, mask), strict=True):
            sizes = np.broadcast_to(leaf.bounds[1] + 1, leaf.shape)
            for place in np.ndindex(leaf.shape[len(self.own) :]):
                at = *self.own, *place
                if part is None:
                    found.append(list(range(sizes[at])))
                else:
                    flags = part[at[-1]][at[:-1]] if isinstance(part, tuple) else part[at]
                    found.append(np.flatnonzero(flags).tolist())
        return found

    def hint(self, options: list[list[int]]) -> str:
        def listed(values: list[int]) -> str:
            names = list(map(self.name, values))
            if len(names) > _MOST_LISTED:
                names[_MOST_LISTED - 2 : -1] = ["..."]
            return " ".join(names)

        return ", then ".join(map(listed, options))

    def name(self, number: int) -> str:
        return self.names[number] if self.names else str(number)

    def read(self, text: str, options: list[list[int]]) -> list[int]:
        """Return the numbers that were typed, or raise a `ValueError` that says what is wrong."""
        words = re.findall(r"[^\s,]+", text.lower())
        if "".join(words) in self.names:
            words = [str(self.names.index("".join(words)))]
        elif self.names:  # A bare number would be taken for a row, or a column counted from 1.
            raise ValueError("that is no move")
        if len(words) != len(options) or not all(re.fullmatch(r"\d{1,9}", word) for word in words):
            raise ValueError(f"type {len(options)} number{'s' * (len(options) > 1)}")
        if any(int(word) not in allowed for word, allowed in zip(words, options, strict=True)):
            raise ValueError("that is not allowed now")
        return list(map(int, words))

    def joined(self, numbers: list[int], others: Any) -> Any:
        """Return the action that `others` is, with these numbers as the person's part."""
        parts = [np.array(part) for part in jax.tree.leaves(others)]
        for part in parts:
            shape = part.shape[len(self.own) :]
            part[self.own] = np.reshape(numbers[: math.prod(shape)], shape)
            numbers = numbers[math.prod(shape) :]
        return filled(self.spec, parts)
