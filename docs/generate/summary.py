"""The headline figures, each worked out from the benchmarks' recorded tables."""

from statistics import geometric_mean
from typing import NamedTuple

from docs.generate.tables import describe_hardware, format_table, read_column, read_table

_CLASSIC, _GRIDS = "classic-control-4096-lanes", "grid-worlds-and-games-1024-lanes"


class Race(NamedTuple):
    """A family's ratios to its baseline, one for each task. Some baselines cannot be tuned."""

    tasks: str
    lanes: int
    baseline: str
    ratios: list[float]
    tuned_ratios: list[float] | None = None


def write_hardware() -> str:
    table = read_table(_CLASSIC)
    usual, in_grids = (each["versions"]["jax"] for each in (table, read_table(_GRIDS)))
    exception = f", or {in_grids} for the grid worlds" * (usual != in_grids)
    return f"The speeds are from {describe_hardware(table)}, with JAX {usual}{exception}."


def write_headline() -> str:
    header = "Tasks", "Parallel envs", "Baseline", "Speed-up", "Over the tuned baseline"
    return format_table(header, map(_summarise, _list_main_races()))


def write_speeds() -> str:
    header = (
        "Tasks",
        "Lanes",
        "Baseline",
        "Speed-up",
        "Over the tuned baseline",
        "In the worst task",
    )
    races = _list_main_races() + _list_other_races()
    rows = ((*_summarise(each), _times(min(each.tuned_ratios or each.ratios))) for each in races)
    return format_table(header, rows)


def write_errors() -> str:
    def largest(name: str, column: str, part: int) -> str:
        return f"{max(cell[part] for cell in read_column(name, column)):.0e}"

    wide, narrow = "float64: median, worst", "float32: median, 99%, worst"
    rows = [
        (tasks, largest(name, wide, 1), *(largest(name, narrow, part) for part in range(3)))
        for tasks, name in [
            ("MuJoCo tasks", "errors-against-mujoco"),
            ("dm_control", "errors-against-dm-control"),
        ]
    ]
    lander = (largest("errors-against-box2d", "Median, 99%, worst", part) for part in range(3))
    header = "Tasks", "float64: worst", "float32: median", "float32: 99%", "float32: worst"
    return format_table(header, [*rows, ("LunarLander", "", *lander)])


def write_kernels() -> str:
    def against_ports(tasks: str, baseline: str, subject: str) -> Race:
        return _read_race(tasks, 4096, baseline, f"h100-kernels-in-a-step-of-{subject}-4096-lanes")

    ours, plain, tuned = read_column("h100-a-step-of-craftax-symbolic-v1-4096-lanes", "Kernels")
    planar = read_column("h100-a-step-of-the-mujoco-tasks-4096-lanes", "Ratio")
    races = [
        against_ports("Classic control", "gymnax", "classic-control"),
        against_ports("MinAtar", "gymnax or Pgx", "minatar"),
        Race("Craftax", 4096, "Craftax", [plain / ours], [min(plain, tuned) / ours]),
        Race("Planar MuJoCo tasks", 4096, "MJX", planar),
    ]
    header = "Tasks", "Lanes", "Baseline", "Times fewer kernels", "Than the tuned baseline"
    return format_table(header, map(_summarise, races))


def _list_main_races() -> list[Race]:
    walkers = [ratio for _, ratio in read_column("mujoco-tasks", "1,024 lanes")]
    return [
        _read_race("Classic control", 4096, "gymnax", _CLASSIC),
        _read_race("MinAtar", 1024, "gymnax or Pgx", "minatar-1024-lanes"),
        _read_race("MiniGrid", 1024, "NAVIX or XLand-MiniGrid", _GRIDS, "MiniGrid"),
        _read_craftax("Craftax", "craftax-symbolic-v1-1024-lanes"),
        _read_race("Board games", 1024, "Pgx", "board-games-1024-lanes"),
        _read_race("Overcooked", 1024, "JaxMARL", "overcooked-1024-lanes"),
        Race("MuJoCo tasks", 1024, "EnvPool", walkers),
        Race("dm_control", 1024, "EnvPool", read_column("dm-control-1024-lanes", "Ratio")),
    ]


def _list_other_races() -> list[Race]:
    return [
        Race("LunarLander", 1024, "EnvPool", read_column("lunarlander-1024-lanes", "Ratio")),
        _read_race("Classic control", 64, "gymnax", "classic-control-64-lanes"),
        _read_race("Toy text and bsuite", 4096, "gymnax", "toy-text-and-bsuite-4096-lanes"),
        _read_race("2048", 1024, "Jumanji or Pgx", _GRIDS, "Game2048"),
        _read_race("Snake", 1024, "Jumanji", _GRIDS, "Snake"),
        _read_craftax("Craftax-Classic", "craftax-classic-symbolic-v1-1024-lanes"),
        _read_race("Foraging and RWARE", 1024, "Jumanji", "foraging-and-the-warehouse-1024-lanes"),
        _read_race("SimpleSpread", 1024, "JaxMARL", "simplespread-1024-lanes"),
    ]


def _read_race(tasks: str, lanes: int, baseline: str, name: str, prefix: str = "") -> Race:
    ratios = (read_column(name, column, prefix) for column in ("Ratio", "Tuned ratio"))
    return Race(tasks, lanes, baseline, *ratios)


def _read_craftax(tasks: str, name: str) -> Race:
    """Its table has a row for each contender, and Craftax's first has the default keys."""
    ours, theirs = (
        read_column(name, "Steps/s", "`rollout`"),
        read_column(name, "Steps/s", "Craftax"),
    )
    return Race(tasks, 1024, "Craftax", [ours[0] / theirs[0]], [ours[0] / max(theirs)])


def _summarise(race: Race) -> tuple[str, ...]:
    tuned = _times(geometric_mean(race.tuned_ratios)) if race.tuned_ratios else ""
    return race.tasks, f"{race.lanes:,}", race.baseline, _times(geometric_mean(race.ratios)), tuned


def _times(ratio: float) -> str:
    return f"{ratio:.0f}x" if ratio >= 9.95 else f"{ratio:.1f}x"
