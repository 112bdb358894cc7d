"""Gymnasium's LunarLander on Box2D: steps recorded in it, and their replay here."""

import copy
from collections.abc import Callable
from typing import Any, NamedTuple

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.envs.box2d.ground import SLOT_SIZE
from jaxenv.envs.box2d.lunar_lander import LunarLander, LunarLanderState
from jaxenv.envs.box2d.manifolds import EDGE_IS_SIDE, POLYGON_FEATURE
from jaxenv.envs.box2d.world import EDGE_WIDTH, World

IDS = "LunarLander-v3", "LunarLanderContinuous-v3"
# The numbers of the three bodies' boxes in Box2D's tree, which follow from the order of building.
_PROXIES = 21, 23, 25

Player = Callable[[Any, np.ndarray], Any]
"""It is given the original and its observation."""


class Steps(NamedTuple):
    """Steps of the original. `touched` and `touches` count the bodies on the ground."""

    before: LunarLanderState
    action: np.ndarray
    noise: np.ndarray
    observation: np.ndarray
    reward: np.ndarray
    terminated: np.ndarray
    touched: np.ndarray
    touches: np.ndarray


def make_original(**options: Any) -> Any:
    return gymnasium.make(IDS[0], **options).unwrapped


def play_at_random(task: Any, observation: np.ndarray) -> Any:
    return task.action_space.sample()


def play_by_heuristic(task: Any, observation: np.ndarray) -> Any:
    from gymnasium.envs.box2d.lunar_lander import heuristic

    action = heuristic(task, observation)
    return np.float32(action) if task.continuous else action


def pilot(observation: jax.Array) -> jax.Array:
    """Return the discrete action that Gymnasium's `heuristic` takes."""
    x, y, right, up, angle, spin, *flags = jnp.moveaxis(observation, -1, 0)
    has_landed = sum(flags) > 0
    turn = jnp.where(has_landed, 0, (jnp.clip(x / 2 + right, -0.4, 0.4) - angle) / 2 - spin)
    rise = (jnp.where(has_landed, 0, 0.55 * abs(x) - y) - up) / 2
    return jnp.select([rise > jnp.maximum(abs(turn), 0.05), turn < -0.05, turn > 0.05], [2, 3, 1])


def read_state(task: Any, still: int = 0) -> LunarLanderState:
    """Return all that Box2D holds, but for how long it has been `still`, which it does not show."""
    bodies, broad_phase = [task.lander, *task.legs], task.world.contactManager.broadPhase
    vertex = [np.clip(np.round(body.worldCenter.x / EDGE_WIDTH), 1, 9) for body in bodies]
    joints = [leg.joint for leg in task.legs]
    arrays = (
        [*(corners[0][1] for corners in task.sky_polys), task.sky_polys[-1][1][1]],
        [[*body.worldCenter, body.angle] for body in bodies],
        [[*body.linearVelocity, body.angularVelocity] for body in bodies],
        [task.game_over, *(leg.ground_contact for leg in task.legs)],
        [[*x.GetReactionForce(1), x.GetReactionTorque(1), x.GetMotorTorque(1)] for x in joints],
        vertex,
        list(map(_read_slots, bodies, vertex)),
        [[*box.lowerBound, *box.upperBound] for box in map(broad_phase.GetFatAABB, _PROXIES)],
    )
    world = World(*map(np.float32, arrays), np.int32(still), np.bool_(not task.lander.awake))
    phases = [task.wind_idx, task.torque_idx] if task.enable_wind else [0, 0]
    return LunarLanderState(world, np.int32(phases), np.zeros(2, np.float32))


def _read_slots(body: Any, vertex: int) -> np.ndarray:
    slots = np.zeros((2, SLOT_SIZE))
    for age, edge in enumerate(reversed(body.contacts), 1):
        (left, height), _ = edge.contact.fixtureA.shape.vertices
        if height and (side := round(left / EDGE_WIDTH - vertex + 1)) in (0, 1):
            points = edge.contact.manifold.points if edge.contact.touching else []
            slots[side, :2] = age, len(points)
            for index, point in enumerate(points):
                features = point.id.cf
                id = features.indexA + POLYGON_FEATURE * features.indexB
                id += EDGE_IS_SIDE * features.typeA
                slots[side, 2 + index :: 2] = id, point.normalImpulse, point.tangentImpulse
    return slots


def record_episodes(task: Any, player: Player, episodes: int, longest: int = 1000) -> Steps:
    rows = []
    task.action_space.seed(0)
    for episode in range(episodes):
        (observation, _), still = task.reset(seed=episode), 0
        state = read_state(task)
        for _ in range(longest):
            action, noise = player(task, observation), copy.copy(task.np_random.bit_generator)
            observation, reward, terminated, *_ = task.step(action)
            before, state = state, read_state(task)
            speeds, spins = np.split(abs(state.world.velocities), [2], axis=1)
            is_still = (np.hypot(*speeds.T) <= 0.01).all() and (spins <= np.radians(2)).all()
            still = still + 1 if is_still else 0
            state = state.replace(world=state.world.replace(still=np.int32(still)))
            noise = np.float32(np.random.Generator(noise).uniform(-1, 1, 2))
            touching = (each.world.slots[:, :, 1].any(axis=1).sum() for each in (before, state))
            rows.append(Steps(before, action, noise, observation, reward, terminated, *touching))
            if terminated:
                break
    return jax.tree.map(lambda *values: np.array(values), *rows)


def record_both_ways(task: Any, episodes: int) -> Steps:
    plays = (record_episodes(task, each, episodes) for each in (play_at_random, play_by_heuristic))
    return jax.tree.map(lambda *each: np.concatenate(each), *plays)


@jax.jit
def replay_steps(env: LunarLander, steps: Steps) -> tuple[LunarLanderState, Any, Any, Any]:
    """Take each step here, and return its state, observation, reward and whether it ends."""
    after, reward, terminated = jax.vmap(env.fly)(steps.before, steps.action, steps.noise)
    return after, jax.vmap(env.observe)(after), reward, terminated


def sort_steps(steps: Steps) -> dict[str, np.ndarray]:
    """Return which steps are of each kind."""
    crashes = steps.terminated & (steps.reward < 0) & (steps.touches > 0)
    return {
        "In flight": (steps.touched == 0) & (steps.touches == 0),
        "First touch": (steps.touched == 0) & (steps.touches > 0) & ~crashes,
        "On the ground": (steps.touched > 0) & ~crashes,
        "The crash": crashes,
    }
