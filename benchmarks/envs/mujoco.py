"""The five MuJoCo walkers under random play, against EnvPool, MJX and Brax."""

import statistics
import warnings
from typing import Any

import jax
import numpy as np

import jaxenv
from benchmarks.harness import counts
from benchmarks.harness.speed import get_rates, time_vector_env
from benchmarks.harness.tables import Report, Table, cell, pair, ratio
from jaxenv.batch.timing import Contender, Timing, race_workloads, rollout_workload, scan_workload

PLANAR = "HalfCheetah-v5", "Hopper-v5", "Walker2d-v5"
WALKERS = "Ant-v5", "Humanoid-v5", *PLANAR
BACKENDS = "generalized", "positional", "spring"
LANES, STEPS, ROUNDS = 1024, 32, 15
# A step of MJX takes seconds.
SLOW_STEPS, SLOW_ROUNDS = 1, 3


def make_mjx(id: str, n: int, starts: Any = None) -> Contender:
    """Return MJX's physics alone on Gymnasium's model, from given `qpos` and `qvel` or at rest."""
    import gymnasium
    from mujoco import mjx

    original = gymnasium.make(id).unwrapped
    model, blank = mjx.put_model(original.model), mjx.make_data(original.model)

    def reset(key: jax.Array) -> Any:
        lanes = jax.vmap(lambda: blank, axis_size=n)()
        return lanes if starts is None else lanes.replace(qpos=starts.qpos, qvel=starts.qvel)

    def one_lane(data: Any, action: jax.Array) -> Any:
        start = data.replace(ctrl=action)
        return jax.lax.fori_loop(0, original.frame_skip, lambda _, d: mjx.step(model, d), start)

    def step(key: jax.Array, data: Any, action: Any) -> tuple[Any, Any]:
        data = jax.vmap(one_lane)(data, action)
        return data, (data.qpos, data.qvel)

    return Contender(reset, step)


def make_brax(name: str, backend: str, n: int) -> Contender:
    from brax import envs

    env = envs.create(name, backend=backend, batch_size=n)

    def step(key: jax.Array, state: Any, action: Any) -> tuple[Any, Any]:
        state = env.step(state, action)
        return state, (state.obs, state.reward, state.done)

    return Contender(env.reset, step)


def report_speed(report: Report) -> None:
    sizes = 1, 16, 256, LANES
    table = report.add_table(
        "MuJoCo tasks (thousands of steps/s, and ours over EnvPool's)",
        *("Task", "1 lane", *(f"{n:,} lanes" for n in sizes[1:]), "Compile, s"),
        method="Each plays at random by itself, and its median round counts. EnvPool has as many "
        f"lanes, and a thread for each core. The time to compile is that for {LANES:,} lanes.",
    )
    ratios = {}
    for id in WALKERS:
        timings = {n: _time_rollout(id, n, ROUNDS) for n in reversed(sizes)}
        rates = [(timings[n].steps_per_second, _measure_envpool(id, n)) for n in sizes]
        cells = (cell("{:,.0f}, {:.3g}x", ours / 1e3, ours / theirs) for ours, theirs in rates)
        table.add_row(id, *cells, cell("{:.1f}", timings[LANES].compile_seconds))
        ratios[id] = rates[-1][0] / rates[-1][1]
    mean = statistics.geometric_mean(ratios[id] for id in PLANAR)
    table.add_note("Geometric mean of the planar three: {:.1f}x", mean)

    table = report.add_table(
        "Ant-v5 by lanes",
        *("Lanes", "Thousands of steps/s", "Memory, MB"),
        method=f"The median round of a `rollout` of {STEPS} random steps.",
    )
    for n in 256, 4096, 16_384:
        rate, _, memory = _time_rollout("Ant-v5", n, SLOW_ROUNDS)
        table.add_row(n, cell("{:.0f}", rate / 1e3), cell("{:.3g}", memory / 1e6))


def report_jax_backend(report: Report) -> None:
    table = report.add_table(
        f"JAX's back end on a CPU, {LANES:,} lanes",
        *("Task", "Thousands of steps/s", "Over EnvPool", "Compile, s"),
        method="Each plays at random by itself, and its median round counts.",
    )
    for id in "Ant-v5", "Hopper-v5":
        rate, seconds, _ = _time_rollout(id, LANES, SLOW_ROUNDS, backend="jax")
        over = ratio(rate / _measure_envpool(id, LANES))
        table.add_row(id, cell("{:.3g}", rate / 1e3), over, cell("{:.0f}", seconds))


def report_ports(report: Report) -> None:
    table = report.add_table(
        f"Other JAX engines, {LANES:,} lanes (thousands of steps/s, and ours over it)",
        *("Task", "`rollout`", "MJX", *(f"Brax, {name}" for name in BACKENDS)),
        "Compile, s: ours / MJX's",
        method="Each plays at random by itself, and its median round counts. MJX is physics alone.",
    )
    for id in "Ant-v5", *PLANAR:
        _race_task(table, id)


def report_counts(report: Report) -> None:
    n = counts.LANES
    table = report.add_table(
        f"H100: a step of the MuJoCo tasks, {n:,} lanes (ours / MJX's)",
        *("Task", "Kernels", "Ratio", "Waits", "Bytes a lane", "Compile, s"),
        method=counts.METHOD,
    )
    for id in PLANAR:
        env = jaxenv.make(id)
        baseline = counts.baseline_program(make_mjx(id, n), env)
        ours, our_seconds = counts.rollout_program(env).count()
        theirs, their_seconds = baseline.count()
        table.add_row(
            id,
            pair("{:,.0f}", ours.kernels, theirs.kernels),
            ratio(theirs.kernels / ours.kernels),
            pair("{:g}", ours.waits, theirs.waits),
            pair("{:,.0f}", ours.traffic / n, theirs.traffic / n),
            pair("{:.0f}", our_seconds, their_seconds),
        )


def _race_task(table: Table, id: str) -> None:
    env, ours = jaxenv.make(id), _time_rollout(id, LANES, ROUNDS)
    # MJX is not reset, so it takes its few steps from states that random play reaches.
    batch = jaxenv.Batch(env, LANES)
    end, _ = jaxenv.rollout(jax.random.key(0), batch, jaxenv.random_policy(env), STEPS)
    with warnings.catch_warnings(action="ignore"):
        baselines = {"MJX": make_mjx(id, LANES, end.state.inner)}
        name = id.removesuffix("-v5").lower()
        baselines |= {backend: make_brax(name, backend, LANES) for backend in BACKENDS}
    timings = {}
    for name, baseline in baselines.items():
        steps = SLOW_STEPS if name in ("MJX", "generalized") else 4 * SLOW_STEPS
        workload = {name: scan_workload(baseline, env.spec.action, LANES, steps)}
        timings |= race_workloads(workload, LANES, steps, SLOW_ROUNDS)
    rates = get_rates(timings).values()
    table.add_row(
        id,
        cell("{:,.0f}", ours.steps_per_second / 1e3),
        *(cell("{:.3g}, {:,.0f}x", rate / 1e3, ours.steps_per_second / rate) for rate in rates),
        pair("{:.1f}", ours.compile_seconds, timings["MJX"].compile_seconds),
    )


def _time_rollout(id: str, n: int, rounds: int, backend: str | None = None) -> Timing:
    jax.clear_caches()  # So that the first time to compile includes all the tracing.
    workload = rollout_workload(jaxenv.Batch(jaxenv.make(id, backend=backend), n), STEPS)
    return race_workloads({id: workload}, n, STEPS, rounds)[id]


def _measure_envpool(id: str, n: int) -> float:
    """Return its steps a second, with a thread for each core."""
    import envpool

    pool = envpool.make_gymnasium(id, num_envs=n)
    actions = np.random.default_rng(0).uniform(-1, 1, (STEPS, n, *pool.action_space.shape))
    actions *= pool.action_space.high
    pool.reset()
    _, *seconds = (time_vector_env(pool, actions) for _ in range(1 + SLOW_ROUNDS))
    return n * STEPS / statistics.median(seconds)
