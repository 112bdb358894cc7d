"""The DeepMind Control Suite's tasks: their speed against EnvPool, and their errors."""

import statistics
import time

import jax
import numpy as np

import jaxenv
from benchmarks.checks import dm_control_reference as reference
from benchmarks.harness.speed import time_vector_env
from benchmarks.harness.tables import Report, cell, ratio, series
from jaxenv.batch.timing import rollout_workload

HEADLINE = "cheetah-run", "walker-walk", "hopper-stand", "humanoid-stand"
LANES, STEPS = 1024, 25
# Each of EnvPool's envs takes 12 MB, and 1,024 of them step no faster than a few do.
POOL_SIZE, POOL_ROUNDS = 64, 8
# By then a body that starts in the air has fallen, as it has for most of an episode.
STEPS_TO_FALL = 50
COMPARED_STEPS = 2000


def report_speed(report: Report) -> None:
    table = report.add_table(
        f"dm_control, {LANES:,} lanes (thousands of steps/s)",
        *("Task", "`rollout`", "EnvPool", "Ratio", "Compile, s"),
        method="Random play. Ours is a whole episode with its reset. EnvPool has a thread for each "
        f"core and {POOL_SIZE} envs. Its rate is the best of {POOL_ROUNDS} rounds of {STEPS} steps "
        f"with no reset, after {STEPS_TO_FALL} steps. Tasks of one domain share compiled physics.",
    )
    ratios = {}
    for id in reference.IDS:
        name = _shorten(id)
        (ours, seconds), theirs = _time_an_episode(id), _measure_envpool(name)
        ratios[name] = ours / theirs
        rates = (cell("{:,.0f}", each / 1e3) for each in (ours, theirs))
        table.add_row(name, *rates, ratio(ours / theirs), cell("{:.1f}", seconds))
    mean = statistics.geometric_mean(ratios[name] for name in HEADLINE)
    table.add_note(f"Geometric mean of {', '.join(HEADLINE)}: {{:.1f}}x", mean)


def report_errors(report: Report) -> None:
    table = report.add_table(
        f"Errors against dm_control (the largest, in {6 * COMPARED_STEPS:,} steps)",
        *("Task", "float64: median, worst", "float32: median, 99%, worst"),
        *("Reward in float32: 99.9%, worst", "Not converged"),
        method="Each step starts from the suite's own state, whose solver runs until it can do no "
        "better. Three kinds of random play each run with the usual parameters and others.",
    )
    for id in reference.IDS:
        usual, other = (reference.make_original(id, exact=True) for _ in range(2))
        changes = reference.randomise_parameters(jaxenv.make(id), other)
        ones = {name: np.ones_like(each) for name, each in changes.items() if "scale" in name}
        played = [reference.record_mixed_play(id, x, COMPARED_STEPS, 250) for x in (usual, other)]
        cells, unconverged = [], 0
        for x64, quantiles in (True, (0.5, 1)), (False, (0.5, 0.99, 1)):
            errors, rewards = [], []
            with jax.enable_x64(x64):
                for parameters, steps in zip((ones, changes), played, strict=True):
                    inner, timestep = reference.replay_steps(jaxenv.make(id, **parameters), steps)
                    errors.append(reference.measure_errors(inner, steps))
                    rewards.append(abs(np.asarray(timestep.reward) - steps.reward))
                    unconverged += int(np.sum(~timestep.info["converged"]))
            cells.append(series("{:.0e}", np.quantile(errors, quantiles)))
        cells.append(series("{:.0e}", np.quantile(rewards, (0.999, 1))))
        table.add_row(_shorten(id), *cells, unconverged)


def _shorten(id: str) -> str:
    return id.removeprefix(reference.PREFIX).removesuffix("-v0")


def _time_an_episode(id: str) -> tuple[float, float]:
    """Return the steps a second, and the seconds to compile."""
    env, key = jaxenv.make(id), jax.random.key(0)
    begin, play, *_ = rollout_workload(jaxenv.Batch(env, LANES), STEPS)
    began = time.perf_counter()
    play = jax.jit(play).lower(key, jax.eval_shape(begin, key)).compile()
    compiling = time.perf_counter() - began
    state, keys = jax.jit(begin)(key), list(jax.random.split(key, env.max_steps // STEPS))
    jax.block_until_ready(play(key, state))
    began = time.perf_counter()
    for each in keys:
        state, _ = jax.block_until_ready(play(each, state))
    return LANES * env.max_steps / (time.perf_counter() - began), compiling


def _measure_envpool(name: str) -> float:
    import envpool

    words = name.replace("_", "-").split("-")
    pool = envpool.make_gymnasium("".join(map(str.capitalize, words)) + "-v1", num_envs=POOL_SIZE)
    shape = STEPS_TO_FALL + POOL_ROUNDS * STEPS, POOL_SIZE, *pool.action_space.shape
    falling, timed = np.split(np.random.default_rng(0).uniform(-1, 1, shape), [STEPS_TO_FALL])
    pool.reset()
    time_vector_env(pool, falling)
    rounds = [time_vector_env(pool, actions) for actions in np.split(timed, POOL_ROUNDS)]
    return POOL_SIZE * STEPS / min(rounds)
