import math
import types

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.experimental import checkify

from jaxenv import specs
from jaxenv.learn import ActionDistribution, Settings
from jaxenv.learn.optimise import Samples, _optimiser, _team_loss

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


def test_the_loss_and_its_gradient_are_the_papers():
    now, advantage, gain, is_free = map(np.array, zip(*CASES, strict=True))
    n, settings = len(CASES), Settings(clip=0.25, value_weight=0.3, entropy_weight=0.1)
    samples = Samples(
        observation=None,
        mask=None,
        action=np.ones(n, np.int32),
        done=None,
        memory=None,
        log_prob=np.full(n, math.log(0.4), np.float32),
        advantage=advantage.astype(np.float32),
        target=np.full(n, 3, np.float32),
    )

    def loss(probability, value):
        logits = jnp.log(jnp.stack([1 - probability, probability], axis=-1))
        decided = ActionDistribution(specs.Discrete(2), logits), value
        view = types.SimpleNamespace(recall=lambda *_: (None, None), decide=lambda *_: decided)
        return _team_loss(view, samples, settings)

    judge = jax.jit(jax.value_and_grad(loss, argnums=(0, 1), has_aux=True))
    (total, terms), (by_probability, by_value) = judge(now, np.ones(n))

    entropy = -(now * np.log(now) + (1 - now) * np.log(1 - now)).mean()
    divergence = (now / 0.4 - 1 - np.log(now / 0.4)).mean()
    np.testing.assert_allclose(terms, [-gain.mean(), 2, entropy, divergence], rtol=1e-5)
    assert float(total) == pytest.approx(-gain.mean() + 0.3 * 2 - 0.1 * entropy, rel=1e-5)
    slope = -(is_free * advantage / 0.4) - 0.1 * np.log((1 - now) / now)
    np.testing.assert_allclose(by_probability, slope / n, rtol=1e-4)
    np.testing.assert_allclose(by_value, 0.3 * (1 - 3) / n, rtol=1e-5)


def test_only_a_long_gradient_is_shortened_and_a_zero_one_passes_checkify():
    optimiser = _optimiser(Settings(max_gradient_norm=1))

    def seen_by_adam(gradient):
        with jax.numpy_dtype_promotion("standard"):
            return 10 * optimiser.update(gradient, optimiser.init(gradient))[1][1].mu

    checked = jax.jit(checkify.checkify(seen_by_adam, checkify.float_checks))
    for gradient, clipped in ([3, -4], [0.6, -0.8]), ([0.3, 0.4], [0.3, 0.4]), ([0, 0], [0, 0]):
        error, seen = checked(np.array(gradient, np.float32))
        assert error.get() is None
        np.testing.assert_allclose(seen, clipped, rtol=1e-5)
