import random

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxenv
from jaxenv import Batch, EnvSpec, specs
from jaxenv.testing import fake_env
from jaxenv.wrappers import (
    ActionRepeat,
    EncodeObservation,
    EpisodeStatistics,
    FrameStack,
    Pixels,
    Randomize,
    RescaleAction,
    StickyActions,
    TransformObservation,
    TransformReward,
    Wrapper,
)
from tests.envs.original import assert_frequencies
from tests.toys import Clock, Drift, Echo


class Nested(jaxenv.Env):
    """Two agents with nested observations, a masked hybrid action, a picture and a leaf."""

    pay: float = 1.0
    max_steps: int | None = jaxenv.static(3)

    @property
    def spec(self):
        observation = {"count": specs.Discrete(4, 2), "more": (specs.Box([[0], [1]], [[3], [4]]),)}
        action = {"push": specs.Box(0, [2, 5], (2, 2)), "turn": specs.MultiDiscrete([2], (2, 1))}
        return EnvSpec(observation, action, specs.Box(0, 2, 2), agents=2)

    def initial(self, key):
        return jnp.zeros((), jnp.int32)

    def transition(self, key, state, action):
        return state + 1, jnp.full(2, self.pay), False

    def observe(self, state):
        return {"count": jnp.full(2, state), "more": (state + jnp.int32([[0], [1]]),)}

    def action_mask(self, state):
        return {"push": None, "turn": (jnp.array([[True, False], [True, True]]),)}

    def render(self, state):
        return jnp.full((4, 6, 3), 50 * state, jnp.uint8)


def draw_pay(key):
    return {"pay": jax.random.uniform(key)}


def boxed(observation):
    return {"was": observation}


WRAP = {
    "Pixels": lambda env: Pixels(env, (2, 3)),
    "ActionRepeat": lambda env: ActionRepeat(env, 2),
    "EncodeObservation": EncodeObservation,
    "EpisodeStatistics": EpisodeStatistics,
    "FrameStack": lambda env: FrameStack(env, 3),
    "Randomize": lambda env: Randomize(env, draw_pay),
    "RescaleAction": RescaleAction,
    "StickyActions": StickyActions,
    "TransformObservation": lambda env: TransformObservation(env, boxed),
    "TransformReward": lambda env: TransformReward(env, jnp.negative),
}
STACKS = [[name] for name in WRAP] + [
    ["Pixels"] * (seed % 2) + random.Random(seed).sample(list(WRAP)[1:], 6) for seed in range(3)
]


def play(env, actions, lanes=1, seed=0):
    """Return each step's timestep, given one lane's actions."""

    @jax.jit
    def run(batch, key, actions):
        def step(state, inputs):
            each = jax.tree.map(lambda x: jnp.stack([x] * lanes), inputs[1])
            return batch.step(inputs[0], state, each)

        keys = jax.random.split(key, len(jax.tree.leaves(actions)[0]))
        return jax.lax.scan(step, batch.reset(key)[0], (keys, actions))[1]

    actions = jax.tree.map(lambda *parts: np.stack(parts), *actions)
    return jax.device_get(run(Batch(env, lanes), jax.random.key(seed), actions))


@pytest.mark.slow
@pytest.mark.parametrize("names", STACKS, ids="+".join)
def test_specs_stay_true_and_the_limit_still_truncates(names):
    env = Nested()
    for name in names:
        env = WRAP[name](env)
    jaxenv.check_env(env, lanes=2, steps=8)
    ts = play(env, [specs.zeros(env.spec.action)] * 6)
    flags = [0, 1] * 3 if "ActionRepeat" in names else [0, 0, 1] * 2
    assert ts.truncated[:, 0].tolist() == flags
    assert not ts.terminated.any()
    # The clock shows in every leaf, so a final observation differs from a first one.
    for first, final in zip(
        *map(jax.tree.leaves, (ts.observation, ts.final_observation)), strict=True
    ):
        assert (first != final).reshape(6, -1).any(axis=1).tolist() == flags


def test_frames_stack_as_in_gymnasium_and_never_leak_between_episodes():
    class Counter(gymnasium.Env):
        observation_space = gymnasium.spaces.Box(0, 9, ())
        action_space = gymnasium.spaces.Discrete(2)

        def reset(self, **_):
            self.count = 0
            return np.float32(0), {}

        def step(self, action):
            self.count += 1
            return np.float32(self.count), 1.0, False, False, {}

    theirs = gymnasium.wrappers.FrameStackObservation(Counter(), 3)
    expected = [theirs.reset()[0].tolist()] + [theirs.step(0)[0].tolist() for _ in range(4)]
    ts = play(FrameStack(Clock(max_steps=4), 3), [0] * 8)
    assert ts.final_observation[:, 0, :, 1].tolist() == expected[1:] * 2
    assert ts.observation[3, 0, :, 1].tolist() == expected[0]
    assert len(np.unique(ts.observation[3, 0, :, 0])) == 1


def test_statistics_report_three_and_three_and_forget_a_nan():
    ts = play(EpisodeStatistics(Clock()), [0] * 9)
    assert ts.info["episode_return"][ts.done].tolist() == [3, 3, 3]
    assert ts.info["episode_length"][ts.done].tolist() == [3, 3, 3]
    assert "count" in ts.info
    ts = play(EpisodeStatistics(Drift(max_steps=1)), [0.0, np.nan, 0.0])
    assert np.isnan(ts.info["episode_return"][:, 0]).tolist() == [False, True, False]


def test_repeats_stop_at_the_limit_and_at_the_end():
    ts = play(EpisodeStatistics(ActionRepeat(Clock(max_steps=7), 3)), [0, 0, 0, 1])
    assert ts.reward[:, 0].tolist() == [3, 3, 1, 1]
    assert ts.final_observation[:, 0, 1].tolist() == [3, 6, 7, 1]
    assert (ts.truncated[:, 0].tolist(), ts.terminated[:, 0].tolist()) == (
        [0, 0, 1, 0],
        [0, 0, 0, 1],
    )
    assert ts.info["episode_length"][2, 0] == 3
    nested = play(ActionRepeat(ActionRepeat(Clock(max_steps=7), 2), 3), [0, 0])
    assert (nested.reward[:, 0].tolist(), nested.truncated[:, 0].tolist()) == ([6, 1], [0, 1])


def test_no_wrapper_takes_a_masked_action():
    class Paid(Echo):
        def transition(self, key, state, action):
            return action, 1.0, False

    actions = [specs.zeros(Echo().spec.action) | {"choice": choice} for choice in (1, 0, 1)]
    assert play(ActionRepeat(Paid(), 4), actions).reward[:, 0].tolist() == [1, 1, 1]
    assert play(StickyActions(Echo(), 1), actions).observation["choice"][:, 0].tolist() == [1, 0, 1]


def test_actions_stick_at_their_rate_but_not_across_episodes():
    class Free(Echo):
        def action_mask(self, state):
            return None

    actions = [specs.zeros(Echo().spec.action) | {"choice": choice} for choice in (2, 1, 1)]
    taken = play(StickyActions(Free(max_steps=2), 0.3), actions, 1000).final_observation["choice"]
    assert_frequencies(taken[1], [0, 0.7, 0.3])
    assert (taken[0] == 2).all()
    assert (taken[2] == 1).all()


def test_rescaled_actions_meet_uneven_bounds(key):
    class Uneven(Echo):
        @property
        def spec(self):
            action = {"push": specs.Box([0, -4, 1], [2, 4, 3]), "choice": specs.Discrete(3)}
            return EnvSpec(action, action)

        def action_mask(self, state):
            return None

    env = RescaleAction(Uneven(), 0, 10)
    assert env.spec.action == {"push": specs.Box(0, 10, 3), "choice": specs.Discrete(3)}
    _, ts = env.step(key, env.reset(key)[0], {"push": [10, 2.5, 20], "choice": 2})
    assert (ts.observation["push"].tolist(), ts.observation["choice"]) == ([2, -2, 5], 2)


def test_observation_and_reward_transforms(key):
    _, ts = EncodeObservation(Nested()).reset(key)
    assert ts.observation.tolist() == [[1, 0, 0, 0, 0], [1, 0, 0, 0, 1]]
    assert EncodeObservation(Nested()).spec.observation.high[:, -1].tolist() == [3, 4]
    given = {"was": specs.Box(0, 9, 2)}
    env = TransformReward(TransformObservation(Clock(), boxed, given), lambda reward: 5 * reward)
    assert env.spec.observation == given
    assert play(env, [0]).reward[0, 0] == 5
    assert Pixels(jaxenv.make("CartPole-v1")).spec.observation.shape == (96, 192, 3)


def test_each_episode_draws_parameters_through_other_wrappers():
    def sampler(key):
        return {"pull": jax.random.uniform(key), "spread": 1e-9}

    env = Randomize(FrameStack(Drift(max_steps=1), 1), sampler)
    pushed, idle = (play(env, [push] * 5) for push in (1.0, 0.0))
    pulls = pushed.info["parameters"]["pull"].ravel()
    assert len(np.unique(pulls)) == 5
    np.testing.assert_allclose(
        (pushed.final_observation - idle.final_observation).ravel(), pulls, atol=1e-6
    )
    assert pushed.observation.max() <= 1e-9


def test_names_reach_inward_and_ambiguous_ones_need_a_path(key):
    env = StickyActions(StickyActions(Drift(), 0.1), 0.2)
    changed = env.replace(pull=3, max_steps=9, checked=True, **{"env.probability": 0.5})
    assert (changed.env.env.pull, changed.max_steps, changed.env.probability) == (3, 9, 0.5)
    assert env.replace(**{"self.probability": 1}).probability == 1
    assert Wrapper(Drift(checked=True)).checked
    assert not changed.replace(checked=False).checked
    with pytest.raises(ValueError, match=r"ambiguous.*'self\.probability', 'env\.probability'"):
        env.replace(probability=0)
    with pytest.raises(TypeError, match="did you mean 'spread'"):
        env.replace(sprad=0)
    starts = Batch(env, 2, per_env={"spread": [1e-9, 1e9]}).reset(key)[1].observation
    assert starts[0] < 1e-9 < 1 < starts[1]


RANDOMIZED = Randomize(Nested(), draw_pay)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: FrameStack(Batch(Clock(), 2), 2), "must be an instance of Env, got Batch"),
        (lambda: FrameStack(Clock(), 0), "at least 1"),
        (lambda: FrameStack(Clock(), 2, max_steps=5), "unknown FrameStack parameter"),
        (lambda: Pixels(StickyActions(FrameStack(Nested(), 2))), "put Pixels inside it"),
        (lambda: Pixels(Clock()), "Clock cannot render"),
        (lambda: Pixels(Nested(), 84), r"\(height, width\)"),
        (lambda: EpisodeStatistics(EpisodeStatistics(Clock())), "keep one"),
        (lambda: RescaleAction(Clock()), "needs float boxes"),
        (lambda: RescaleAction(fake_env(EnvSpec((), specs.Box(0, np.inf)))), "finite bounds"),
        (lambda: Randomize(Drift(), draw_pay), "unknown Drift parameter 'pay'"),
        (lambda: Randomize(Drift(), lambda key: {"shift": 1.0}), "it is static"),
        (lambda: Randomize(Drift(), lambda key: {"pull": jnp.ones(2)}), "needs one value"),
        (lambda: Randomize(RANDOMIZED, draw_pay), "Randomize sets it"),
        (lambda: Batch(RANDOMIZED, 2, per_env={"pay": [1, 2]}), "Randomize sets it"),
    ],
)
def test_wrong_stacks_fail_at_construction(build, message):
    with pytest.raises((TypeError, ValueError, NotImplementedError), match=message):
        build()


def test_a_tree_of_rewards_is_added_up_part_by_part(key):
    class Costly(Clock):
        spec = Clock().spec.replace(
            reward={"gain": specs.Box(0, 1), "hits": specs.Box(0, 200, (), "u1")}
        )

        def transition(self, key, state, action):
            return super().transition(key, state, action)[0], {"gain": 0.5, "hits": 200}, False

    env, totals = EpisodeStatistics(ActionRepeat(Costly(), 2)), {"gain": 1.5, "hits": 600}
    assert env.spec.reward["hits"].high >= 400

    @jax.jit
    def play(key):
        policy = jaxenv.random_policy(env)
        score = jaxenv.evaluate(key, env, policy, 2)
        end, _ = jaxenv.rollout(key, Batch(env, 1), policy, 2)
        return score.mean, score.standard_error, end.timestep.info["episode_return"]

    assert play(key) == (totals, {"gain": 0, "hits": 0}, totals)
