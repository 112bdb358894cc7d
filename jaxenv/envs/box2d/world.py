"""The lander on its ground, as arrays, and a whole timestep of Box2D's."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.compiler import routines
from jaxenv.core.struct import Record
from jaxenv.envs.box2d import ground, impacts, island
from jaxenv.envs.box2d.bodies import (
    ANGULAR_SLOP,
    HULL,
    LEG,
    POSITION_ROUNDS,
    SHAPES,
    VELOCITY_ROUNDS,
)
from jaxenv.envs.box2d.joints import BUILT_ANGLE, PIN, SIDES

VERTICES, EDGE_WIDTH = 11, 2.0
_STILL_SPEED, _STEPS_TO_SLEEP = 0.01, 25
_OF_HULL, _OF_A_LEG = (functools.partial(impacts.resolve_impacts, each) for each in (HULL, LEG))


class World(Record):
    """All that Box2D carries from one timestep to the next. A body is the hull or one of its legs.

    Attributes:
        heights: Those of the ground's vertices, which are 2 metres apart.
        poses: For each body, the x and y of its centre of mass, and its angle.
        velocities: Their rates.
        flags: For each body, 1 if its last contact to change began, and 0 if that ended.
        joint_impulses: For each leg, those of its pin along x and y, of its stop, and of its motor.
        vertex: For each body, that between the edges of its `slots`.
        slots: For each body, what it remembers of its contacts with two edges.
        boxes: For each body, the bounds that tell when it came near an edge.
        still: For how many timesteps no body has moved.
        asleep: Whether Box2D has found the lander to be at rest.
    """

    heights: jax.Array
    poses: jax.Array
    velocities: jax.Array
    flags: jax.Array
    joint_impulses: jax.Array
    vertex: jax.Array
    slots: jax.Array
    boxes: jax.Array
    still: jax.Array
    asleep: jax.Array

    @property
    def has_crashed(self) -> jax.Array:
        return (self.slots[0, :, ground.COUNT] > 0.5).any()

    @classmethod
    def build(cls, heights: jax.Array, x: float, y: float) -> "World":
        """Return a lander at rest at this place. As in Gymnasium, its legs are off their pins."""
        legs = [[x - side * PIN[0], y, side * BUILT_ANGLE] for side in SIDES]
        poses = np.array([[*(HULL.centre + np.array([x, y])), 0], *legs], float)
        boxes = [
            ground.make_box(shape, pose[None]) for shape, pose in zip(SHAPES, poses, strict=True)
        ]
        zeros = functools.partial(jnp.zeros, dtype=heights.dtype)
        return cls(
            heights=heights,
            poses=jnp.asarray(poses, heights.dtype),
            velocities=zeros((3, 3)),
            flags=zeros(3),
            joint_impulses=zeros((2, 4)),
            vertex=zeros(3),
            slots=zeros((3, 2, ground.SLOT_SIZE)),
            boxes=jnp.asarray(np.array(boxes, float), heights.dtype),
            still=jnp.int32(0),
            asleep=jnp.bool_(False),
        )


def advance(world: World, backend: str | None, may_touch: bool = True) -> World:
    """Make a timestep. The velocities must already hold what its forces add."""
    call = functools.partial(routines.call, backend=backend)
    vertex, vertices, slots = _find_edges(world)
    given: tuple[jax.Array, ...]
    given = world.poses, world.velocities, world.joint_impulses, vertices, slots, world.flags
    found = call(island.solve_velocities, *given, passes=VELOCITY_ROUNDS)
    velocities, joint_impulses, slots, flags = found
    given = world.poses, velocities, vertices, slots, world.boxes
    poses, boxes, slots, is_solved = call(island.solve_poses, *given, passes=POSITION_ROUNDS)

    squares = jnp.square(velocities)
    is_still = (squares[:, :2].sum(1) <= _STILL_SPEED**2) & (squares[:, 2] <= ANGULAR_SLOP**2)
    still = jnp.where(is_still.all(), world.still + 1, 0)
    asleep = (still >= _STEPS_TO_SLEEP) & (is_solved > 0.5)
    velocities = jnp.where(asleep, 0, velocities)

    if may_touch:
        sweeps = jnp.stack([jnp.where(asleep, poses, world.poses), poses], axis=1)
        given = sweeps, velocities, vertices, slots, boxes, flags
        resolve = functools.partial(call, passes=impacts.MOST_PASSES)
        hull = resolve(_OF_HULL, *(each[0] for each in given))
        legs = jax.vmap(functools.partial(resolve, _OF_A_LEG))(*(each[1:] for each in given))
        poses, velocities, slots, boxes, flags = jax.tree.map(_join, hull, legs)
    parts = poses, velocities, flags, joint_impulses, vertex, slots, boxes, still, asleep
    return World(world.heights, *parts)


def _find_edges(world: World) -> tuple[jax.Array, jax.Array, jax.Array]:
    """Return the vertex nearest to each body, it and its neighbours as points, and the slots."""
    dtype = world.heights.dtype
    vertex = jnp.clip(jnp.round(world.poses[:, 0] / EDGE_WIDTH), 1, VERTICES - 2)
    numbers = vertex[:, None] + jnp.arange(-1, 2, dtype=dtype)[None]
    heights = jnp.take(world.heights, jnp.int32(numbers), mode="clip")
    # An edge that changes sides keeps its contact.
    moved, (left, right) = (vertex - world.vertex)[:, None], jnp.unstack(world.slots, axis=1)
    slots = [
        jnp.select([moved == 0, moved == 1], [left, right]),
        jnp.select([moved == 0, moved == -1], [right, left]),
    ]
    return vertex, jnp.stack([numbers * EDGE_WIDTH, heights], axis=2), jnp.stack(slots, axis=1)


def _join(of_hull: Any, of_legs: Any) -> jax.Array:
    return jnp.concatenate([of_hull[None], of_legs])
