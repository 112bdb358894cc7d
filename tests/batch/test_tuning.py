import itertools
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxenv
from jaxenv import Batch, specs
from jaxenv.batch import timing, tuning
from jaxenv.batch.tuning import Tuning
from jaxenv.compiler import mosaic_backend, primitive
from jaxenv.learn import PPO, Policy
from tests.batch.races import entrants, rig_races
from tests.compiler.test_accelerators import make_halver
from tests.learn.toys import untrained
from tests.toys import Clock, Drift, assert_trees_close

pytestmark = pytest.mark.usefixtures("quick_compiles")


def test_the_best_schedule_is_unrolled_and_all_else_is_kept(monkeypatch):
    speeds = {Tuning("spare"): 2, Tuning("compact"): 3, Tuning("compact", 4): 4}
    raced = rig_races(monkeypatch, speeds | {Tuning("compact", 8): 4.1})
    mesh = jax.make_mesh((2,), ("lanes",))
    batch = Batch(Drift(pull=2.0), 4, per_env={"spread": np.arange(1.0, 5)}, mesh=mesh)
    tuned = jaxenv.tune(batch)
    assert (tuned.schedule, tuned.unroll) == ("compact", 4)
    assert_trees_close(tuned.replace(schedule=None, unroll=None), batch)
    assert all(str(Tuning()) in race.workloads for race in raced)
    assert all(3 <= race.rounds <= 100 for race in raced)
    workloads = [each for race in raced for each in race.workloads.values()]
    assert len({each.play for each in workloads}) == 8
    assert len({each.begin for each in workloads}) == 4


@pytest.mark.parametrize(
    "speeds",
    [
        [{}],
        [{Tuning("plain", 3): 1.04, Tuning("compact", 8): 1.04}],
        [{Tuning("plain", 3): 2}, {}],
        [{}, {Tuning("compact", 8): 2}, {}],
    ],
    ids=["a tie", "noise", "a lucky schedule", "a lucky unroll"],
)
def test_the_given_batch_stays_unless_clearly_beaten(monkeypatch, speeds):
    rig_races(monkeypatch, *speeds)
    batch = Batch(Clock(), 4, schedule="compact", unroll=3)
    assert jaxenv.tune(batch) is batch


def test_schedules_that_cannot_differ_are_not_timed(monkeypatch):
    raced = rig_races(monkeypatch, {})
    jaxenv.tune(Batch(Clock(), 4, autoreset=False))
    assert entrants(raced) == {str(Tuning(None, each)) for each in (None, 1, 2, 4, 8)}

    raced = rig_races(monkeypatch, {})
    monkeypatch.setattr(tuning, "_platform", lambda batch: "gpu")
    jaxenv.tune(Batch(Clock(), 4))
    assert list(raced[0].workloads) == [str(Tuning(each)) for each in (None, "plain", "compact")]


def test_large_observations_get_short_rollouts(monkeypatch, key):
    class Screen(Clock):
        @property
        def spec(self):
            return jaxenv.EnvSpec(specs.Box(0, np.inf, (100, 100)), specs.Discrete(2))

        def observe(self, state):
            return jnp.full((100, 100), state["start"])

    raced = rig_races(monkeypatch, {Tuning(None, 4): 2})
    assert jaxenv.tune(Batch(Screen(), 2048)).unroll is None
    begin, play, *_ = raced[0].workloads[str(Tuning())]
    kept = jax.eval_shape(lambda key: play(key, begin(key))[1], key)
    assert kept.observation.shape == (3, 2048, 100, 100)


def test_an_agent_with_memory_acts_in_a_real_race_over_a_mesh(monkeypatch, key):
    monkeypatch.setattr(timing, "time", SimpleNamespace(perf_counter=itertools.count().__next__))
    monkeypatch.setattr(tuning, "_UNROLLS", (2,))
    acted = []

    def act(agent, key, timestep, memory, real=Policy.__call__):
        acted.append(memory.shape)
        return real(agent, key, timestep, memory)

    monkeypatch.setattr(Policy, "__call__", act)
    settings = PPO(hidden=(), memory_size=2)
    agent = untrained(settings, Clock().spec)
    batch = Batch(Clock(), 4, autoreset=False, mesh=jax.make_mesh((2,), ("lanes",)))
    assert jaxenv.tune(batch, agent) is batch
    assert set(acted) == {(4, 2)}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda batch: jaxenv.tune(batch.env), r"pass jaxenv.Batch\(env, n\)"),
        (lambda batch: jaxenv.tune(object.__new__(jaxenv.HostBatch)), "outside JAX"),
        (lambda batch: jaxenv.tune("CartPole-v1"), "takes a Batch, got a str"),
        (lambda batch: jaxenv.tune(batch, 128), "policy must be callable"),
        (lambda batch: jax.jit(lambda: jaxenv.tune(batch))(), "outside jit"),
        (
            lambda batch: jax.vmap(lambda x: jaxenv.tune(Batch(Drift(pull=x), 4)))(np.ones(2)),
            "vmap",
        ),
    ],
)
def test_mistakes(call, message):
    with pytest.raises(TypeError, match=message):
        call(Batch(Clock(), 4))


class Compiled(Drift):
    """A task whose reward comes from a program, as a MuJoCo task's physics does."""

    backend: str | None = jaxenv.static(None)

    def transition(self, key, state, action):
        state, reward, terminated = super().transition(key, state, action)
        return state, reward + primitive.run(make_halver(), [3, 1], 4, self.backend)[0], terminated


def rig_mosaic(monkeypatch, speeds, run=mosaic_backend.run):
    """Pretend that the card suits Mosaic, and give that back end these speeds in turn."""
    speeds = iter(speeds)

    def race(workloads, *_):
        return {x: timing.Timing(next(speeds) if x == "mosaic" else 1, 0, 0) for x in workloads}

    monkeypatch.setattr(mosaic_backend, "find_obstacle", lambda devices: None)
    monkeypatch.setattr(mosaic_backend, "run", run)
    monkeypatch.setattr(tuning, "race_workloads", race)


@pytest.mark.parametrize(("speeds", "backend"), [([2, 2], "mosaic"), ([2, 1], None)])
def test_mosaic_is_chosen_if_it_is_right_and_clearly_faster(monkeypatch, speeds, backend):
    rig_mosaic(monkeypatch, speeds)
    batch = Batch(jaxenv.Wrapper(Compiled()), 4)
    assert jaxenv.tune(batch).env.env.backend == backend


@pytest.mark.parametrize(
    ("run", "fault"),
    [
        (lambda *given, run=mosaic_backend.run: run(*given) * 1.1, "differ in 100% of lanes"),
        (lambda *given: 1 / 0, "failed with ZeroDivisionError"),
    ],
    ids=["wrong", "broken"],
)
def test_a_faulty_mosaic_is_passed_over(monkeypatch, run, fault):
    rig_mosaic(monkeypatch, [9, 9], run)
    batch = Batch(Compiled(), 4)
    with pytest.warns(UserWarning, match=fault):
        assert jaxenv.tune(batch) is batch


def test_a_chosen_back_end_stays_and_xlas_is_not_unrolled(monkeypatch):
    monkeypatch.setattr(mosaic_backend, "find_obstacle", lambda devices: None)
    raced = rig_races(monkeypatch, {})
    jaxenv.tune(Batch(Compiled(backend="jax"), 4))
    assert entrants(raced) == {str(Tuning(each)) for each in (None, *tuning.SCHEDULES)}
