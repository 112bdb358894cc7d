"""Land a craft between two flags, with three engines."""

import math
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.compiler.primitive import BACKENDS
from jaxenv.core.env import Env
from jaxenv.core.params import leaf, static
from jaxenv.core.struct import Record
from jaxenv.envs.box2d import drawing
from jaxenv.envs.box2d.bodies import HULL, PIXELS_A_METRE, TIMESTEP
from jaxenv.envs.box2d.joints import PIN
from jaxenv.envs.box2d.world import VERTICES, World, advance
from jaxenv.envs.mujoco.simulated import length
from jaxenv.ops import sin_cos
from jaxenv.specs import Box, Discrete, EnvSpec

_WIDTH, _HEIGHT = 600 / PIXELS_A_METRE, 400 / PIXELS_A_METRE
_PAD_HEIGHT = _HEIGHT / 4
_LONGEST_PHASE = 9999


class LunarLanderState(Record):
    """What persists between steps.

    Attributes:
        world: The bodies, the ground, and what Box2D remembers of their contacts.
        phases: Those of the wind and of the turbulence.
        throttles: The last step's, of the main engine and of the side ones. The sign is the side.
    """

    world: World
    phases: jax.Array
    throttles: jax.Array


class LunarLander(Env[LunarLanderState]):
    """Bring a craft to rest on its two legs, on the pad between the flags, as in Gymnasium.

    - Observation: its x and y from the pad, their rates, its angle and spin, and a flag for each
      leg that is on the ground. As in Gymnasium, a leg that slides over a vertex loses its flag.
    - Action: 0 does nothing, 1 and 3 fire a side engine, and 2 the main one. If `continuous`, it is
      the main throttle, which fires above 0, and the side one, which fires beyond 0.5 either way.
    - Reward: the gain in a potential for being near, slow, level and on its legs, less 0.3 for the
      main engine and 0.03 for a side one. A crash gives -100 instead, and coming to rest 100.
    - Start: at the top, with a random push of up to `initial_random` newtons, over a new ground.
    - End: its hull touches the ground, it leaves the picture sideways, or it comes to rest.

    The physics is that of Box2D 2.3.0, round for round. The observation's spec has no bounds, since
    a craft can leave those that Gymnasium declares.
    """

    render_fps: ClassVar[int] = 50

    continuous: bool = static(False)
    gravity: float = leaf(-10.0, at_least=-12, at_most=0)
    enable_wind: bool = static(False)
    wind_power: float = 15.0
    turbulence_power: float = 1.5
    main_engine_power: float = leaf(13.0, at_least=0)
    side_engine_power: float = leaf(0.6, at_least=0)
    initial_random: float = leaf(1000.0, at_least=0)
    backend: str | None = static(None, choices=(None, *BACKENDS))
    max_steps: int | None = 1000

    @property
    def spec(self) -> EnvSpec:
        observation = Box([-np.inf] * 6 + [0, 0], [np.inf] * 6 + [1, 1])
        return EnvSpec(observation, Box(-1, 1, (2,)) if self.continuous else Discrete(4))

    def initial(self, key: jax.Array) -> LunarLanderState:
        ground_key, push_key, wind_key = jax.random.split(key, 3)
        return self.start_from(
            jax.random.uniform(ground_key, (VERTICES + 1,), maxval=_HEIGHT / 2),
            self.initial_random * jax.random.uniform(push_key, (2,), minval=-1, maxval=1),
            jax.random.randint(wind_key, (2,), -_LONGEST_PHASE, _LONGEST_PHASE, jnp.int32),
        )

    def start_from(self, heights: jax.Array, push: jax.Array, phases: Any) -> LunarLanderState:
        """Return the start that these draws give. It is one idle step after the craft is built."""
        heights = heights.at[3:8].set(_PAD_HEIGHT)
        smooth = 0.33 * (jnp.roll(heights, 1) + heights + jnp.roll(heights, -1))[:VERTICES]
        state = LunarLanderState(World.build(smooth, _WIDTH / 2, _HEIGHT), phases, jnp.zeros(2))
        return self._advance(state, jnp.pad(push, (0, 1)) * TIMESTEP, may_touch=False)

    def transition(
        self, key: jax.Array, state: LunarLanderState, action: jax.Array
    ) -> tuple[LunarLanderState, jax.Array, jax.Array]:
        return self.fly(state, action, jax.random.uniform(key, (2,), minval=-1, maxval=1))

    def fly(
        self, state: LunarLanderState, action: jax.Array, noise: jax.Array
    ) -> tuple[LunarLanderState, jax.Array, jax.Array]:
        """Do as `transition`, given the two draws from -1 to 1 that scatter the engines' thrust."""
        throttles = self._find_throttles(action).astype(noise.dtype)
        impulse = self._fire(state.world.poses[0, 2], throttles, noise / PIXELS_A_METRE)
        after = self._advance(state.replace(throttles=throttles), impulse)
        before, now = self.observe(state), self.observe(after)
        fuel = 0.3 * throttles[0] + 0.03 * abs(throttles[1])
        is_lost, asleep = after.world.has_crashed | (abs(now[0]) >= 1), after.world.asleep
        reward = jnp.where(is_lost, -100, _find_potential(now) - _find_potential(before) - fuel)
        return after, jnp.where(asleep, 100, reward), is_lost | asleep

    def observe(self, state: LunarLanderState) -> jax.Array:
        (x, y, angle), (right, up, spin) = state.world.poses[0], state.world.velocities[0]
        sin, cos = sin_cos(angle)
        # The place is that of the hull's origin, and the velocity that of its centre of mass.
        x, y = x + HULL.centre[1] * sin, y - HULL.centre[1] * cos
        place = (x - _WIDTH / 2) / (_WIDTH / 2), (y - _PAD_HEIGHT - PIN[1]) / (_HEIGHT / 2)
        rates = right * (_WIDTH / 2 * TIMESTEP), up * (_HEIGHT / 2 * TIMESTEP)
        return jnp.stack([*place, *rates, angle, spin * (20 * TIMESTEP), *state.world.flags[1:]])

    def render(self, state: LunarLanderState) -> jax.Array:
        return drawing.draw(state.world, state.throttles, _WIDTH, _HEIGHT)

    def _find_throttles(self, action: jax.Array) -> jax.Array:
        if not self.continuous:
            left, main, right = (jnp.int32(action == each) for each in (1, 2, 3))
            return jnp.stack([main, right - left])
        main, side = jnp.clip(action, -1, 1)
        are_firing = jnp.stack([main > 0, abs(side) > 0.5])
        return jnp.where(are_firing, jnp.stack([(main + 1) / 2, side]), 0)

    def _fire(self, angle: jax.Array, throttles: jax.Array, noise: jax.Array) -> jax.Array:
        """Return the engines' impulse along x and y, and around the hull's centre of mass."""
        (sin, cos), (main, side) = sin_cos(angle), throttles
        down, left = jnp.stack([sin, -cos]), jnp.stack([-cos, -sin])
        main_jet = down * (4 / PIXELS_A_METRE + 2 * noise[0]) + left * noise[1]
        side_jet = down * noise[0] + left * (3 * noise[1] + jnp.sign(side) * 12 / PIXELS_A_METRE)
        # Gymnasium moves the side engines up by 17 pixels along x, and by 14 along y.
        lift = down * jnp.array([-17, -14], down.dtype) / PIXELS_A_METRE

        def push(jet: jax.Array, nozzle: jax.Array, power: jax.Array) -> jax.Array:
            (x, y), (right, up) = nozzle + down * HULL.centre[1], -jet * power
            return jnp.stack([right, up, x * up - y * right])

        of_main = push(main_jet, main_jet, self.main_engine_power * main)
        return of_main + push(side_jet, side_jet + lift, self.side_engine_power * abs(side))

    def _advance(
        self, state: LunarLanderState, impulse: jax.Array, may_touch: bool = True
    ) -> LunarLanderState:
        world, phases, dtype = state.world, state.phases, impulse.dtype
        if self.enable_wind:
            blows = (world.flags[1:] < 0.5).all()
            waves = jnp.sin(0.02 * phases.astype(dtype))
            waves += jnp.sin(math.pi / 100 * (phases % 200).astype(dtype))
            wind, turbulence = jnp.where(blows, jnp.tanh(waves), 0) * TIMESTEP
            impulse += jnp.stack([wind * self.wind_power, 0, turbulence * self.turbulence_power])
            phases += blows.astype(phases.dtype)
        velocities = world.velocities.at[0].add(impulse * jnp.array(list(HULL.mobility), dtype))
        velocities = velocities.at[:, 1].add(jnp.asarray(self.gravity, dtype) * TIMESTEP)
        world = advance(world.replace(velocities=velocities), self.backend, may_touch)
        return state.replace(world=world, phases=phases)


def _find_potential(observation: jax.Array) -> jax.Array:
    place, rates, (angle, _), flags = observation.reshape(4, 2)
    return 10 * flags.sum() - 100 * (length(place) + length(rates) + abs(angle))
