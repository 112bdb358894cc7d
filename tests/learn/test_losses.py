"""Each loss against its formula, on numbers that are worked out apart from the code."""

import math
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from jax.experimental import checkify
from scipy import stats

from jaxenv import EnvSpec, Trajectory, learn, specs
from jaxenv.core.timestep import View, first_timestep
from jaxenv.data import TransitionBatch
from jaxenv.learn import PPO, ActionDistribution
from jaxenv.learn.algorithms import sac
from jaxenv.learn.algorithms.multi_agent import order_by_player, take_for_player
from jaxenv.learn.distributions import from_unit_box, to_unit_box

# Action 1 had probability 0.4. Each row gives its probability now, its advantage, and then
# min(ratio * advantage, clip(ratio, 0.75, 1.25) * advantage) and whether that is the first term.
CASES = [
    (0.6, 2.0, 2.5, False),
    (0.6, -2.0, -3.0, True),
    (0.2, 2.0, 1.0, True),
    (0.2, -2.0, -1.5, False),
    (0.44, 3.0, 3.3, True),
    (0.36, -1.0, -0.9, True),
    (0.8, 0.0, 0.0, False),
]


def test_ppos_loss_and_its_gradient_are_the_papers():
    now, advantage, gain, is_free = map(np.array, zip(*CASES, strict=True))
    n, settings = len(CASES), PPO(clip=0.25, value_weight=0.3, entropy_weight=0.1)
    batch = learn.Minibatch(
        *(None, None, np.ones(n, np.int32), *[None] * 6),
        log_prob=np.full(n, math.log(0.4), np.float32),
        advantage=advantage.astype(np.float32),
        target=np.full(n, 3, np.float32),
    )

    def loss(probability, value):
        logits = jnp.log(jnp.stack([1 - probability, probability], axis=-1))
        distribution = ActionDistribution(specs.Discrete(2), logits)
        model = SimpleNamespace(
            unroll_rnn=lambda *_: (None, None), policy_and_values=lambda *_: (distribution, [value])
        )
        return settings.loss(model, batch)

    judge = jax.jit(jax.value_and_grad(loss, argnums=(0, 1), has_aux=True))
    (total, terms), (by_probability, by_value) = judge(now, np.ones(n))

    entropy = -(now * np.log(now) + (1 - now) * np.log(1 - now)).mean()
    divergence = (now / 0.4 - 1 - np.log(now / 0.4)).mean()
    terms = [terms[name] for name in ("policy_loss", "value_loss", "entropy", "kl_divergence")]
    np.testing.assert_allclose(terms, [-gain.mean(), 2, entropy, divergence], rtol=1e-5)
    assert float(total) == pytest.approx(-gain.mean() + 0.3 * 2 - 0.1 * entropy, rel=1e-5)
    slope = -(is_free * advantage / 0.4) - 0.1 * np.log((1 - now) / now)
    np.testing.assert_allclose(by_probability, slope / n, rtol=1e-4)
    np.testing.assert_allclose(by_value, 0.3 * (1 - 3) / n, rtol=1e-5)


def test_only_a_long_gradient_is_shortened_and_a_zero_one_passes_checkify():
    optimiser = learn.optimiser("Adam", 0.1, max_gradient_norm=1)

    def seen_by_adam(gradient):
        with jax.numpy_dtype_promotion("standard"):
            return 10 * optimiser.update(gradient, optimiser.init(gradient))[1][1][0].mu

    checked = jax.jit(checkify.checkify(seen_by_adam, checkify.float_checks))
    for gradient, clipped in ([3, -4], [0.6, -0.8]), ([0.3, 0.4], [0.3, 0.4]), ([0, 0], [0, 0]):
        error, seen = checked(np.array(gradient, np.float32))
        assert error.get() is None
        np.testing.assert_allclose(seen, clipped, rtol=1e-5)


def test_values_count_from_the_current_player():
    values, movers = np.array([[1.0, 2, 3]] * 3), np.arange(3)
    assert order_by_player(values, movers).tolist() == [[1, 2, 3], [3, 1, 2], [2, 3, 1]]
    assert take_for_player(order_by_player(values, movers), movers).tolist() == [1, 1, 1]


def with_table(algorithm, values):
    """Return a state whose network has no hidden layer, and so is a table of these values."""
    spec = EnvSpec(*map(specs.Discrete, np.shape(values)))
    state = jax.jit(lambda: algorithm.init(jax.random.key(0), spec))()
    state.q.params["Dense_0"]["kernel"] = jnp.float32(values)
    return state


def test_pqns_targets_loss_and_step_are_the_papers(key):
    """One lane, whose steps go on, are cut short, go on, terminate, and meet the rollout's end."""
    table = [[1.0, 2], [8, 4], [6, 100]]
    mask = [[1, 1], [1, 1], [1, 0], [0, 0], [1, 1]]
    steps = {
        "observation": [0, 0, 1, 2, 0],
        "action": [0, 1, 1, 0, 1],
        "reward": [1.0, 2, 3, 4, 5],
        "next_observation": [0, 1, 2, 2, 0],
        "next_action_mask": np.array(mask, bool),
        "terminated": np.arange(5) == 3,
        "truncated": np.arange(5) == 1,
    }
    steps = {name: jnp.asarray(values)[:, None] for name, values in steps.items()}
    trajectory = Trajectory(**steps, action_mask=None, info={})
    options = {"gamma": 0.5, "q_lambda": 0.25, "reward_scale": 2, "optimiser": optax.sgd(1)}
    sizes = {"steps": 5, "lanes": 1, "rollout_steps": 5, "epochs": 1, "minibatches": 1}
    algorithm = learn.PQN(**sizes, **options, hidden=())
    after, metrics = jax.jit(algorithm.update)(key, with_table(algorithm, table), trajectory)

    # 2 + (0.75 * 2 + 0.25 * 8) / 2;  4 + 8 / 2;  6 + (0.75 * 6 + 0.25 * 8) / 2;  8;  10 + 2 / 2
    errors = np.array([3.75, 8, 9.25, 8, 11]) - [1, 2, 4, 6, 2]
    assert float(metrics["td_loss"]) == pytest.approx(0.5 * np.mean(errors**2))
    moved = np.array([[errors[0], errors[1] + errors[4]], [0, errors[2]], [errors[3], 0]]) / 5
    np.testing.assert_allclose(after.q.params["Dense_0"]["kernel"], table + moved, atol=1e-5)


def test_pqn_explores_less_and_less_and_never_against_the_mask(key):
    sizes = {"steps": 100, "lanes": 1, "rollout_steps": 1, "minibatches": 1}
    algorithm = learn.PQN(**sizes, hidden=(), last_epsilon=0.2, exploration=0.5)
    first = with_table(algorithm, [[9.0, 1, 2]])
    seen = first_timestep(first.q.module.spec, View(jnp.int32(0), jnp.arange(3) > 0))
    seen = jax.tree.map(lambda x: jnp.broadcast_to(x, (20_000, *x.shape)), seen)

    def shares(updates, training):
        state = first.replace(updates=jnp.int32(updates))
        return np.bincount(algorithm.act(key, state, seen, training), minlength=3) / 20_000

    for updates, epsilon in (0, 1), (25, 0.6), (50, 0.2), (99, 0.2):
        assert shares(updates, True) == pytest.approx([0, epsilon / 2, 1 - epsilon / 2], abs=0.012)
    assert shares(0, False).tolist() == [0, 0, 1]


def test_sacs_three_losses_are_the_papers_and_each_moves_only_its_own_weights(key):
    def actor(mean):  # Its deviation is 1.
        return jax.tree_util.Partial(lambda m, s: jnp.concatenate([m * s, 0 * s], -1), mean)

    def critics(*slopes):
        return tuple(jax.tree_util.Partial(lambda w, s, a: w * a + s, each) for each in slopes)

    s, a, r, after, terminal, span = np.array(
        [[1, 0.5, 1, 2, 0, 1], [-1, -0.5, 2, 1, 1, 1], [2, 0, 3, -1, 0, 3]], np.float32
    ).T[..., None]
    drawn = TransitionBatch(s, None, a, r, terminal, after, None, None, span)
    drawn = drawn.replace(global_states=s, next_global_states=after)
    weights = sac.Weights(actor(0.3), critics(1.0, -2.0), jnp.log(0.5))
    loss = jax.grad(learn.SAC(gamma=0.9, target_entropy=-0.7)._loss, has_aux=True)
    gradient, metrics = jax.jit(loss)(weights, critics(3.0, 0.5), key, drawn)

    def soft_value(key, mean, slopes, s):
        raw = mean * s + np.asarray(jax.random.normal(key, s.shape), float)
        action = np.tanh(raw)
        log_density = stats.norm.logpdf(raw, mean * s) - np.log(1 - action**2)
        return np.minimum(*(w * action + s for w in slopes)) - 0.5 * log_density, log_density

    next_key, action_key = jax.random.split(key)
    target = r + 0.9**span * (1 - terminal) * soft_value(next_key, 0.3, (3, 0.5), after)[0]
    errors = [w * a + s - target for w in (1, -2)]
    value, log_density = soft_value(action_key, 0.3, (1, -2), s)
    nudged = soft_value(action_key, 0.301, (1, -2), s)[0]
    found = [metrics[name] for name in ("critic_loss", "actor_loss", "entropy", "temperature")]
    wanted = [sum(0.5 * np.mean(e**2) for e in errors), -value.mean(), -log_density.mean(), 0.5]
    np.testing.assert_allclose(found, wanted, rtol=1e-4)
    slopes = [(value - nudged).mean() / 0.001, *((e * a).mean() for e in errors), wanted[2] + 0.7]
    np.testing.assert_allclose(jax.tree.leaves(gradient), slopes, rtol=5e-3)


def test_a_tree_of_boxes_maps_onto_one_unit_vector():
    spec = {"a": specs.Box([0, 5], [4, 5]), "b": specs.Box(-3, -1, (), np.float16)}
    action = from_unit_box(spec, jnp.array([[0.5, 1, -1]]))
    assert (action["a"].tolist(), action["b"].tolist()) == ([[3, 5]], [-3])
    assert (action["b"].dtype, to_unit_box(spec, action).tolist()) == (np.float16, [[0.5, 0, -1]])
