"""Cost against batch size, as a table and a chart."""

import jax

import jaxenv
from benchmarks import tables
from benchmarks.contenders import floor, gymnax, pgx
from benchmarks.tables import heading, millions, row
from jaxenv.batch.timing import contender, race

PEERS = {
    "CartPole-v1": ("gymnax", lambda n: gymnax("CartPole-v1", n)),
    "MinAtar/Breakout-v1": ("Pgx", lambda n: pgx("minatar-breakout", n)),
}
CPU_LANES = 1, 16, 256, 4096, 65_536
ACCELERATOR_LANES = 1024, 4096, 16_384, 65_536, 262_144, 1_048_576
_MOST_OUTPUT_NUMBERS = 2**27


def report() -> None:
    sizes = CPU_LANES if jax.default_backend() == "cpu" else ACCELERATOR_LANES
    heading("M steps/s by the number of lanes", "Task", "Contender", *(f"{n:,}" for n in sizes))
    rates: dict[str, dict[str, list[float]]] = {}
    for id, (peer_name, peer) in PEERS.items():
        env, races = jaxenv.make(id), []
        for n in sizes:
            fitting = _MOST_OUTPUT_NUMBERS // (n * jaxenv.specs.size(env.spec.observation))
            entries = {"jaxenv": contender(jaxenv.Batch(env, n)), peer_name: peer(n)}
            entries["write-only floor"] = floor(env, n)
            races.append(race(entries, env.spec.action, n, min(max(fitting, 2), 128), rounds=5))
        rates[id] = {name: [each[name].steps_per_second for each in races] for name in races[0]}
        for name, line in rates[id].items():
            row(id, name, *map(millions, line))
    if tables.folder:
        _draw(sizes, rates)


def _draw(sizes: tuple[int, ...], rates: dict[str, dict[str, list[float]]]) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 3.4), layout="constrained")
    for axes, (id, lines) in zip(figure.subplots(1, len(rates)), rates.items(), strict=True):
        for (name, line), style in zip(lines.items(), ("C0o-", "C1s-", "k:"), strict=True):
            axes.loglog(sizes, line, style, label=name)
        axes.set(title=id, xlabel="lanes", ylabel="steps a second")
        axes.legend()
    tables.folder.mkdir(parents=True, exist_ok=True)
    figure.savefig(tables.folder / "speed.png", dpi=90)
