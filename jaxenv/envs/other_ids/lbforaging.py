"""The ids of `lbforaging`, which spell out their parameters."""

import re
from functools import partial

from jaxenv.core.registry import Factory
from jaxenv.envs.cooperation import Foraging

_ID = re.compile(
    r"Foraging(?P<grid>-grid)?(-(?P<sight>\d+)s)?-(?P<rows>\d+)x(?P<columns>\d+)-(?P<players>\d+)p"
    r"-(?P<food>\d+)f(?P<coop>-coop)?(?P<ind>-ind)?(?P<pen>-pen)?-v(?P<version>[0-3])"
)


def read(id: str) -> Factory | None:
    if not (parts := _ID.fullmatch(id)):
        return None
    if parts["version"] != "3":
        raise ValueError(
            f"{id!r} is from a release of lbforaging before 2.0, whose rules may differ. We follow "
            f"2.0, where these settings are '{id[:-1]}3'"
        )
    return partial(
        Foraging,
        field_size=(int(parts["rows"]), int(parts["columns"])),
        players=int(parts["players"]),
        max_num_food=int(parts["food"]),
        sight=int(parts["sight"]) if parts["sight"] else None,
        force_coop=bool(parts["coop"]),
        grid_observation=bool(parts["grid"]),
        max_food_level=1 if parts["ind"] else None,
        penalty=0.1 if parts["pen"] else 0.0,
    )
