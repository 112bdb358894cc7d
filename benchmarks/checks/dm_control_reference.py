"""The DeepMind Control Suite itself: steps recorded in it, and their replay here."""

import logging
import os
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import mujoco
import numpy as np

import jaxenv

os.environ.setdefault("MUJOCO_GL", "disable")  # Nothing is rendered there.
logging.getLogger("absl").setLevel(logging.ERROR)

PREFIX = "dm_control/"
IDS = [id for id in jaxenv.registered() if id.startswith(PREFIX)]
# How many numbers of the geom "target" a start draws.
_TARGETS = {"fish-swim": 3, "reacher": 2, "swimmer": 2}

Player = Callable[[dict[str, np.ndarray]], np.ndarray]


class Steps(NamedTuple):
    """Steps of an original. `before` has the arguments of `state_at`, and `after` its result."""

    before: dict[str, np.ndarray]
    action: np.ndarray
    after: np.ndarray
    observation: dict[str, np.ndarray]
    reward: np.ndarray
    contacts: np.ndarray


def make_original(id: str, seed: int = 0, exact: bool = False) -> Any:
    """With `exact`, its solver runs until it converges. As shipped it stops within 1e-8 of that."""
    from dm_control import suite

    domain, task, _ = id.removeprefix(PREFIX).split("-")
    original = suite.load(domain, task, task_kwargs={"random": seed})
    if exact:
        options = original.physics.model.opt
        options.tolerance, options.ls_tolerance, options.ls_iterations = 0, 1e-12, 200
    return original


def read_state(id: str, original: Any) -> dict[str, np.ndarray]:
    physics = original.physics
    state = {"qpos": physics.data.qpos.copy(), "qvel": physics.data.qvel.copy()}
    for name, size in _TARGETS.items():
        if id.startswith(PREFIX + name):
            state["target"] = physics.named.model.geom_pos["target"][:size].copy()
    return state


def make_random_player(original: Any, size: float = 1, hold: int = 1) -> Player:
    rng, shape, held = np.random.default_rng(hold), original.action_spec().shape, []

    def play(observation: Any) -> np.ndarray:
        if not held:
            held.extend([rng.uniform(-size, size, shape)] * hold)
        return held.pop()

    return play


def make_agent_player(agent: Any) -> Player:
    act = jax.jit(lambda observation: agent.act(jax.random.key(0), observation))
    return lambda seen: np.asarray(act({name: np.float32(each) for name, each in seen.items()}))


def record_steps(id: str, original: Any, players: list[Player], steps: int, episode: int) -> Steps:
    rows = []
    for player in players:
        for time in range(steps):
            if time % episode == 0:
                timestep = original.reset()
            before, action = read_state(id, original), np.float32(player(timestep.observation))
            timestep, data = original.step(action), original.physics.data
            seen, after = dict(timestep.observation), np.concatenate([data.qpos, data.qvel])
            rows.append(Steps(before, action, after, seen, timestep.reward, data.ncon))
    return jax.tree.map(lambda *values: np.array(values), *rows)


def record_mixed_play(id: str, original: Any, steps: int, episode: int) -> Steps:
    """Return random play, controls past their limit, and controls that are held."""
    ways = (1, 1), (1.5, 3), (1, 25)
    players = [make_random_player(original, *way) for way in ways]
    return record_steps(id, original, players, steps, episode)


@jax.jit
def replay_steps(env: Any, steps: Steps) -> tuple[Any, jaxenv.TimeStep]:
    """Take each step here, from the original's state."""

    def step(before: dict[str, jax.Array], action: jax.Array) -> tuple[Any, jaxenv.TimeStep]:
        start, _ = env.reset_to(env.state_at(**before))
        state, timestep = env.step(jax.random.key(0), start, action)
        return state.inner, timestep

    return jax.vmap(step)(steps.before, steps.action)


def measure_errors(inner: Any, steps: Steps) -> np.ndarray:
    """Return each step's largest error in a position or a velocity."""
    return abs(np.hstack([inner.qpos, inner.qvel]) - steps.after).max(axis=1)


def randomise_parameters(env: Any, original: Any) -> dict[str, Any]:
    """Change every physical parameter of an original, and return ours that match it."""
    model, rng = original.physics.model.ptr, np.random.default_rng(0)
    sizes = {"mass_scale": model.nbody, "damping_scale": model.nv, "gear_scale": model.nu}
    sizes |= {"friction_scale": model.ngeom} if hasattr(env, "friction_scale") else {}
    ours: dict[str, Any] = {name: rng.uniform(0.7, 1.4, size) for name, size in sizes.items()}
    model.body_mass[:] *= ours["mass_scale"]
    model.body_inertia[:] *= ours["mass_scale"][:, None]
    model.dof_damping[:] *= ours["damping_scale"]
    for parameters in model.actuator_gainprm, model.actuator_biasprm:
        parameters *= ours["gear_scale"][:, None]
    model.geom_friction[:, 0] *= ours.get("friction_scale", 1)
    model.opt.gravity[2] = -7.0
    mujoco.mj_setConst(model, original.physics.data.ptr)
    return ours | {"gravity": 7.0}


def play_episodes(id: str, player: Player, episodes: int) -> np.ndarray:
    """Return the score of each of some episodes in the original."""
    original, totals = make_original(id), np.zeros(episodes)
    for episode in range(episodes):
        timestep = original.reset()
        while not timestep.last():
            timestep = original.step(player(timestep.observation))
            totals[episode] += timestep.reward
    return totals
