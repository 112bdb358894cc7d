"""The ids of `rware`, which spell out their parameters."""

import re
from functools import partial

from jaxenv.core.registry import Factory
from jaxenv.envs.cooperation import Warehouse

_SHELF_BLOCKS = {"tiny": (1, 3), "small": (2, 3), "medium": (2, 5), "large": (3, 5)}
_REQUESTS_A_ROBOT = {"easy": 2, None: 1, "hard": 0.5}
_REWARD_TYPES = {"indiv": "individual", "global": "global", "twostage": "two_stage"}
# "-Nd" keeps an image from turning with its robot, and changes nothing else.
_ID = re.compile(
    r"rware(?P<image>-img|-imgdict)?(-Nd)?(?P<task>(-(?P<sight>\d+)s)?"
    r"-((?P<size>tiny|small|medium|large)|(?P<rows>\d+)x(?P<columns>\d+))(-(?P<height>\d+)h)?"
    r"-(?P<robots>\d+)ag"
    r"(-(?P<difficulty>easy|hard)|-(?P<requests>\d+)req-(?P<reward>indiv|global|twostage))?)"
    r"-v(?P<version>[0-2])"
)


def read(id: str) -> Factory | None:
    if not (parts := _ID.fullmatch(id)):
        return None
    ours = f"rware{parts['task']}-v2"
    if parts["image"]:
        raise ValueError(
            f"{id!r} shows each robot an image, which we do not offer. {ours!r} is the same "
            "warehouse, seen as a vector"
        )
    if parts["version"] != "2":
        raise ValueError(
            f"{id!r} is from a release of rware before 2.0, whose rules may differ. We follow 2.0, "
            f"where these settings are {ours!r}"
        )
    robots = int(parts["robots"])
    requests = int(parts["requests"] or robots * _REQUESTS_A_ROBOT[parts["difficulty"]])
    if not requests:
        raise ValueError(f"{id!r} requests no shelf, so it could never pay; it is not offered")
    rows, columns = _SHELF_BLOCKS.get(parts["size"]) or map(int, parts.group("rows", "columns"))
    return partial(
        Warehouse,
        n_agents=robots,
        shelf_rows=rows,
        shelf_columns=columns,
        column_height=int(parts["height"] or 8),
        sensor_range=int(parts["sight"] or 1),
        request_queue_size=requests if parts["requests"] or parts["difficulty"] else None,
        reward_type=_REWARD_TYPES[parts["reward"] or "indiv"],
    )
