"""Craftax-Classic's counts from the chips' compilers, beside Craftax's. None is a time on one."""

import jaxenv
from benchmarks.accelerators import MEASURES
from benchmarks.contenders import KEY_TYPES, craftax
from benchmarks.counts import programs
from benchmarks.counts.compilers import INSTALLED
from benchmarks.counts.programs import LANES, STEPS
from benchmarks.survival import CLASSIC, LANES_A_WORLD
from benchmarks.tables import heading, row
from jaxenv.batch.timing import looped_workload


def report() -> None:
    env, peer = jaxenv.make(CLASSIC), craftax(CLASSIC, LANES, LANES_A_WORLD)
    contenders = {"jaxenv, `rollout`": programs.rollout(env)}
    contenders["jaxenv, own scan"] = programs.own_scan(env)
    for kind in KEY_TYPES:
        workload = looped_workload(peer._replace(key_impl=kind), env.spec.action, LANES, STEPS)
        contenders[f"Craftax, a world for 16 lanes, `{kind}`"] = programs.playing(workload)
    for target in INSTALLED:
        unit, measure = MEASURES[target]
        title = f"{target}: a step of {CLASSIC}, {LANES:,} lanes"
        heading(title, "Contender", unit.capitalize(), "Waits", "Compile, s")
        for name, program in contenders.items():
            counts, seconds = program.count(target)
            row(name, f"{measure(counts):,.0f}", f"{counts.waits:g}", f"{seconds:.0f}")
