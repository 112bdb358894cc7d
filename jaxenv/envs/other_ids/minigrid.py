"""MiniGrid's ids for other sizes of the tasks that we have."""

import re
from functools import partial

from jaxenv.core.registry import Factory
from jaxenv.envs.grid import DoorKey, Empty, LavaGap

_BY_SIZE: dict[str, Factory] = {
    r"MiniGrid-DoorKey-(\d+)x\1-v0": DoorKey,
    r"MiniGrid-Empty-(\d+)x\1-v0": Empty,
    r"MiniGrid-Empty-Random-(\d+)x\1-v0": partial(Empty, agent_start_pos=None),
    r"MiniGrid-LavaGapS(\d+)-v0": LavaGap,
}


def read(id: str) -> Factory | None:
    for pattern, factory in _BY_SIZE.items():
        if parts := re.fullmatch(pattern, id):
            return partial(factory, size=int(parts[1]))
    return None
