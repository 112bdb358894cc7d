"""Other libraries' ids that are not registered here. Each is made exactly, or else explained."""

from jaxenv.core.registry import register_reader
from jaxenv.envs.other_ids import (
    bsuite,
    dm_control,
    gymnasium,
    lbforaging,
    minatar,
    minigrid,
    ports,
    rware,
)

for _library in bsuite, dm_control, gymnasium, lbforaging, minatar, minigrid, ports, rware:
    register_reader(_library.read)
