"""Parameters that are pytrees, and the dotted names that reach into them."""

from typing import Any, NamedTuple

import flax.struct
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxenv
from jaxenv import Batch, specs
from jaxenv.wrappers import EpisodeStatistics, Randomize
from tests.toys import Drift, types


class Goal(NamedTuple):
    place: Any
    pay: Any


@flax.struct.dataclass
class Plan:
    walls: Any
    goals: Any
    name: str = flax.struct.field(pytree_node=False, default="home")


PLAN = Plan(np.array([False, True]), {"near": Goal(1, 0.5), "far": (2.0, 3.0)})


class Room(jaxenv.Env):
    plan: Plan = PLAN
    wind: Drift = Drift()

    @property
    def spec(self):
        return jaxenv.EnvSpec(specs.Box(-np.inf, np.inf, (4,)), specs.Discrete(2))

    def initial(self, key):
        return jnp.zeros(())

    def transition(self, key, state, action):
        return state, 0, False

    def observe(self, state):
        plan = self.plan
        shown = plan.walls.sum(), plan.goals["near"].pay, plan.goals["far"][1], self.wind.pull
        return jnp.stack(shown, dtype=float)


def any_pay(key):
    return {"plan.goals.near.pay": 1 + jax.random.uniform(key)}


def seen(env):
    return env.reset(jax.random.key(0))[1].observation.tolist()


def test_a_dotted_name_changes_one_part_and_keeps_its_type():
    changes = {"plan.walls": [1, 1], "plan.goals.far.1": 7, "wind.pull": 2}
    changed = Room().replace(**changes)
    assert seen(changed) == [2, 0.5, 7, 2]
    assert seen(Room()) == [1, 0.5, 3, 0.5]
    assert types(changed) == types(Room())
    assert seen(jaxenv.make(f"{__name__}:Room", **changes)) == seen(changed)
    wrapped = EpisodeStatistics(Room())
    assert seen(wrapped.replace(**changes)) == seen(changed)
    assert seen(wrapped.replace(**{"env.wind.pull": 4}))[3] == 4


def test_a_part_wins_over_its_whole_in_any_order():
    whole = PLAN.replace(walls=np.zeros(2, bool))
    assert seen(Room().replace(**{"plan.goals.far.1": 9, "plan": whole})) == [0, 0.5, 9, 0.5]


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("plan.wall", [1, 1], "did you mean 'walls'"),
        ("plans.walls", [1, 1], "did you mean 'plan'"),
        ("plan.walls.left", 1, "has no parts"),
        ("plan.goals.near.place", 0.5, r"place.* must be of type int32"),
        ("plan.goals.near.pay", np.nan, "must not be NaN"),
        ("plan.goals.near.pay", "much", "number.*'much'"),
        ("wind.spread", -1, "must be above 0"),
    ],
)
def test_a_wrong_part_is_refused(name, value, message):
    for env in Room(), EpisodeStatistics(Room()):
        with pytest.raises((TypeError, ValueError), match=message):
            env.replace(**{name: value})
        with pytest.raises((TypeError, ValueError), match=message):
            Batch(env, 1, per_env={name: [value]})


def test_each_lane_gets_a_whole_tree_or_a_part(key):
    plans = [PLAN, PLAN.replace(walls=np.ones(2, bool))]
    stacked = jax.tree.map(lambda *parts: np.stack(parts), *plans)
    for given in plans, stacked:
        per_env = {"plan": given, "plan.goals.far.1": [4, 5], "wind.pull": [6, 7]}
        timestep = Batch(Room(), 2, per_env=per_env).reset(key)[1]
        assert timestep.observation.tolist() == [[1, 0.5, 4, 6], [2, 0.5, 5, 7]]
    with pytest.raises(ValueError, match="one value a lane"):
        Batch(Room(), 3, per_env={"plan": stacked})
    with pytest.raises(ValueError, match=r"plan\.walls' must have one shape"):
        Batch(Room(), 2, per_env={"plan": [PLAN, PLAN.replace(walls=np.ones(3, bool))]})
    with pytest.raises(ValueError, match="static"):
        Batch(Room(), 2, per_env={"wind.shift": [0, 1]})


def test_randomize_draws_a_part_and_guards_only_that(key):
    env = Randomize(Room(), any_pay)
    timestep = Batch(env, 2).reset(key)[1]
    pay = timestep.info["parameters"]["plan.goals.near.pay"]
    assert timestep.observation[:, 1].tolist() == pay.tolist()
    assert 1 < pay[0] != pay[1]
    assert seen(env.replace(**{"plan.walls": [0, 0]}))[0] == 0
    for outer in env, Randomize(Room(), lambda key: {"plan": PLAN}):
        with pytest.raises(ValueError, match="would have no effect"):
            outer.replace(**{"plan.goals.near.pay": 3})
