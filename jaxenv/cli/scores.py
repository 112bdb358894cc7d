"""A run's score, as the train and eval commands report it."""

from typing import Any

import jax
import numpy as np

from jaxenv.batch.evaluate import Evaluation, evaluate
from jaxenv.cli.flags import Result
from jaxenv.core import keys
from jaxenv.learn.agent import Agent
from jaxenv.learn.ppo import Task
from jaxenv.learn.runs.run import Run
from jaxenv.learn.teams import teams_of


def score(task: Task, run: Run, episodes: int, seed: int) -> Result:
    """Evaluate each seed's agent on the same episodes. Agents that act at once are averaged."""

    @jax.jit
    def play(agent: Agent) -> Evaluation:
        key = keys.flat(jax.random.key(seed))
        return evaluate(key, task, agent, episodes, memory=agent.memory)

    seeds, spec = list(run.plan.each_seed), run.agents.spec
    played = jax.device_get([play(run.agent(each)) for each in seeds])
    by_agent = np.array([each.returns for each in played], float).reshape(len(played), episodes, -1)
    returns = by_agent.mean(axis=2)
    # With several seeds, the uncertainty that matters is that between seeds.
    samples = returns[0] if len(played) == 1 else returns.mean(axis=1)
    result: dict[str, Any] = {
        "id": run.plan.id,
        "mean_return": float(returns.mean()),
        "standard_error": float(
            samples.std(ddof=1) / len(samples) ** 0.5 if len(samples) > 1 else np.nan
        ),
        "mean_length": float(np.mean([each.lengths for each in played])),
        "episodes": episodes,
        "unfinished": int(sum((~each.finished).sum() for each in played)),
        "steps": run.steps,
        "seeds": seeds,
        "seed_returns": returns.mean(axis=1).tolist(),
    }
    lines = [
        "{id}: mean return {mean_return:.2f} +/- {standard_error:.2f} over {episodes} episodes, "
        "after {steps:,} steps".format(**result)
    ]
    if len(played) > 1:
        lines += [f"seed {s}: {r:.2f}" for s, r in zip(seeds, result["seed_returns"], strict=True)]
    if spec.teams:
        teams = teams_of(spec, separate=True)
        result["team_returns"] = {team.name: float(team.part(by_agent, 2).mean()) for team in teams}
        lines += [f"team {name}: {mean:.2f}" for name, mean in result["team_returns"].items()]
    if result["unfinished"]:
        lines.append(f"{result['unfinished']} episodes had not ended, so their returns are partial")
    return result, "\n".join(lines)
