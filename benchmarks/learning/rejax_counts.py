"""The H100's kernels in one update of PPO, beside Rejax's with equal settings."""

import jax

from benchmarks.harness.counts import METHOD, Program, update_program
from benchmarks.harness.tables import Report, cell, ratio
from benchmarks.learning.rejax_ppo import make_ppo_like
from jaxenv import learn


def report_counts(report: Report) -> None:
    table = report.add_table(
        "H100: kernels in an update of PPO",
        *("Task", "jaxenv", "Rejax on gymnax", "Ratio"),
        method=f"{METHOD} Both have the sizes of our preset, and normalise what it does.",
    )
    id = "CartPole-v1"
    ppo = make_ppo_like(learn.preset(id), env=id)
    # Its first state has some integers that become floats.
    state = jax.eval_shape(lambda: ppo.train_iteration(ppo.init_state(jax.random.PRNGKey(0))))
    programs = update_program(id), Program(ppo.train_iteration, (state,), 1)
    own, theirs = (program.count()[0].kernels for program in programs)
    table.add_row(id, cell("{:,.0f}", own), cell("{:,.0f}", theirs), ratio(theirs / own))
