"""PPO's hooks, `collect`, extras, modules with modes, and offline data."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import jaxenv
from jaxenv import learn, specs
from jaxenv.data import Dataset
from jaxenv.learn.settings import OTHER_NAMES
from tests.learn.experiments.folders import FIXTURES
from tests.learn.test_contract import PQN, SAC
from tests.learn.test_ppo import Lottery, Signals
from tests.learn.toys import QTable, Stairs, untrained
from tests.toys import Drift, Siege, assert_trees_close, assert_trees_equal

SMALL = {"steps": 2048, "lanes": 8, "rollout_steps": 8, "epochs": 2, "minibatches": 2, "hidden": ()}


class Homebody(learn.PPO):
    """It is paid to stay, and learns on the side how often it climbs."""

    def init_extra(self, key, spec):
        return {"share": jnp.float32(1), "stairs": spec.observation.n}

    def rewards(self, model, trajectory):
        return jnp.where(trajectory.action == 0, 1.0, 0)

    def loss(self, model, batch):
        total, metrics = super().loss(model, batch)
        error = batch.mean((model.extra["share"] - batch.action.astype(float)) ** 2)
        return total + error, metrics | {
            "guess": model.extra["share"],
            "reward": batch.reward.max(),
        }


def test_ppo_learns_from_its_hooks_and_is_scored_by_the_task(key):
    algorithm = Homebody(**SMALL, learning_rate=0.05, gamma=0.5, normalise_rewards=False)
    agent, metrics = learn.train(key, Stairs(), algorithm)
    assert (metrics["mean_return"][0] > 2, metrics["mean_return"][-1]) == (True, 0)
    assert (metrics["reward"] == 1).all()
    extra = agent.state.model.extra
    assert (abs(extra["share"]) < 0.15, extra["stairs"]) == (True, 4)


def test_each_team_has_its_own_extra_and_sees_its_own_agents(key):
    seen = {}

    class Watched(learn.PPO):
        def init_extra(self, key, spec):
            return jnp.zeros(spec.action["choice"].n)

        def loss(self, model, batch):
            seen[batch.reward.shape] = model.extra.shape, self.spec.agents
            return super().loss(model, batch)

    jax.eval_shape(learn.train, key, Signals(), Watched(**SMALL))
    assert seen == {(32, 2): ((3,), 3), (32, 1): ((3,), 3)}


def test_a_mean_leaves_out_the_inactive_whatever_axes_follow():
    batch = learn.Minibatch(*[None] * 9, alive=jnp.array([[True, False]]))
    assert batch.mean(jnp.array([[[1.0, 3], [50, np.nan]]])) == 2


def test_what_the_loss_does_not_read_adds_nothing_to_the_program(key):
    class Chatty(Drift):
        def info(self, state):
            return {"large": jnp.full(77, 1.0)}

    class Idle(learn.PPO):
        def init_extra(self, key, spec):
            return None

        def act(self, *arguments):
            return learn.Acted(super().act(*arguments), jnp.zeros((self.lanes, 99)))

        def loss(self, model, batch):
            return super().loss(model, batch)

    def program(algorithm):
        return jax.jit(lambda key: learn.train(key, Chatty(), algorithm)[1]).lower(key).as_text()

    plain = program(learn.PPO(**SMALL))
    assert program(Idle(**SMALL)) == plain
    assert "x77x" not in plain


def test_a_subclass_has_the_presets_but_for_its_own_defaults_and_its_agent_acts_as_it_does(key):
    class Shielded(learn.PPO):
        steps: int = 64

        def act(self, *arguments):
            return jnp.ones_like(super().act(*arguments))

    tuned = learn.preset("CartPole-v1", Shielded)
    assert (tuned.steps, tuned.hidden, tuned.lanes) == (64, (32,), 32)
    assert jaxenv.evaluate(key, Stairs(), untrained(tuned, Stairs().spec), 16).lengths.max() == 3


@pytest.mark.parametrize(
    ("hooks", "message"),
    [
        ({"rewards": lambda self, model, steps: steps.reward[..., None]}, r"shape, \(8, 8\)"),
        ({"loss": lambda self, model, batch: batch.reward.mean()}, "one number, and a dict"),
        ({"loss": lambda self, model, batch: (0.0, {"x": batch.reward})}, "batch.mean"),
        ({"collect": lambda self, key, state, batch, play: play}, r"\(play, trajectory\)"),
        ({"collect": lambda self, key, state, batch, play: (None, None)}, "a play with the"),
    ],
)
def test_a_broken_hook_is_named(key, hooks, message):
    with pytest.raises(TypeError, match=f"Broken.{min(hooks)} .*{message}"):
        jax.eval_shape(learn.train, key, Stairs(), type("Broken", (learn.PPO,), hooks)(**SMALL))


@pytest.mark.parametrize(("name", "meant"), [("reward", "rewards"), ("colect", "collect")])
def test_a_misspelt_hook_is_reported(name, meant):
    with pytest.warns(UserWarning, match=f"nothing uses Slip.{name}; did you mean `{meant}`"):
        type("Slip", (learn.PPO,), {name: lambda self: None})


def test_another_librarys_name_leads_to_ours_and_the_manual_has_them_all():
    with pytest.raises(TypeError, match="'num_steps'; here it is called 'rollout_steps'"):
        learn.PPO(num_steps=8)
    with pytest.raises(ValueError, match="'lr'; here it is called 'learning_rate'"):
        learn.sweep(Stairs(), "ppo", {"lr": [1, 2]})
    page = (FIXTURES.parents[1] / "docs" / "start" / "coming-from.md").read_text()
    for ours, theirs in OTHER_NAMES.items():
        assert " | ".join(name and f"`{name}`" for name in (ours, *theirs)) in page


def test_extras_reach_the_update_and_not_the_env(key):
    class Noting(QTable):
        def act(self, key, state, timestep, training):
            action = super().act(key, state, timestep, training)
            return learn.Acted(action, timestep.observation + self.spec.observation.n)

        def update(self, key, state, trajectory):
            return state, {"gap": (trajectory.extras - trajectory.observation).min()}

    agent, metrics = learn.train(key, Stairs(), Noting(steps=64))
    assert (metrics["gap"].tolist(), agent.act(key, 0)) == ([4], 0)


def test_collect_may_set_parameters_and_begin_new_episodes(key):
    class Restless(learn.Algorithm):
        """Two steps of a new episode pay nothing, so only lanes that are left alone earn."""

        def init(self, key, spec):
            return None

        def memory(self, spec):
            return jnp.int32(0)

        def act(self, key, state, timestep, training, memory):
            return jnp.ones_like(memory), memory + 1

        def collect(self, key, state, batch, play):
            batch, is_moved = batch.replace(per_env={"pay": jnp.array([1.0, 5])}), np.arange(2) < 1
            lanes, timestep = batch.restart(play.state, is_moved)
            play = jaxenv.RolloutState(lanes, timestep, jnp.where(is_moved, 0, play.memory))
            return super().collect(key, state, batch, play)

        def update(self, key, state, trajectory, memory):
            return state, {"first": memory[0], "second": memory[1]}

    metrics = learn.train(key, Stairs(), Restless(steps=12, lanes=2, rollout_steps=2))[1]
    assert (metrics["mean_return"][1:].tolist(), metrics["mean_length"][2]) == ([5, 5], 3)
    assert (metrics["first"].tolist(), metrics["second"].tolist()) == ([0, 0, 0], [0, 2, 1])


def test_episodes_that_collect_abandons_do_not_count_towards_later_ones(key):
    class Fresh(QTable):
        def act(self, key, state, timestep, training):
            return jnp.ones_like(timestep.observation)

        def collect(self, key, state, batch, play):
            return super().collect(key, state, batch, None)

    metrics = learn.train(key, Stairs(), Fresh(steps=24, lanes=2, rollout_steps=4))[1]
    assert metrics["mean_length"].tolist() == [3, 3, 3]


def test_calls_that_add_up_equal_one_training(key):
    env, algorithm = Stairs(), learn.PPO(**SMALL | {"steps": 256})
    state = learn.init_training(key, env, algorithm)
    for _ in range(2):
        state, agent, metrics = learn.continue_training(state, env, algorithm, 2)
    whole, all_metrics = learn.train(key, env, algorithm)
    assert_trees_close((agent, metrics), (whole, jax.tree.map(lambda x: x[2:], all_metrics)))
    with pytest.raises(ValueError, match="pass the end of the schedule"):
        learn.continue_training(state, env, algorithm, 1)


def test_a_dataset_takes_the_place_of_an_env(key, tmp_path):
    env = Stairs()
    played = jaxenv.rollout(key, jaxenv.Batch(env, 8), jaxenv.random_policy(env), 40)[1]
    dataset, how = Dataset.from_trajectory(played, env.spec), {"seeds": 2, "progress": False}

    def run(out, steps):
        options = {"out": tmp_path / out, "resume": True, "eval_envs": {"real": env}}
        return learn.sweep(dataset, QTable(steps=steps), {"gamma": [0.5, 0.25]}, **options, **how)

    first, _ = run("whole", 2048)
    assert (first.score["mean_return"], first.metrics["eval_return/real"][-1, 1]) == (8, 8)
    assert "episodes" not in first.metrics
    run("parts", 1024)
    assert_trees_equal(run("parts", 2048)[0].agent(1).state["q"], first.agent(1).state["q"])
    stored = learn.load_policy(tmp_path / "whole", values={"gamma": 0.25})
    np.testing.assert_allclose(stored.state["q"][:3, 1], [0.5, 2, 8], atol=1e-3)

    dataset = Dataset.from_trajectory(played.replace(reward=2 * played.reward), env.spec)
    with pytest.raises(ValueError, match="the env's returns was"):
        run("whole", 4096)
    with pytest.raises(TypeError, match="PPO learns from its own play"):
        learn.run(dataset, progress=False)


class Regularised(nn.Module):
    @nn.compact
    def __call__(self, x, train):
        x = nn.BatchNorm(use_running_average=not train, momentum=0.5)(x.reshape(len(x), -1))
        return nn.Dropout(0.5, deterministic=not train)(x)


def regularised(kind):
    if kind == "linen":
        return Regularised()
    nnx = pytest.importorskip("flax.nnx", exc_type=ImportError)
    return lambda rngs: nnx.Sequential(
        nnx.BatchNorm(1, momentum=0.5, rngs=rngs), nnx.Dropout(0.5, rngs=rngs)
    )


def running_mean(tree):
    pairs = jax.tree.leaves_with_path(tree)
    paths = {jax.tree_util.keystr(path): leaf for path, leaf in pairs}
    return next(x for name, x in paths.items() if "batch_stats" in name and "mean" in name)


@pytest.mark.parametrize("kind", ["linen", "nnx"])
def test_a_gradient_step_turns_dropout_on_and_moves_batch_statistics(key, kind):
    network = learn.Network.init(key, specs.Box(0, 9, 1), 1, (), network=regularised(kind))
    inputs, decaying = (
        jnp.tile(jnp.array([[3.0], [5]]), (4, 32, 1)),
        optax.adamw(0.1, weight_decay=1),
    )

    def loss(network):
        outputs = network(inputs)
        return outputs.sum() + network(inputs).sum(), outputs[..., 0] == 0

    step = jax.jit(lambda net: learn.gradient_step(key, loss, net, decaying, decaying.init(net)))
    once, _, dropped = step(network)
    assert (0.4 < dropped.mean() < 0.6, (dropped[0] != dropped[1]).any()) == (True, True)
    assert (running_mean(once), running_mean(step(once)[0])) == (2, 3)
    assert not loss(network)[1].any()


@pytest.mark.slow
@pytest.mark.parametrize("algorithm", [learn.PPO(**SMALL), PQN, SAC], ids=["ppo", "pqn", "sac"])
def test_each_algorithm_trains_a_network_with_dropout_and_batch_statistics(
    key, tmp_path, algorithm
):
    class Steady(Stairs):
        @property
        def spec(self):
            action = specs.Box(0, 1) if algorithm is SAC else specs.Discrete(2)
            return jaxenv.EnvSpec(specs.Box(0, 9), action)

        def transition(self, key, state, action):
            return state, 0, False

        def observe(self, state):
            return 7

    changed = algorithm.replace(steps=512, network=Regularised(), normalise_observations=False)
    agent = learn.train(key, Steady(), changed)[0]
    loaded = learn.load_policy(agent.save(tmp_path / "agent"), algorithm=changed)
    assert running_mean(loaded) == pytest.approx(7, abs=0.01)


class Careless(nn.Module):
    @nn.compact
    def __call__(self, x):
        return nn.Dropout(0.5, deterministic=False)(x[:, None])


@pytest.mark.parametrize(
    ("network", "message"),
    [
        (Careless(), r"test_hooks.py, line \d+, in __call__\) uses dropout without a key"),
        (nn.BatchNorm(use_running_average=False), "changes its batch statistics"),
    ],
)
def test_a_network_that_is_always_in_training_mode_is_told_how_to_switch(key, network, message):
    env = Drift() if isinstance(network, Careless) else jaxenv.make("CartPole-v1")
    with pytest.raises(TypeError, match=f"{message} while the agent acts; give its __call__ an"):
        jax.eval_shape(learn.train, key, env, learn.PPO(**SMALL, network=network))


@pytest.mark.parametrize("kind", ["linen", "nnx"])
def test_a_users_core_and_critic_are_trained(key, kind):
    core, critic = nn.LSTMCell(3), nn.Sequential([lambda x: x[:, None], nn.Dense(5)])
    if kind == "nnx":
        nnx = pytest.importorskip("flax.nnx", exc_type=ImportError)
        core = nnx.LSTMCell(2, 3, rngs=nnx.Rngs(0))
    env, algorithm = Lottery(), learn.PPO(**SMALL, core=core, critic_network=critic)
    state = jax.eval_shape(learn.init_training, key, env, algorithm)
    state = jax.eval_shape(lambda s: learn.continue_training(s, env, algorithm, 1)[0], state)
    assert state.play.memory.shape == (8, 2, 6)
    assert (1, 5) in [leaf.shape for leaf in jax.tree.leaves(state.learner.model.central_critic)]


@pytest.mark.exhaustive
def test_an_lstm_solves_a_task_that_needs_memory(key):
    env = jaxenv.make("bsuite/MemoryChain-v0")
    algorithm = learn.preset("bsuite/MemoryChain-v0", memory_size=0, core=nn.LSTMCell(16))
    assert jaxenv.evaluate(key, env, learn.train(key, env, algorithm)[0], 64).mean > 0.95


def test_a_subclass_traces_with_inactive_agents_and_memory(key):
    class Plain(learn.PPO):
        def loss(self, model, batch):
            total, metrics = super().loss(model, batch)
            return total, metrics | {"size": batch.mean(model.features(batch.next_observation))}

    metrics = jax.eval_shape(learn.train, key, Siege(), Plain(**SMALL, memory_size=2))[1]
    assert metrics["size"].shape == (32,)
