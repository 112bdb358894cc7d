"""How speed and memory change with the lanes, the steps, the devices and unrolling."""

import time
from pathlib import Path

import jax

import jaxenv
from benchmarks.harness.baselines import make_gymnax, make_pgx, make_upper_bound
from benchmarks.harness.speed import describe_race, get_rates
from benchmarks.harness.tables import Report, cell, millions, ratio
from jaxenv.batch.timing import contender, peak_bytes, race, race_workloads, rollout_workload

LANES, STEPS = 4096, 128
BASELINES = {
    "CartPole-v1": ("gymnax", lambda n: make_gymnax("CartPole-v1", n)),
    "MinAtar/Breakout-v1": ("Pgx", lambda n: make_pgx("minatar-breakout", n)),
}
CPU_LANES = 1, 16, 256, 4096, 65_536
ACCELERATOR_LANES = 1024, 4096, 16_384, 65_536, 262_144, 1_048_576
# The lanes and the steps of each task that is spread over devices.
SHARDED = {"Acrobot-v1": (4096, 128), "MinAtar/Seaquest-v1": (1024, 32)}
_MOST_OUTPUT_NUMBERS = 2**27
_SCAN = "The median round of a scan of `batch.step`, with actions drawn beforehand."


def report_batch_size(report: Report) -> None:
    """Report the speed at each number of lanes, as a table and, in a folder, as a chart."""
    sizes = CPU_LANES if jax.default_backend() == "cpu" else ACCELERATOR_LANES
    table = report.add_table(
        "Speed by the number of lanes (M steps/s)",
        *("Task", "Contender", *(f"{n:,}" for n in sizes)),
        method=_SCAN,
    )
    rates: dict[str, dict[str, list[float]]] = {}
    for id, (baseline_name, make_baseline) in BASELINES.items():
        env, races = jaxenv.make(id), []
        for n in sizes:
            fitting = _MOST_OUTPUT_NUMBERS // (n * jaxenv.specs.size(env.spec.observation))
            entries = {
                "jaxenv": contender(jaxenv.Batch(env, n)),
                baseline_name: make_baseline(n),
                "upper bound": make_upper_bound(env, n),
            }
            races.append(race(entries, env.spec.action, n, min(max(fitting, 2), STEPS), rounds=5))
        rates[id] = {name: [each[name].steps_per_second for each in races] for name in races[0]}
        for name, line in rates[id].items():
            table.add_row(id, name, *map(millions, line))
    if report.folder:
        _plot_rates(report.folder / "speed.png", sizes, rates)


def report_growth(report: Report) -> None:
    """Report how time and memory grow with ten times the lanes, and with ten times the steps."""
    table = report.add_table(
        f"Growth from {LANES:,} lanes and {STEPS} steps",
        *("Task", "Ten times the", "Time", "Memory"),
        method=f"{_SCAN} Memory is what the compiler reserves.",
    )
    for id in "CartPole-v1", "Acrobot-v1":
        env = jaxenv.make(id)
        seconds, memory = _measure_scan(env, LANES, STEPS)
        for name, sizes in {"lanes": (10 * LANES, STEPS), "steps": (LANES, 10 * STEPS)}.items():
            more_seconds, more_memory = _measure_scan(env, *sizes)
            table.add_row(id, name, ratio(more_seconds / seconds), ratio(more_memory / memory))
    short, long = (_measure_evaluation_bytes(steps) for steps in (STEPS, 10 * STEPS))
    table.add_row("`evaluate` on Pendulum-v1", "steps", None, ratio(long / short))


def report_devices(report: Report) -> None:
    """Report all devices against one, and what unrolling a rollout's loop gains."""
    mesh = jax.make_mesh((jax.device_count(),), ("lanes",), (jax.sharding.AxisType.Auto,))
    table = report.add_table(
        f"{mesh.size} devices against one (M steps/s)",
        *("Task", "Lanes", "One", "All", "Ratio", "Cores that one keeps busy"),
        method=_SCAN,
    )
    for id, (n, steps) in SHARDED.items():
        env = jaxenv.make(id)
        one, every = jaxenv.Batch(env, n), jaxenv.Batch(env, n, mesh=mesh)
        entries = {"one": contender(one), "all": contender(every)}
        rates = get_rates(race(entries, env.spec.action, n, steps))
        table.add_row(
            *(id, n, *map(millions, rates.values())),
            cell("{:.2f}x", rates["all"] / rates["one"]),
            cell("{:.2f}", _measure_busy_cores(one, steps)),
        )

    env, unrolls = jaxenv.make("CartPole-v1"), (1, 2, 4)
    table = report.add_table(
        "CartPole-v1 by steps in one pass of the loop (M steps/s)",
        *("Lanes", *map(str, unrolls)),
        method=describe_race(STEPS),
    )
    for n in 64, LANES:
        workloads = {
            str(unroll): rollout_workload(jaxenv.Batch(env, n, unroll=unroll), STEPS)
            for unroll in unrolls
        }
        rates = get_rates(race_workloads(workloads, n, STEPS, rounds=21))
        table.add_row(n, *map(millions, rates.values()))


def _plot_rates(
    path: Path, sizes: tuple[int, ...], rates: dict[str, dict[str, list[float]]]
) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 3.4), layout="constrained")
    for axes, (id, lines) in zip(figure.subplots(1, len(rates)), rates.items(), strict=True):
        for (name, line), style in zip(lines.items(), ("C0o-", "C1s-", "k:"), strict=True):
            axes.loglog(sizes, line, style, label=name)
        axes.set(title=id, xlabel="lanes", ylabel="steps a second")
        axes.legend()
    figure.savefig(path, dpi=90)


def _measure_scan(env: jaxenv.Env, n: int, steps: int) -> tuple[float, int]:
    """Return its seconds and its bytes."""
    timing = race({"": contender(jaxenv.Batch(env, n))}, env.spec.action, n, steps)[""]
    return n * steps / timing.steps_per_second, timing.peak_bytes


def _measure_evaluation_bytes(steps: int) -> int:
    env = jaxenv.make("Pendulum-v1", max_steps=steps)
    play = jax.jit(lambda key: jaxenv.evaluate(key, env, jaxenv.random_policy(env), LANES))
    return peak_bytes(play.lower(jax.random.key(0)).compile())


def _measure_busy_cores(batch: jaxenv.Batch, steps: int) -> float:
    policy, key = jaxenv.random_policy(batch), jax.random.key(0)
    play = jax.jit(lambda key: jaxenv.rollout(key, batch, policy, steps)[1].observation)
    jax.block_until_ready(play(key))
    processor, wall = time.process_time(), time.perf_counter()
    for _ in range(10):
        jax.block_until_ready(play(key))
    return (time.process_time() - processor) / (time.perf_counter() - wall)
