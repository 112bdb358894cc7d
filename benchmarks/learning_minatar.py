"""PPO and PQN on MinAtar. It takes about two hours on two cores of a CPU."""

from benchmarks.learning import each_seed, one_seed, one_seed_heading, seeds_heading

GYMNAX_LIMITS = {"Asterix": 1000, "Breakout": 1000, "Freeway": 2500, "SpaceInvaders": 1000}
VARIANTS = {
    f"MinAtar/{game}-v1": {"sticky_action_prob": 0, "max_steps": limit}
    for game, limit in GYMNAX_LIMITS.items()
}


def report() -> None:
    seeds_heading("MinAtar, 3 seeds")
    for id, params in VARIANTS.items():
        each_seed("pqn", id, params, range(100, 103))
    each_seed("ppo", "MinAtar/Seaquest-v1", {}, range(3, 6))
    one_seed_heading("PPO on MinAtar")
    for id, params in *VARIANTS.items(), *((id, {}) for id in VARIANTS):
        one_seed(id, params, {})
