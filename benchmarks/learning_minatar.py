"""PPO on MinAtar, in gymnax's variant and as registered. It takes about 20 minutes on a CPU."""

from benchmarks.learning import one_seed, one_seed_heading

GYMNAX_LIMITS = {"Asterix": 1000, "Breakout": 1000, "Freeway": 2500, "SpaceInvaders": 1000}


def report() -> None:
    one_seed_heading("MinAtar")
    for game, limit in GYMNAX_LIMITS.items():
        one_seed(f"MinAtar/{game}-v1", {"sticky_action_prob": 0, "max_steps": limit}, {})
    for game in sorted([*GYMNAX_LIMITS, "Seaquest"]):
        one_seed(f"MinAtar/{game}-v1", {}, {})
