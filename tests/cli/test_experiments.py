"""A user's algorithm on the command line: flags, sweeps, extensions, trackers and comparisons."""

import csv
import json
import re
import shutil
from pathlib import Path

import jax.numpy as jnp
import numpy as np
import pytest
from PIL import Image

import jaxenv
from benchmarks.learning import record
from jaxenv import learn
from jaxenv.learn.experiments import checkpoints
from jaxenv.learn.experiments.compare import bootstrap_interval, interquartile_mean
from jaxenv.learn.metrics import pool_updates
from jaxenv.render import colours
from tests.learn.experiments.folders import checkpoint_in, copied
from tests.learn.toys import QTable, Stairs
from tests.toys import Nim, assert_trees_equal

TASK = "train tests.learn.toys:Stairs"
TRAIN = f"{TASK} --algorithm tests.learn.toys:QTable"


def table(folder):
    return list(csv.DictReader(Path(folder, "metrics.csv").read_text().splitlines()))


def values_in(folder, **choice):
    return np.asarray(learn.load_policy(folder, **choice).state["q"])


def test_a_users_algorithm_gets_flags_a_folder_and_evaluations(shell):
    result = shell.result(f"{TRAIN} --gamma 0.25 --evaluate-every 1k --out run")
    assert (result["algorithm"], result["mean_return"], result["steps"]) == ("QTable", 8, 2048)
    assert values_in("run")[:3, 1] == pytest.approx([0.5, 2, 8], abs=1e-3)
    evaluated = [(row["steps"], row["eval_return"]) for row in table("run") if row["eval_return"]]
    assert evaluated == [("1024", "8.0"), ("2048", "8.0")]
    assert shell.result("eval run")["mean_length"] == 3
    assert re.search(r"--rate X\s+How far 100% of", shell.run(f"{TRAIN} --help")[1])
    assert "it is called --lanes" in shell.complaint(f"{TRAIN} --num-envs 8")
    assert "--clip" in shell.complaint(f"{TRAIN} --clip 0.1")
    assert "was QTable, not PQN" in shell.complaint(f"{TASK} --algorithm pqn --out run --resume")


def test_more_steps_extend_a_finished_run(shell):
    shell.result(f"{TRAIN} --out whole")
    shell.result(f"{TRAIN} --steps 256 --out run")
    status, _, err = shell.run(f"{TASK} --steps 2048 --out run --resume")
    assert (status, "warning" in err) == (0, False), err
    assert (values_in("run") == values_in("whole")).all()
    assert table("run") == table("whole")
    assert shell.result(f"{TASK} --out run --resume")["steps"] == 2048
    assert "steps was 2048, not 256" in shell.complaint(f"{TASK} --steps 256 --out run --resume")


@pytest.mark.slow
def test_an_extension_takes_up_the_longer_runs_schedule(tmp_path):
    short = learn.PQN(
        steps=128, lanes=8, rollout_steps=4, minibatches=1, exploration=1, last_epsilon=0, hidden=()
    )
    learn.run(Stairs(), short, out=tmp_path)
    longer = learn.run(Stairs(), settings={"steps": 256}, out=tmp_path, resume=True)
    assert (8 * longer.metrics["epsilon"][:, 0]).tolist() == [8, 6, 4, 2, 4, 3, 2, 1]


@pytest.mark.slow
@pytest.mark.parametrize("fixture", ["run-v1", "run-v2", "run-v3", "run-v4"])
def test_every_version_extends_and_compares(shell, fixture):
    before = table(copied(fixture, Path("run")))
    result = shell.result("train Pendulum-v1 --out run --resume --steps 96")
    assert (result["steps"], table("run")[: len(before)]) == (96, before)
    status, out, err = shell.run("compare run --json")
    assert (status, err) == (0, "")
    assert json.loads(out)["methods"][0]["iqm"] == pytest.approx(result["mean_return"])


def test_a_sweep_of_leaves_is_one_program_and_equals_its_runs_made_apart(shell, monkeypatch):
    traces = []
    monkeypatch.setattr(
        QTable, "update", lambda *x, real=QTable.update: traces.append(1) or real(*x)
    )
    result = shell.result(
        f"{TRAIN} --sweep gamma=0.5,0.25 --sweep 'pay=4, 16,' --seeds 2 --out run"
    )
    assert len(traces) == 1
    assert [each["mean_return"] for each in result["sweep"]] == [4, 16, 4, 16]
    assert (result["mean_return"], result["values"]["pay"]) == (16, 16)
    assert [*table("run")[5].values()][:4] == ["1", "64", "0.25", "4"]

    alone = learn.run(Stairs(pay=4), QTable(gamma=0.25), seed=1).agent().state["q"]
    np.testing.assert_allclose(values_in("run", seed=1, values={"gamma": 0.25, "pay": 4}), alone)
    with pytest.raises(ValueError, match=r"sweeps gamma=\[0.5,0.25\] pay=\[4,16\]; choose one"):
        values_in("run", values={"pay": 4})
    assert shell.result("eval run")["sweep"] == result["sweep"]
    assert shell.result(f"{TASK} --out run --resume")["sweep"] == result["sweep"]
    assert "sweep was" in shell.complaint(f"{TASK} --out run --resume --sweep gamma=0.5,0.1")
    collected = shell.result("collect run --swept gamma=0.5 --swept pay=16 --out a.h5 --episodes 2")
    assert collected["mean_return"] == 16


@pytest.mark.slow
def test_each_static_value_gets_a_program_and_a_folder(shell):
    line = f"{TRAIN} --sweep max-steps=2,5 --sweep rate=0.5,1 --out run"
    assert [each["mean_return"] for each in shell.result(line)["sweep"]] == [0, 0, 8, 8]
    assert sorted(path.name for path in Path("run").iterdir()) == ["max_steps=2", "max_steps=5"]
    assert "pass --resume" in shell.complaint(line)
    assert "repeat its flags" in shell.complaint(f"{TRAIN} --out run --resume")
    assert shell.result(f"{line} --resume")["values"]["max_steps"] == 5
    assert len(shell.result("compare run")["methods"]) == 4


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--sweep rate", "takes NAME=A,B"),
        ("--sweep rat=1,2", "did you mean 'rate'"),
        ("--sweep rate=1,1", "repeats a value"),
        ("--sweep rate=1,2 --rate 3", "both swept and set"),
        ("--sweep pay=1,2 --param pay=3", "both swept and set"),
        ("--sweep rate=1,fast", "must be a number"),
        ("--sweep lanes=8,0", "at least 1"),
        ("--algorithm pqm", "did you mean 'pqn'"),
        ("--algorithm os:system", "an Algorithm subclass or instance"),
        ("--algorithm sac", "SAC needs boxes of floats"),
        ("--tensorboard --no-save", "needs one"),
    ],
)
def test_mistakes_leave_no_run(shell, flags, message):
    assert message in shell.complaint(f"{TRAIN} {flags}")
    assert not list(Path().glob("runs/*"))


def test_a_run_starts_from_another_and_is_evaluated_elsewhere(shell):
    shell.result(f"{TRAIN} --out first")
    elsewhere = "tests.learn.toys:Stairs"
    line = f"{TRAIN} --start first --rate 0 --steps 64 --param pay=1 --eval-env {elsewhere}"
    result = shell.result(f"{line} --out second")
    assert (result["mean_return"], result["eval_envs"][elsewhere]["mean_return"]) == (1, 8)
    assert table("second")[-1][f"eval_return/{elsewhere}"] == "8.0"
    assert "(standard error over 256 episodes)" in shell.run("eval second")[1]
    assert Path(shell.result("compare first --column mean_error --out a.svg")["out"]).exists()


def test_a_sweep_that_changes_nothing_says_so():
    class Deaf(QTable):
        volume: float = 1.0

    with pytest.warns(UserWarning, match="sweep of volume changed nothing") as told:
        learn.sweep(Stairs(), Deaf(steps=128), {"volume": np.arange(2.0), "rate": (0.5, 1)})
    assert len(told) == 1


def test_tiny_updates_share_a_row_and_a_mean_stays_one_over_episodes():
    run = learn.run(Stairs(), QTable(steps=2 * 301, lanes=2, rollout_steps=1), progress=False)
    assert run.row_steps.tolist() == [*range(6, 601, 6), 602]
    rows = {
        "episodes": [[1, 0], [3, 0]],
        "mean_return": [[8, 0], [4, 0]],
        "mean_q": [[1, 2], [2, 4]],
    }
    row = pool_updates({name: np.array(values) for name, values in rows.items()})
    np.testing.assert_array_equal(list(row.values()), [[4, 0], [5, np.nan], [1.5, 3]])


def test_only_what_ceases_to_be_finite_stops_a_run(tmp_path):
    class Leaking(QTable):
        def init(self, key, spec):
            return super().init(key, spec) | {"best": -jnp.inf, "tank": 3.0}

        def update(self, key, state, trajectory):
            return state | {"tank": state["tank"] - 1 + 0 * jnp.log(state["tank"])}, {}

    with pytest.raises(FloatingPointError, match=r"seed 0's state\.tank turned NaN .* step 256"):
        learn.run(Stairs(), Leaking(), out=tmp_path)
    assert learn.load_policy(tmp_path, algorithm=Leaking).state["tank"] == 0
    with pytest.raises(ValueError, match="pass algorithm="):
        learn.load_policy(tmp_path)


def test_any_name_serves_for_a_metric_and_any_dtype_for_a_state(tmp_path):
    names = ["loss/actor", "a.b", "é [x], y", "../up", "%2F"]

    class Odd(QTable):
        def init(self, key, spec):
            return super().init(key, spec) | {
                "half": jnp.ones(2, jnp.bfloat16),
                "none": jnp.ones(0),
            }

        def update(self, key, state, trajectory):
            return state, {name: index for index, name in enumerate(names)} | {"flag": True}

    learn.run(Stairs(), Odd(steps=64), out=tmp_path)
    run = learn.run(Stairs(), Odd(steps=128), out=tmp_path, resume=True)
    assert [run.metrics[name][:, 0].tolist() for name in names] == [[n, n] for n in range(5)]
    assert table(tmp_path)[0]["é [x], y"] == "2"


def test_a_callback_that_fails_costs_no_training(tmp_path):
    def callback(report):
        assert report.steps < 192
        return 1  # Which is not True.

    with pytest.raises(AssertionError):
        learn.run(Stairs(), QTable(), out=tmp_path, callback=callback)
    assert checkpoints.newest(tmp_path) == 3


def test_an_env_from_python_is_recorded_by_its_id_if_it_has_one(shell):
    learn.run(jaxenv.make("FrozenLake8x8-v1", is_slippery=False), QTable(steps=64), out="lake")
    plan = json.loads(Path("lake/settings.json").read_text())
    assert (plan["id"], plan["params"]) == ("FrozenLake8x8-v1", {"is_slippery": False})

    def wrapped(pay):
        return jaxenv.wrappers.StickyActions(Stairs(pay=pay))

    learn.run(wrapped(1), QTable(steps=64), out="run")
    assert "no id makes this run's env" in shell.complaint("eval run")
    assert shell.result("compare run")["methods"][0]["steps"] == 64
    with pytest.raises(ValueError, match=r"env\.pay was 1\.0, not 2\.0"):
        learn.run(wrapped(2), out="run", resume=True)


@pytest.mark.slow
def test_a_player_is_scored_in_each_seat_against_random_ones(shell):
    algorithm = learn.PPO(
        steps=20_000,
        lanes=32,
        rollout_steps=8,
        minibatches=2,
        hidden=(16,),
        learning_rate=0.02,
        greedy=True,
    )
    score = learn.run(Nim(), algorithm).score
    assert list(score["seat_returns"]) == ["player_0", "player_1"]
    assert min(score["seat_returns"].values()) > 0.4


@pytest.mark.exhaustive
def test_a_buffer_resumes_and_spreads_over_devices(shell):
    line = (
        "train tests.toys:Drift --algorithm sac --steps 256 --lanes 4 --hidden 4 --capacity 64 "
        "--random-steps 16 --batch-size 4 --gradient-steps 1 --seeds 2 --devices 2"
    )
    shell.result(f"{line} --out whole")
    shell.result(f"{line} --out parts --steps 128")
    shell.result(f"{line} --out parts --resume")
    assert_trees_equal(*(checkpoint_in(each).state for each in ("whole", "parts")))


def test_tensorboard_reads_what_the_table_holds(shell):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
    from tensorboard.util.tensor_util import make_ndarray

    shell.result(f"{TRAIN} --tensorboard --seeds 2 --steps 256 --out run")
    shell.result(f"{TRAIN} --tensorboard --steps 512 --out run --resume")
    events = EventAccumulator("run/tensorboard/seed-1", {"tensors": 0}).Reload()
    logged = {x.step: make_ndarray(x.tensor_proto).item() for x in events.Tensors("mean_error")}
    rows = (row for row in table("run") if row["seed"] == "1")
    assert logged == pytest.approx({int(row["steps"]): float(row["mean_error"]) for row in rows})


@pytest.mark.slow
def test_weights_and_biases_gets_a_run_for_each_seed(shell, monkeypatch):
    import wandb
    from wandb.proto.wandb_internal_pb2 import Record

    for name, value in {"MODE": "offline", "ERROR_REPORTING": "false"}.items():
        monkeypatch.setenv(f"WANDB_{name}", value)
    for name in "CACHE", "CONFIG", "DATA":
        monkeypatch.setenv(f"WANDB_{name}_DIR", str(Path(name).resolve()))
    try:
        shell.result(f"{TRAIN} --wandb trial --seeds 2 --steps 256 --out run")
    finally:
        wandb.teardown()
    _, second = sorted(Path("run/wandb").glob("offline-*/*.wandb"), key=lambda path: path.name)
    records = [Record.FromString(each) for each in records_in(second.read_bytes())]
    (start,) = (each.run for each in records if each.HasField("run"))
    config = {item.key: json.loads(item.value_json) for item in start.config.update}
    assert (start.project, config["seed"], config["rate"]) == ("trial", 1, 0.5)
    logged = {
        each.history.step.num: json.loads(item.value_json)
        for each in records
        for item in each.history.item
        if "mean_error" in (item.key, *item.nested_key)
    }
    rows = (row for row in table("run") if row["seed"] == "1")
    assert logged == pytest.approx({int(row["steps"]): float(row["mean_error"]) for row in rows})


def records_in(log):
    """A log that fits one block: a header, and then a checksum, a length and a kind for each."""
    start = 7
    while start < len(log):
        length, kind = int.from_bytes(log[start + 4 : start + 6], "little"), log[start + 6]
        assert kind == 1
        yield log[start + 7 : (start := start + 7 + length)]


@pytest.mark.slow
@pytest.mark.parametrize("shape", [(5, 1), (10, 4)])
def test_the_statistics_are_rliables(shape):
    from rliable import library, metrics

    scores = np.random.default_rng(1).lognormal(size=shape) + np.arange(shape[1])
    np.random.seed(0)
    points, intervals = library.get_interval_estimates(
        {"": scores},
        lambda each: np.array([metrics.aggregate_iqm(each)]),
        reps=3000,
    )
    assert interquartile_mean(scores.ravel()) == pytest.approx(points[""][0])
    wanted = intervals[""].ravel()
    assert bootstrap_interval(list(scores.T)) == pytest.approx(wanted, abs=0.05 * np.ptp(wanted))


def test_runs_are_compared_and_what_is_unfair_is_told(shell):
    for out, flags in {
        "good/low": "",
        "good/high": "--param pay=16",
        "idle/low": "--rate 0",
        "idle/high": "--rate 0 --param pay=16",
        "short": "--steps 1024",
    }.items():
        shell.result(f"{TRAIN} --seeds 2 --out {out} {flags}")
    Path("good/low/scores.json").unlink()  # As a run that was cut off has none.

    status, out, err = shell.run("compare idle/low good/low")
    assert (status, err) == (0, "")
    assert out.splitlines()[1].split() == ["good/low", "8", "8", "to", "8", "1", "2", "2,048"]
    with Image.open("compare-1.png") as picture:
        for colour in colours.BLUE, colours.ORANGE:
            assert (np.array(picture) == colour).all(axis=2).sum() > 50
    methods = shell.result("compare idle good")["methods"]
    assert [(each["name"], each["iqm"]) for each in methods] == [("good", 1), ("idle", 0)]

    assert "the tasks differ" in shell.run("compare good/low good/high --no-save")[2]
    assert "short took 1,024 steps" in shell.run("compare good/low short --no-save")[2]
    before = checkpoints.read_files(Path())
    assert "exists" in shell.complaint("compare good --out compare-1.png")
    assert "holds none" in shell.complaint("compare nowhere")
    assert checkpoints.read_files(Path()) == before
    shutil.copytree("idle/low", "good/other")
    assert "not more seeds of one method" in shell.complaint("compare good")


def test_the_fast_preset_picks_the_algorithm_and_its_flags_and_gives_way_to_them(shell):
    small = "--steps 64 --random-steps 32 --hidden 4 --capacity 64"
    shell.result(f"train --seed 3 HalfCheetah-v5 --param max_steps=2 --preset Fast {small} --out a")
    given = {"steps": 64, "random_steps": 32, "hidden": (4,), "capacity": 64}
    wanted = learn.fast_preset("HalfCheetah-v5", **given)
    assert repr(learn.load_run("a").algorithm) == repr(wanted)
    assert (type(wanted), wanted.lanes) != (learn.SAC, learn.preset("HalfCheetah-v5", "sac").lanes)
    assert "is for SAC" in shell.complaint("train HalfCheetah-v5 --preset fast --algorithm ppo")
    assert "hidden was" in shell.complaint(
        "train HalfCheetah-v5 --preset fast --hidden 8 --out a --resume"
    )


def test_a_run_on_a_task_with_no_fast_preset_resumes_with_its_own_algorithm(shell):
    train = "train CartPole-v1 --preset fast --out run --q-lambda 0.5"
    shell.result(f"{train} --algorithm pqn --steps 64 --lanes 4 --rollout-steps 16 --hidden 4")
    shell.result(f"{train} --resume")
    assert type(learn.load_run("run").algorithm) is learn.PQN


def test_the_fast_preset_serves_a_subclass_and_any_other_task():
    class Slow(learn.PPO):
        epochs: int = jaxenv.static(77)

    own, plain = (learn.fast_preset("Walker2d-v5", each) for each in (Slow, None))
    assert (own.epochs, own.steps, type(plain)) == (77, plain.steps, learn.PPO)
    assert plain.steps > learn.preset("Walker2d-v5").steps
    assert repr(learn.fast_preset("CartPole-v1")) == repr(learn.preset("CartPole-v1"))
    with pytest.raises(ValueError, match="did you mean 'fast'"):
        learn.run("CartPole-v1", preset="fats")


def test_the_baselines_on_a_runs_task_join_the_comparison(shell):
    small = "--steps 128 --lanes 8 --rollout-steps 8 --hidden 4 --epochs 1"
    shell.result(f"train MPE/SimpleSpread-v0 {small} --out own")
    *baselines, own = shell.result("compare own --baselines --out own.png")["methods"]
    scores = {each["name"]: each["returns"]["MPE/SimpleSpread-v0"] for each in baselines}
    recorded = record.find_results("pqn MPE/SimpleSpread-v0")
    assert (own["name"], scores["baseline pqn"]) == ("own", [each["return"] for each in recorded])
    status, _, told = shell.run("compare own --baselines --column entropy")
    assert status != 0
    assert "hold only mean_return" in told
    shell.result(f"train MPE/SimpleSpread-v0 --param max_steps=3 {small} --out other")
    complaint = shell.complaint("compare other --baselines")
    assert "no baseline on MPE/SimpleSpread-v0 max_steps=3" in complaint


def test_damaged_scores_are_told_and_computed_again_and_reformatted_ones_are_read(shell):
    shell.result(f"{TRAIN} --out run")
    path = Path("run/scores.json")
    stored = json.loads(path.read_text())
    path.write_text(json.dumps(stored, sort_keys=True).replace("8.0", "8"), "utf-8-sig")
    assert shell.run("compare run --no-save")[::2] == (0, "")

    stored[0]["seed_returns"] = [9.0]
    path.write_text(json.dumps(stored))
    status, out, err = shell.run("compare run --no-save --json")
    assert (status, json.loads(out)["methods"][0]["iqm"]) == (0, 8)
    assert "run/scores.json fails its checksum" in err

    del stored[0]["crc32"]  # As an earlier release wrote it.
    path.write_text(json.dumps(stored))
    assert shell.result("compare run --no-save")["methods"][0]["iqm"] == 9
