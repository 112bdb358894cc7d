"""Random play of every id, for 10**9 steps in all: no NaN, nothing out of spec, and flat memory."""

import itertools
import resource
import time
from typing import Any

import jax
import jax.numpy as jnp

import jaxenv
from benchmarks.tables import heading, row
from jaxenv import specs

TOTAL_STEPS, LANES, SECONDS_A_TURN = 10**9, 1024, 0.5


class Soak:
    """One id's lanes, which go on from turn to turn."""

    def __init__(self, id: str) -> None:
        env = jaxenv.make(id)
        is_large = specs.size(env.spec.observation) > 5000
        self.id, self.batch, self.steps = id, jaxenv.Batch(env, 32 if is_large else LANES), 0
        self.keys = map(jax.random.key, itertools.count())
        self.now = jaxenv.RolloutState(*self.batch.reset(next(self.keys)))
        self.play = jax.jit(self._play)

    def take_a_turn(self) -> None:
        end = time.perf_counter() + SECONDS_A_TURN
        while time.perf_counter() < end:
            self.now, is_sound = self.play(next(self.keys), self.now)
            if not is_sound:
                raise AssertionError(f"{self.id} left its spec after {self.steps:,} steps")
            self.steps += 64 * self.batch.n

    def _play(self, key: jax.Array, now: jaxenv.RolloutState) -> tuple[Any, jax.Array]:
        spec, policy = self.batch.spec, jaxenv.random_policy(self.batch)

        def step(now: jaxenv.RolloutState, keys: jax.Array) -> tuple[Any, jax.Array]:
            state, ts = self.batch.step(keys[0], now.state, policy(keys[1], now.timestep))
            is_sound = specs.contains(
                (spec.observation, spec.observation, spec.reward),
                (ts.observation, ts.final_observation, ts.reward),
            )
            return jaxenv.RolloutState(state, ts), is_sound

        now, is_sound = jax.lax.scan(step, now, jax.random.split(key, (64, 2)))
        finite = [jnp.isfinite(leaf).all() for leaf in jax.tree.leaves(now)]
        return now, is_sound.all() & jnp.stack(finite).all()


def report() -> None:
    soaks, peaks = [Soak(id) for id in jaxenv.registered()], []
    while sum(soak.steps for soak in soaks) < TOTAL_STEPS or len(peaks) < 3:
        for soak in soaks:
            soak.take_a_turn()
        peaks.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
    columns = "Ids", "Steps", "Fewest for one id", "Peak memory, last round over first"
    heading("Soak: every value was finite and in its spec", *columns)
    steps = [soak.steps for soak in soaks]
    row(len(soaks), f"{sum(steps):,}", f"{min(steps):,}", f"{peaks[-1] / peaks[0]:.3f}")
