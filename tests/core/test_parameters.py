"""Envs as pytrees, and the registry."""

import dataclasses

import cloudpickle
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxenv
from jaxenv.core import registry
from jaxenv.envs import CartPole
from tests.toys import Clock, Drift


def test_equal_static_fields_share_one_trace(key):
    traces = []

    @jax.jit
    def reset(env):
        traces.append(env)
        return env.reset(key)[1].observation

    spreads = [2, 2.0, np.float32(2), np.float64(2), jnp.asarray(2.0), np.array(2)]
    starts = [reset(Drift(spread=spread, shift=0)) for spread in spreads]
    assert starts == [2 * reset(Drift().replace(spread=1))] * 6
    assert len(traces) == 1
    reset(Drift(shift=1))
    assert len(traces) == 2


def test_leaves_can_be_mapped_and_differentiated(key):
    def start(env):
        return env.reset(key)[1].observation

    unit = start(Drift())
    assert jax.vmap(lambda s: start(Drift(spread=s)))(jnp.array([1, 2])).tolist() == [
        unit,
        2 * unit,
    ]
    assert jax.grad(start)(Drift()).spread == unit


def test_an_env_is_frozen():
    with pytest.raises(dataclasses.FrozenInstanceError):
        CartPole().gravity = 1.6


@pytest.mark.parametrize(
    ("params", "error", "message"),
    [
        ({"gravty": 1}, TypeError, "did you mean 'gravity'"),
        ({"length": 0}, ValueError, "length must be above 0"),
        ({"masscart": np.array([1, -1])}, ValueError, "masscart must be above 0"),
        ({"gravity": np.nan}, ValueError, "NaN"),
        ({"gravity": "9.8"}, ValueError, "must be a number"),
        ({"gravity": None}, ValueError, "must be a number"),
        ({"max_steps": 0}, ValueError, "max_steps must be at least 1"),
        ({"max_steps": 2.5}, ValueError, "must be of type int"),
        ({"checked": "false"}, ValueError, "must be of type bool"),
        ({"kinematics_integrator": "rk4"}, ValueError, "must be one of"),
    ],
)
def test_bad_parameters_are_refused(params, error, message):
    with pytest.raises(error, match=message):
        jaxenv.make("CartPole-v1", **params)
    with pytest.raises(error, match=message):
        CartPole().replace(**params)


def test_a_static_field_cannot_be_traced():
    with pytest.raises(TypeError, match="x_threshold is static"):
        jax.jit(lambda x: CartPole(x_threshold=x))(1.0)


def test_an_authors_own_check_applies_to_concrete_values_only():
    class Ordered(Drift):
        def __post_init__(self):
            if self.pull > self.spread:
                raise ValueError("pull exceeds spread")

    with pytest.raises(ValueError, match="pull exceeds"):
        Ordered().replace(pull=2)
    assert jax.jit(lambda pull: Ordered(pull=pull))(2.0).pull == 2


def test_a_subclass_keeps_static_and_limits_when_it_changes_a_default():
    class Long(Drift):
        spread: float = 3.0
        max_steps: int = 100

    assert jax.tree.leaves(Long()) == [3.0, 0.5]
    assert Long(max_steps=None).max_steps is None
    with pytest.raises(ValueError, match="above 0"):
        Long(-1)


def test_a_default_without_an_annotation_is_refused():
    with pytest.raises(TypeError, match="write `gravity: float"):

        class Moon(CartPole):
            gravity = 1.6


@pytest.mark.parametrize("name", ["reset", "step"])
def test_reset_and_step_are_final(name):
    with pytest.raises(TypeError, match=f"overrides `{name}`"):
        type("Mine", (Clock,), {name: lambda self: None})


def test_tables_are_leaves_and_static_fields_must_hash():
    class Tabled(Clock):
        table: jax.Array = np.array([5, 6, 7])
        layout: tuple = jaxenv.static(())
        name: object = 0

    assert jax.jit(lambda i: Tabled().table[i])(1) == 6
    assert Tabled(layout=[[1], [2]]).layout == ((1,), (2,))
    with pytest.raises(TypeError, match="must be hashable"):
        Tabled(layout=np.zeros(2))
    with pytest.raises(TypeError, match=r"declare it with `jaxenv\.static`"):
        Tabled(name="text")


@pytest.mark.parametrize("typed", ["CartPol-v1", "cartpole", "Cartpole-v1 "])
def test_an_unknown_id_suggests_the_nearest(typed):
    with pytest.raises(ValueError, match="did you mean 'CartPole-v1'"):
        jaxenv.make(typed)


def test_register(monkeypatch):
    monkeypatch.setattr(registry, "_factories", {})
    jaxenv.register("Drift-v0", Drift)
    jaxenv.register("Clock-v0", Clock)
    assert jaxenv.registered() == ["Clock-v0", "Drift-v0"]
    assert jaxenv.make("Drift-v0", pull=3).pull == 3
    with pytest.raises(ValueError, match="already registered"):
        jaxenv.register("Drift-v0", Clock)


def test_an_env_whose_class_is_sent_to_a_worker_keeps_its_parameters(monkeypatch):
    class Local(Drift):
        speed: float = 0.1
        table: jax.Array = np.ones(2)

    sent = cloudpickle.dumps(Local(speed=2.0))
    # In a new process the class is not there to be found, and is made again.
    monkeypatch.setattr(cloudpickle.cloudpickle, "_DYNAMIC_CLASS_TRACKER_BY_ID", {})
    env = cloudpickle.loads(sent)
    assert type(env) is not Local
    assert jax.jit(lambda env: env.speed)(env) == 2
    assert type(env)().table.tolist() == [1, 1]


def test_an_id_never_calls_a_class_that_is_no_env():
    with pytest.raises(TypeError, match="must be an Env subclass or instance, not a type"):
        jaxenv.make("collections:OrderedDict")
