"""Starting from another run, members that diverge, changed code, and figures."""

import xml.etree.ElementTree as ElementTree

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxenv
from jaxenv import SpecError, learn
from jaxenv.learn import probes
from tests.learn.toys import TINY, QTable, Stairs
from tests.toys import Drift, assert_trees_equal

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def run(env, algorithm, **options):
    return learn.run(env, algorithm, progress=False, **options)


class Counting(QTable):
    def init(self, key, spec):
        own = {"q": jax.random.uniform(key, (4, 2)), "count": 0, "by_lane": jnp.zeros(self.lanes)}
        return super().init(key, spec) | own

    def update(self, key, state, trajectory):
        after, metrics = super().update(key, state, trajectory)
        return state | after | {
            "count": state["count"] + 1,
            "by_lane": state["by_lane"] + 1,
        }, metrics


def test_a_start_gives_each_seed_its_own_weights_and_a_new_count(tmp_path):
    first = run(Stairs(), Counting(steps=128), seeds=3, out=tmp_path / "first")
    frozen = Counting(steps=32, lanes=4, rate=0)
    for start in first, tmp_path / "first":
        second = run(Stairs(pay=1), frozen, start=start, seed=1, seeds=2)
        state = second.agent(2).state
        assert_trees_equal(state["q"], first.agent(2).state["q"])
        assert (state["count"], state["by_lane"].tolist()) == (1, [1] * 4)
    assert (first.agent(1).state["q"] != first.agent(2).state["q"]).any()
    with pytest.raises(ValueError, match="that run has 0 to 2"):
        run(Stairs(), frozen, start=first, seed=3)
    with pytest.warns(UserWarning, match="no place for the starting run's learner.by_lane"):
        run(Stairs(), QTable(steps=64), start=first)


@pytest.mark.exhaustive
def test_a_subclass_starts_from_ppo_with_its_full_learning_rate_and_resumes(tmp_path):
    class Extended(learn.PPO):
        def init_extra(self, key, spec):
            return jnp.ones(3)

    first = run(Stairs(), TINY, out=tmp_path / "first")
    settings = {"steps": 32, "lanes": 4, "rollout_steps": 8, "epochs": 1, "minibatches": 1}
    how = {"out": tmp_path / "second", "resume": True, "seeds": 2}
    second = run(Stairs(pay=1), Extended(**settings, hidden=()), start=first, **how)
    before, after = (each.agent().state.model.network.params["value"] for each in (first, second))
    assert abs(after["bias"] - before["bias"]) == pytest.approx(
        2e-3, rel=1e-2
    )  # Adam's first step.
    assert run(Stairs(pay=1), Extended(**settings | {"steps": 64}, hidden=()), **how).steps == 64

    with pytest.raises(ValueError, match=r"cannot start from that run: in learner\.models\.all"):
        run(Stairs(), TINY.replace(hidden=(3,)), start=first, out=tmp_path / "third")
    assert not (tmp_path / "third").exists()
    with pytest.raises(ValueError, match="nothing of this algorithm's"):
        run(Stairs(), QTable(), start=first)
    with pytest.raises(SpecError, match="trained on other specs"):
        run(Drift(), TINY, start=first)


class Leaking(QTable):
    """Its tank is empty, and its logarithm NaN, after `tank` updates."""

    tank: float = 100.0

    def init(self, key, spec):
        return super().init(key, spec) | {"tank": self.tank}

    def update(self, key, state, trajectory):
        after, metrics = super().update(key, state, trajectory)
        return after | {"tank": state["tank"] - 1 + 0 * jnp.log(state["tank"])}, metrics


def test_a_member_that_diverges_is_told_and_the_others_finish_and_resume(tmp_path):
    def sweep(steps):
        how = {"out": tmp_path, "resume": True, "progress": False}
        return learn.sweep(Stairs(), Leaking(steps=steps), {"tank": [2, 100]}, **how)

    with pytest.warns(UserWarning, match=r"tank=2, seed 0's state\.tank turned NaN .* step 192"):
        sweep(320)
    empty, full = sweep(640)
    assert (empty.diverged, full.diverged, full.steps) == ({0: 128}, {}, 640)
    assert (empty.agent().state["tank"], full.agent().state["tank"]) == (0, 90)
    assert np.isnan(empty.metrics["mean_error"][:, 0]).tolist() == [False] * 2 + [True] * 8
    assert empty.score["diverged"] == [{"seed": 0, "steps": 128}]
    assert learn.load_run(tmp_path, values={"tank": 2}).diverged == {0: 128}
    with pytest.warns(UserWarning, match="1 of .* seeds diverged"):
        learn.compare([tmp_path])


def test_a_program_that_diverges_at_once_does_not_stop_the_others():
    class Emptied(Leaking):
        tank: float = jaxenv.static(100.0)

    with pytest.warns(UserWarning, match="tank=0"):
        runs = learn.sweep(Stairs(), Emptied(steps=128), {"tank": [0, 9]}, progress=False)
    assert [(each.steps, each.diverged) for each in runs] == [(0, {0: 0}), (128, {})]


def test_a_metric_may_be_nan_whatever_its_name_but_may_not_overflow():
    class Measuring(Counting):
        def update(self, key, state, trajectory):
            size = jnp.exp(40 * state["count"].astype(float))
            return super().update(key, state, trajectory)[0], {"loss": jnp.nan, "size": size}

    with pytest.raises(FloatingPointError, match="size turned NaN or infinite by step 256"):
        run(Stairs(), Measuring())


def test_the_parts_of_a_resumed_sweep_that_had_not_begun_get_the_settings_of_the_others(tmp_path):
    def interrupt(report):
        raise KeyboardInterrupt

    values, how = {"max_steps": [4, 5]}, {"out": tmp_path, "progress": False}
    first = {"settings": {"gamma": 0.25, "steps": 64}, "params": {"pay": 3}, "seed": 7}
    with pytest.raises(KeyboardInterrupt):
        learn.sweep("tests.learn.toys:Stairs", QTable, values, callback=interrupt, **first, **how)
    _, later = learn.sweep("tests.learn.toys:Stairs", None, values, resume=True, **how)
    assert (later.algorithm.gamma, later.seeds, later._config.env["pay"]) == (0.25, [7], 3)
    assert later._config.env["max_steps"] == 5


def test_each_seed_is_scored_on_episodes_of_its_own():
    class Random(QTable):
        def act(self, key, state, timestep, training):
            return super().act(key, state, timestep, True)

    score = run(Stairs(), Random(steps=64), seeds=3).score
    assert (len(set(score["seed_returns"])), score["standard_error_over"]) == (3, "seeds")
    assert run(Stairs(), Random(steps=64), seed=2).score["mean_return"] == score["seed_returns"][2]


def test_other_envs_are_evaluated_and_must_fit():
    others = {"rich": Stairs(pay=20), "short": Stairs(max_steps=2)}
    found = run(Stairs(), QTable(), eval_envs=others, evaluate_every=1024, seeds=2)
    assert found.metrics["eval_return/rich"][15::16].tolist() == [[20, 20]] * 2
    assert found.score["eval_envs"]["short"]["seed_returns"] == [0, 0]
    with pytest.raises(SpecError, match=r"eval_envs\['odd'\]"):
        run(Stairs(), QTable(), eval_envs={"odd": Drift()})


def experiment(activation=nn.relu, pay=1.0, bonus=0.0, penalty=0.0):
    """Return an env and an algorithm whose code, and nothing else, differs with the arguments."""

    class Task(Drift):
        def transition(self, key, state, action):
            after, reward, ends = super().transition(key, state, action)
            return after, pay * (reward + 1), ends

    class Torso(nn.Module):
        @nn.compact
        def __call__(self, x):
            return activation(nn.Dense(8)(x[:, None]))

    class Own(learn.PPO):
        def rewards(self, model, trajectory):
            return trajectory.reward + bonus

        def loss(self, model, batch):
            total, metrics = super().loss(model, batch)
            return total + penalty, metrics

    sizes = {"lanes": 8, "rollout_steps": 4, "epochs": 1, "minibatches": 1, "hidden": ()}
    return Task(), Own(**sizes, steps=32, network=Torso())


@pytest.mark.exhaustive
def test_changed_code_is_noticed_by_what_it_does(tmp_path):
    def resume(**edit):
        env, algorithm = experiment(**edit)
        return run(env, algorithm.replace(steps=64), out=tmp_path / "run", resume=True)

    run(*experiment(), out=tmp_path / "run").agent().save(tmp_path / "agent")
    for edit, part in [
        ({"activation": jnp.cos}, "agent's network"),
        ({"pay": -1.0}, "env's reward"),
        ({"bonus": 1.0}, "algorithm's .* of all"),
        ({"penalty": 1.0}, "algorithm's loss"),
    ]:
        with pytest.raises(ValueError, match=f"cannot resume .*{part}.* start of a new one"):
            resume(**edit)
    for stored in "run", "agent":
        with pytest.raises(ValueError, match="code has changed"):
            learn.load_policy(tmp_path / stored, algorithm=experiment(jnp.cos)[1])

    # Other text that does the same, and other draws as from another release of JAX, are no change.
    with jax.threefry_partitionable(False):
        assert resume(activation=lambda x: jnp.where(x > 0, x, 0), pay=1.0001).steps == 64


def test_code_that_cannot_be_probed_still_saves_and_resumes(tmp_path):
    class Exact(QTable):
        def act(self, key, state, timestep, training):
            assert len(timestep.done) != probes._LANES
            return super().act(key, state, timestep, training)

    for steps in 64, 128:
        assert run(Stairs(), Exact(steps=steps), out=tmp_path, resume=True).steps == steps


def test_only_ranges_that_lie_apart_in_two_lanes_are_a_change():
    def changes(low, high):
        before = {"env.range.reward": np.array([[0.0, 0, 0], [1, 1, 1]])}
        return probes.find_changes(before, {"env.range.reward": np.array([low, high])})

    assert changes([0.9, 1.005, 7], [5, 5, 7]) == []
    assert changes([0, -3, 7], [1, -1, 7]) == ["the env's reward"]


def test_runs_and_folders_are_compared_and_drawn_from_python(tmp_path):
    good = run(Stairs(), QTable(steps=512), seeds=3, out=tmp_path / "good", evaluate_every=256)
    idle = run(Stairs(), QTable(steps=512, rate=0), seeds=3, evaluate_every=256)
    loaded = learn.load_run(tmp_path / "good")
    np.testing.assert_equal((loaded.metrics, loaded.score), (good.metrics, good.score))

    comparison = learn.compare({"$idle": idle, "good": tmp_path / "good"})
    assert [(each["name"], each["iqm"]) for each in comparison.methods] == [
        ("good", 8),
        ("$idle", 0),
    ]
    assert "95% interval over seeds" in str(comparison)
    references = {"published": 6.5}
    for name, beginning in ("a.png", b"\x89PNG"), ("a.pdf", b"%PDF"), ("a.svg", b"<?xml"):
        path = comparison.plot(tmp_path / name, "eval_return", references=references)
        assert path.read_bytes().startswith(beginning)
    assert ElementTree.parse(path).getroot().tag.endswith("svg")
    assert all(text in path.read_text() for text in ("published", "$idle", "eval_return"))
    with pytest.raises(FileExistsError):
        comparison.plot(path)
    with pytest.raises(ValueError, match="did you mean 'mean_error'"):
        comparison.plot(tmp_path / "b.png", "mean_eror")
    with pytest.raises(ValueError, match="two runs are not more seeds"):
        learn.compare([idle, run(Stairs(), QTable(steps=512), seeds=3)])
