"""Foraging and the warehouse against Jumanji's ports, at the same sizes.

The observations have the same shapes and widths, except that Jumanji's robots see 66 int32s each
and ours 71 float32s. Jumanji's warehouse restarts at every clash of robots; ours has no such end.
"""

import jaxenv
from benchmarks.harness.baselines import make_jumanji
from benchmarks.harness.speed import SpeedTable
from benchmarks.harness.tables import Report
from jaxenv.batch.timing import Contender

LANES, STEPS = 1024, 32


def make_foraging(side: int, players: int, food: int, force_coop: bool) -> Contender:
    from jumanji.environments.routing.lbf.generator import RandomGenerator

    field = RandomGenerator(side, players, food, fov=side, force_coop=force_coop)
    name = "LevelBasedForaging-v0"
    return make_jumanji(name, LANES, "agents_view", generator=field, time_limit=50)


def make_warehouse(rows: int, robots: int) -> Contender:
    from jumanji.environments.routing.robot_warehouse.generator import RandomGenerator

    floor = RandomGenerator(rows, 3, 8, robots, sensor_range=1, request_queue_size=robots)
    return make_jumanji("RobotWarehouse-v0", LANES, "agents_view", generator=floor)


def report_speed(report: Report) -> None:
    title = f"Foraging and the warehouse, {LANES:,} lanes"
    table = SpeedTable(report, title, LANES, STEPS)
    for id, baseline in {
        "Foraging-8x8-2p-2f-coop-v3": make_foraging(8, 2, 2, True),
        "Foraging-15x15-4p-3f-v3": make_foraging(15, 4, 3, False),
        "rware-tiny-2ag-v2": make_warehouse(1, 2),
        "rware-tiny-4ag-v2": make_warehouse(1, 4),
    }.items():
        table.race_task(id, jaxenv.make(id), {"Jumanji": baseline})
