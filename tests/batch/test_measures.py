"""A task's own measures of the episodes that `evaluate` plays."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxenv
from jaxenv import specs


class Walk(jaxenv.Env):
    goal: int = 3

    @property
    def spec(self):
        return jaxenv.EnvSpec(specs.Box(0, 1), specs.Discrete(2))

    def initial(self, key):
        return jnp.int32(0)

    def transition(self, key, state, action):
        return state + 1, 0.0, state + 1 >= self.goal

    def observe(self, state):
        return 0.0

    def info(self, state):
        return {"walked": state}


class MeasuredWalk(jaxenv.Measured, Walk):
    def measures(self, info):
        return {"mean": info["walked"].mean(), "farthest": info["walked"].max()}


def played(key, env, **options):
    goals = {"goal": np.array([1, 2, 9])}
    return jaxenv.evaluate(key, env, jaxenv.random_policy(env), 3, per_env=goals, **options)


def measured(key, env, **options):
    return played(key, env, **options).measures(env)


def test_they_come_from_the_last_info_of_each_episode_even_if_it_is_cut(key):
    assert measured(key, MeasuredWalk()) == {"mean": 4, "farthest": 9}
    assert measured(key, MeasuredWalk(), max_steps=3) == {"mean": 2, "farthest": 3}


def test_evaluations_can_be_joined_before_they_are_measured(key):
    env = MeasuredWalk()
    parts = played(key, env), played(key, env, max_steps=3)
    joined = jax.tree.map(lambda *rows: jnp.concatenate(rows), *parts)
    assert joined.measures(env) == {"mean": 3, "farthest": 9}


def test_they_pass_through_wrappers_which_may_add_their_own(key):
    class Doubled(jaxenv.Measured, jaxenv.Wrapper):
        def measures(self, info):
            return {"mean": 2 * info["walked"].mean(), "constant": 1}

    env = jaxenv.wrappers.FrameStack(Doubled(MeasuredWalk()), 2)
    found = jax.jit(jax.vmap(lambda key: played(key, env)))(jax.random.split(key, 2)).measures(env)
    assert jax.tree.map(list, found) == {"mean": [8, 8], "farthest": [9, 9], "constant": [1, 1]}


def test_a_method_of_that_name_is_left_alone_without_the_base_class(key):
    class Surveyor(Walk):
        def measures(self):
            raise AssertionError

    assert measured(key, Surveyor()) == {}


@pytest.mark.parametrize(
    ("result", "complaint"),
    [(lambda info: info, r"got shape \(3,\) for 'walked'"), (len, "must return a dict, got int")],
)
def test_anything_but_named_numbers_is_refused(key, result, complaint):
    class Careless(jaxenv.Measured, Walk):
        measures = staticmethod(result)

    with pytest.raises((TypeError, jaxenv.SpecError), match=complaint):
        measured(key, Careless())
