"""What any algorithm gets from the base, and how a broken one is refused."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxenv
from jaxenv import learn, specs
from jaxenv.interop.gymnasium import from_gymnasium_id
from tests.learn.toys import QTable, Stairs
from tests.toys import Drift, Echo, Nim, Siege, assert_trees_close

SMALL = {"steps": 256, "lanes": 8, "rollout_steps": 4, "hidden": (4,)}
PPO = learn.PPO(**SMALL, minibatches=2, epochs=1)
PQN = learn.PQN(**SMALL, minibatches=2, epochs=1)
TEAM_PQN = PQN.replace(mixer="qmix", core="mingru", memory_size=3)
SAC = learn.SAC(**SMALL, gradient_steps=1, batch_size=8, capacity=64, random_steps=64)


def test_three_hooks_are_enough_and_the_floats_vmap(key):
    def train(gamma):
        return learn.train(key, Stairs(), QTable(gamma=gamma))

    agents, metrics = jax.vmap(train)(jnp.array([0.5, 0.25]))
    np.testing.assert_allclose(agents.state["q"][0, :3], [[1, 2], [2, 4], [4, 8]], atol=1e-3)
    np.testing.assert_allclose(agents.state["q"][1, :3, 1], [0.5, 2, 8], atol=1e-3)
    assert metrics["mean_error"].shape == metrics["mean_return"].shape == (2, 32)
    agent = jax.tree.map(lambda x: x[0], agents)
    assert jaxenv.evaluate(key, Stairs(), agent, 2).lengths.tolist() == [3, 3]


@pytest.mark.parametrize(
    ("algorithm", "env"),
    [
        (QTable(steps=256), Stairs()),
        pytest.param(PPO.replace(memory_size=3), Siege(), marks=pytest.mark.slow),
        pytest.param(PQN, jaxenv.make("CartPole-v1"), marks=pytest.mark.slow),
        pytest.param(TEAM_PQN, Siege(), marks=pytest.mark.exhaustive),
        pytest.param(SAC, Drift(), marks=pytest.mark.slow),
    ],
    ids=["own", "ppo", "pqn", "qmix", "sac"],
)
def test_devices_change_nothing(key, algorithm, env):
    mesh = jax.make_mesh((2, 2), ("a", "b"))
    spread, alone = (learn.train(key, env, algorithm, mesh=each) for each in (mesh, None))
    assert len(jax.tree.leaves(spread)[-1].sharding.device_set) == 4
    numbers = [[x for x in jax.tree.leaves(each) if x.dtype == "f4"] for each in (spread, alone)]
    assert_trees_close(*jax.tree.map(np.nan_to_num, numbers), 1e-3)


@pytest.mark.slow
@pytest.mark.parametrize("algorithm", [PPO, PQN], ids=["ppo", "pqn"])
def test_no_picture_leaves_its_device(key, algorithm):
    env, mesh = jaxenv.make("MinAtar/Breakout-v1"), jax.make_mesh((2,), ("lanes",))
    train = jax.jit(learn.train, static_argnames="mesh")
    lines = train.lower(key, env, algorithm, mesh=mesh).compile().as_text().splitlines()
    moved = [line for line in lines if " all-gather(" in line or " all-to-all(" in line]
    assert any(" all-reduce(" in line for line in lines)
    for line in moved:
        # The first reset has no mesh, so a CPU's fused `observe` is given every lane's numbers.
        allowed = "f32[8]", "pred[8]", *(["s32[8]"] if "jit(_reset)" in line else [])
        assert line.split("=")[1].strip().startswith(allowed), line


@pytest.mark.slow
@pytest.mark.parametrize(("algorithm", "id"), [(PQN, "CartPole-v1"), (SAC, "Pendulum-v1")])
def test_a_simulator_outside_jax_trains(algorithm, id):
    with from_gymnasium_id(id, 8) as host:
        agent, metrics = jax.device_get(learn.train(jax.random.key(0), host, algorithm))
        assert specs.contains(
            host.env_spec.action,
            agent.act(jax.random.key(0), specs.zeros(host.env_spec.observation)),
        )
    assert all(
        values[-1] > 0 for name, values in metrics.items() if name in ("td_loss", "critic_loss")
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("algorithm", "env"),
    [
        (PQN, Stairs()),
        (TEAM_PQN, Siege()),
        (SAC, jaxenv.make("Pendulum-v1")),
        (PPO, Nim()),
        (PPO, Siege()),
    ],
)
def test_each_traces_with_x64_and_over_seeds_and_settings(key, algorithm, env):
    def train(key, rate):
        return learn.train(key, type(env)(), algorithm.replace(learning_rate=rate, gamma=0.9))[0]

    with jax.enable_x64(True):
        agent = jax.eval_shape(jax.vmap(train), jax.random.split(key), np.array([0.1, 0.2]))
    assert {leaf.shape[0] for leaf in jax.tree.leaves(agent)} == {2}


def spec_with(action, **rest):
    return jaxenv.EnvSpec(specs.Discrete(2), action, **rest)


@pytest.mark.parametrize(
    ("algorithm", "spec", "message"),
    [
        (PQN, Drift().spec, "PQN needs one Discrete action, not Box"),
        (PQN, Echo().spec, "PQN needs one Discrete action"),
        (PQN, spec_with(specs.Discrete(2, 3)), "PQN needs one Discrete action"),
        (PQN, Nim().spec, "PQN takes no turns, and this task has players=2"),
        (PQN.replace(mixer="qmix"), Stairs().spec, "qmix needs a spec with agents and a global"),
        (SAC.replace(central_critic=True), Drift().spec, "needs a spec with a global_state"),
        (SAC, Siege().spec, "SAC trains one agent, and this task has agents=3"),
        (SAC, Stairs().spec, "SAC needs boxes of floats, not Discrete"),
        (SAC, spec_with(specs.Box(0, 3, (), int)), "SAC needs boxes of floats"),
        (SAC, spec_with(specs.Box(0, np.inf)), "SAC needs bounds"),
        (SAC, spec_with(specs.Box(0, 1), reward=specs.Box(0, 1, 2)), "SAC needs one reward"),
    ],
)
def test_a_spec_that_cannot_be_learnt_is_refused_in_a_line(key, algorithm, spec, message):
    with pytest.raises(jaxenv.SpecError, match=message) as refusal:
        algorithm.init(key, spec)
    assert "\n" not in str(refusal.value)


@pytest.mark.parametrize(
    ("result", "message"),
    [
        (lambda state: state, "must return the state and a dict"),
        (lambda state: (state["q"], {}), "with the structure of the one that it got"),
        (lambda state: (state | {"q": 0}, {}), r"state\['q'\] from float32\[4, 2\] into int32\[\]"),
        (lambda state: (state, {"q": state["q"]}), "one number for the metric 'q'"),
        (lambda state: (state, {"episodes": 1}), "may not name a metric 'episodes'"),
    ],
)
def test_a_broken_update_is_named(key, result, message):
    class Broken(QTable):
        def update(self, key, state, trajectory):
            return result(state)

    with pytest.raises((TypeError, ValueError), match=f"Broken.update .*{message}"):
        jax.eval_shape(learn.train, key, Stairs(), Broken())


def test_a_memory_starts_anew_with_each_episode_and_reaches_the_update(key):
    class Counting(learn.Algorithm):
        def init(self, key, spec):
            return None

        def memory(self, spec):
            return jnp.int32(10)

        def act(self, key, state, timestep, training, memory):
            return jnp.zeros_like(memory), memory + 1

        def update(self, key, state, trajectory, memory):
            return state, {"before": memory.max()}

    agent, metrics = learn.train(key, Stairs(), Counting(steps=24, lanes=2, rollout_steps=3))
    assert metrics["before"].tolist() == [10, 13, 11, 14]
    assert agent.act(key, 0, memory=agent.memory) == (0, 11)


def test_each_part_of_a_reward_is_reported(key):
    class Split(Stairs):
        spec = property(
            lambda self: Stairs().spec.replace(reward=dict.fromkeys("ab", specs.Box(0, 9)))
        )

        def transition(self, key, state, action):
            return state, {"a": 1, "b": 3}, True

    class Idle(QTable):
        def update(self, key, state, trajectory):
            return state, {}

    metrics = learn.train(key, Split(), Idle(steps=1))[1]
    assert [metrics[f"mean_return{part}"] for part in ("", "_a", "_b")] == [2, 1, 3]


@pytest.mark.parametrize(("lanes", "whole_lanes"), [(8, False), (6, False), (8, True)])
def test_every_epoch_uses_each_sample_once(key, lanes, whole_lanes):
    numbers = jnp.arange(6 * lanes).reshape(6, lanes)

    def note(carry, minibatch):
        rows, count = carry
        return (rows.at[count].set(minibatch[0].ravel()), count + 1), minibatch[1] - minibatch[0]

    (rows, _), gaps = learn.scan_minibatches(
        key,
        note,
        (jnp.zeros((12, 6 * lanes // 4), int), 0),
        (numbers, numbers + 1),
        minibatches=4,
        epochs=3,
        whole_lanes=whole_lanes,
    )
    epochs = np.asarray(rows).reshape(3, -1)
    assert (np.sort(epochs) == np.arange(6 * lanes)).all()
    assert (len(np.unique(epochs, axis=0)) > 1, (gaps == 1).all()) == (True, True)
    assert (len(set(epochs[0, :12] % lanes)) == 2) == whole_lanes
