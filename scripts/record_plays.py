"""Record the plays that `jaxenv selftest` replays: those of the ids given, or else all missing.

Record a task only once its tests against the original pass.
"""

import dataclasses
import itertools
import sys
from typing import Any

import jax
import numpy as np

import jaxenv
from jaxenv.core.files import write_atomically
from jaxenv.testing import recordings
from jaxenv.testing.recordings import Player, Recording

TIME_LIMITS = 40, 20, 10, 5, 3
TOLERANCES = 1e-3, 1e-2  # Stiff contacts need the second.
SEEDS = range(6)
# Another device rounds otherwise. A play must bear this error in its state at every step.
ROUNDING = 4 * np.finfo(np.float32).eps
DISTURBED_PLAYS = 6
# All plays together stay under 1.5 MB. The stride shares no factor with a reading's width.
MOST_BYTES, STRIDE = 40_000, 7
# With the usual push at its start, a lander is still in the air when a play ends.
PARAMS = {f"LunarLander{kind}-v3": {"initial_random": 4000.0} for kind in ("", "Continuous")}


def record(id: str) -> Recording:
    """Return the play with the longest episodes that rounding cannot upset."""
    own_limit = jaxenv.make(id).max_steps or TIME_LIMITS[0]
    params = PARAMS.get(id, {})
    for max_steps in dict.fromkeys(min(limit, own_limit) for limit in TIME_LIMITS):
        player = Player(id, max_steps, **params)
        for tolerance, seed in itertools.product(TOLERANCES, SEEDS):
            recording = Recording(
                id, seed, max_steps, tolerance, player.by_rollout(seed), params=params
            )
            if bears_rounding(player, recording):
                return recording
    raise SystemExit(f"rounding upsets every play of {id}")


def bears_rounding(player: Player, recording: Recording) -> bool:
    generator = np.random.default_rng(0)

    def rounded_otherwise(array: Any) -> np.ndarray:
        array = np.asarray(array)
        if array.dtype.kind != "f":
            return array
        is_exact = array * 1024 == np.round(array * 1024)  # Such as a count, or a half.
        errors = generator.uniform(-ROUNDING, ROUNDING, array.shape)
        return np.where(is_exact, array, array * (1 + errors)).astype(array.dtype)

    def disturb(state: Any) -> Any:
        return state.replace(inner=jax.tree.map(rounded_otherwise, state.inner))

    plays = (
        player.by_step(recording.seed, recording.fields, disturb) for _ in range(DISTURBED_PLAYS)
    )
    stricter = dataclasses.replace(recording, tolerance=recording.tolerance / 10)
    return not any(stricter.first_mismatch("step", play) for play in plays)


def main(ids: list[str]) -> None:
    jax.config.update("jax_platforms", "cpu")
    for id in ids or sorted(set(jaxenv.registered()) - set(recordings.recorded_ids())):
        with recordings.as_recorded():
            recording = record(id)
        if len(content := recording.to_bytes()) > MOST_BYTES:
            content = recording.thin_out(STRIDE).to_bytes()
        write_atomically(recordings.path_of(id), content, overwrite=True)
        print(f"{id}: {recording.max_steps} steps to {recording.tolerance}, {len(content):,} bytes")


if __name__ == "__main__":
    main(sys.argv[1:])
