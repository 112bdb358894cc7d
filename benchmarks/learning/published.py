"""The best published scores that we know, each of its kind: by algorithm, or of any for `fast`."""

from typing import NamedTuple

from benchmarks.learning.trials import Trial, default_trial, fast_trials, gymnax_trials


class Published(NamedTuple):
    score: float
    source: str


_ZOO_PPO, _CLEANRL_PPO = "SB3 zoo, v3", "CleanRL, v4"
_PPO = {
    "Ant-v5": Published(1_327, _ZOO_PPO),
    "Craftax-Symbolic-v1": Published(4.97, "Craftax's scoreboard, as 2.2% of 226"),
    "HalfCheetah-v5": Published(5_819, _ZOO_PPO),
    "Hopper-v5": Published(2_410, _ZOO_PPO),
    "Humanoid-v5": Published(716, _CLEANRL_PPO),
    "LunarLander-v3": Published(242, "SB3 zoo, v2"),
    "Walker2d-v5": Published(3_479, _ZOO_PPO),
    "dm_control/cheetah-run-v0": Published(920, "SimbaV2, which is not PPO"),
}
_PGX = {"Asterix": 25, "Breakout": 50, "Freeway": 63, "Seaquest": 54, "SpaceInvaders": 150}
_AJAX = {"Asterix": 18.7, "Breakout": 70.7, "Freeway": 65.1, "SpaceInvaders": 154.7}
_SAC = {
    "HalfCheetah-v5": Published(9_635, "CleanRL, v4"),
    "Hopper-v5": Published(2_326, "SB3 zoo, v3"),
}
_ANY = {
    "Ant-v5": Published(7_429, "SimbaV2, v4"),
    "HalfCheetah-v5": Published(12_893, "CrossQ, v4"),
    "Hopper-v5": Published(4_054, "SimbaV2, v4"),
    "Humanoid-v5": Published(10_546, "SimbaV2, v4"),
    "Walker2d-v5": Published(6_938, "SimbaV2, v4"),
}
# The Stable-Baselines3 zoo's TD3, on the v3 tasks. The fast presets are to reach these.
TARGETS = {
    "Ant-v5": 5_813,
    "HalfCheetah-v5": 9_656,
    "Hopper-v5": 3_606,
    "Humanoid-v5": 5_567,
    "Walker2d-v5": 4_718,
}


def find_published(trial: Trial) -> Published | None:
    known = {
        **{each.name: _ANY[each.id] for each in fast_trials()},
        **{default_trial(id).name: figure for id, figure in _PPO.items()},
        **{Trial(id, "sac").name: figure for id, figure in _SAC.items()},
        **{
            default_trial(f"MinAtar/{game}-v1").name: Published(score, "Pgx, at 20,000,000 steps")
            for game, score in _PGX.items()
        },
        **{
            each.name: Published(score, "Ajax, gymnax's variant")
            for each, score in zip(gymnax_trials(), _AJAX.values(), strict=True)
        },
    }
    return known.get(trial.name)
