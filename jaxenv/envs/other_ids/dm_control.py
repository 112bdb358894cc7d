"""The suite's names for our dm_control tasks, and the tasks of its that we lack."""

import re

from jaxenv.core.registry import registered

_NEEDS = {
    "dog": "colliding ellipsoids, and actuators with filters",
    "finger": "elliptic friction cones, and cylinders that meet capsules",
    "humanoid_CMU": "colliding ellipsoids",
    "manipulator": "elliptic friction cones, and a tendon equality",
    "quadruped": "colliding ellipsoids, and actuators with filters",
    "stacker": "elliptic friction cones, and a tendon equality",
}
_NOT_BENCHMARKS = (
    *("cartpole-three_poles", "cartpole-two_poles", "humanoid-run_pure_state"),
    *("lqr-lqr_2_1", "lqr-lqr_6_2", "point_mass-hard"),
)


def read(id: str) -> None:
    if parts := re.fullmatch(r"dm_control/((\w+)-\w+)-v0", id):
        theirs = f"With Shimmy, the original runs on the host as 'gymnasium:shimmy:{id}'"
        if parts[2] in _NEEDS:
            raise ValueError(f"{id!r} needs {_NEEDS[parts[2]]}, which our engine lacks. {theirs}")
        if parts[1] in _NOT_BENCHMARKS:
            raise ValueError(f"{id!r} is not in the benchmarking set that is built in. {theirs}")
    # Papers write cheetah-run or cheetah_run, and MuJoCo Playground CheetahRun.
    for ours in (each for each in registered() if each.startswith("dm_control/")):
        if _squeeze(id) == _squeeze(ours):
            raise ValueError(f"dm_control's task {id!r} is named {ours!r} here")


def _squeeze(id: str) -> str:
    return re.sub(r"^dm_control/|-v0$|[-_/ ]", "", id).lower()
