"""Foraging and the warehouse against Jumanji's ports, at the same sizes.

The observations have the same shapes and widths, except that Jumanji's robots see 66 int32s each
and ours 71 float32s. Jumanji's warehouse restarts at every clash of robots; ours has no such end.
"""

from typing import Any

import jaxenv
from benchmarks.grids import jumanji
from benchmarks.tables import versus, versus_heading

LANES, STEPS = 1024, 32


def report() -> None:
    from jumanji.environments.routing.lbf.generator import RandomGenerator as Field
    from jumanji.environments.routing.robot_warehouse.generator import RandomGenerator as Floor

    def foraging(side: int, players: int, food: int, force_coop: bool) -> dict[str, Any]:
        field = Field(side, players, food, fov=side, force_coop=force_coop)
        name = "LevelBasedForaging-v0"
        return {"Jumanji": jumanji(name, "agents_view", LANES, generator=field, time_limit=50)}

    def warehouse(rows: int, robots: int) -> dict[str, Any]:
        floor = Floor(rows, 3, 8, robots, sensor_range=1, request_queue_size=robots)
        return {"Jumanji": jumanji("RobotWarehouse-v0", "agents_view", LANES, generator=floor)}

    versus_heading(f"Foraging and the warehouse, {LANES:,} lanes")
    for id, peers in {
        "Foraging-8x8-2p-2f-coop-v3": foraging(8, 2, 2, True),
        "Foraging-15x15-4p-3f-v3": foraging(15, 4, 3, False),
        "rware-tiny-2ag-v2": warehouse(1, 2),
        "rware-tiny-4ag-v2": warehouse(1, 4),
    }.items():
        versus(id, jaxenv.make(id), peers, LANES, STEPS, tune=True)
