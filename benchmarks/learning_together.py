"""What PPO's presets learn by self-play at the board games, and with and without a central critic.

The presets were chosen with seed 0, and Connect Four's with seed 102 too.
"""

import jax

import jaxenv
from benchmarks.tables import heading, row
from jaxenv import learn

SEEDS, GAMES, EPISODES = (101, 102, 103), 4096, 256
TEAMWORK = {
    "Foraging-8x8-2p-2f-coop-v3": {},
    "rware-tiny-2ag-v2": {},
    "Overcooked-v0": {"shaping": 1},
}


def report() -> None:
    heading(
        f"Self-play: games won against random play, of {GAMES // 2:,} from each side",
        *("Game", "Steps", "Seed", "Moving first", "Moving second"),
    )
    self_play("ConnectFour-v0", (201, 202, 203))
    for id in "TicTacToe-v0", "Othello-v0", "Hex-v0", "Go-v0":
        self_play(id, SEEDS[:1])
    heading(
        f"The team's score over {EPISODES} episodes, for each seed",
        *("Task", "Steps", "Random play", "Central critic", "Without it"),
    )
    for id in TEAMWORK:
        teamwork(id)


def self_play(id: str, seeds: tuple[int, ...]) -> None:
    env, settings = jaxenv.make(id), learn.preset(id)
    for seed in seeds:
        agent, _ = learn.train(jax.random.key(seed), env, settings)
        has_won = _against_random(env, agent).returns[:, 0] > 0
        row(id, f"{settings.steps:,}", seed, *(f"{has_won[side::2].mean():.1%}" for side in (0, 1)))


def teamwork(id: str) -> None:
    env, settings, cells = jaxenv.make(id, **TEAMWORK[id]), learn.preset(id), []
    for central_critic in True, False:
        chosen = settings.replace(central_critic=central_critic)
        agents = (learn.train(jax.random.key(seed), env, chosen)[0] for seed in SEEDS)
        cells.append(", ".join(f"{_team_score(env, agent):.3g}" for agent in agents))
    row(id, f"{settings.steps:,}", f"{_team_score(env, None):.2g}", *cells)


@jax.jit
def _against_random(env: jaxenv.Env, agent: learn.Policy) -> jaxenv.Evaluation:
    return jaxenv.evaluate(jax.random.key(999), env, [agent, jaxenv.random_policy(env)], GAMES)


@jax.jit
def _team_score(env: jaxenv.Env, agent: learn.Policy | None) -> jax.Array:
    """Return the soups served, or else the sum of the agents' returns."""
    found = jaxenv.evaluate(jax.random.key(999), env, agent or jaxenv.random_policy(env), EPISODES)
    return found.measures(env).get("soups", found.mean.sum())
