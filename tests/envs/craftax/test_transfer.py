import jax
import numpy as np
import pytest

import jaxenv
from jaxenv import learn

ID = "Craftax-Classic-Symbolic-v1"


@pytest.mark.exhaustive
def test_an_agent_trained_here_scores_the_same_in_the_original(key):
    agent, _ = learn.train(key, jaxenv.make(ID), learn.preset(ID, steps=300_000))
    score = jax.jit(lambda env: jaxenv.evaluate(jax.random.key(1), env, agent, 256))
    here, there = score(jaxenv.make(ID)), score(jaxenv.make(f"craftax:{ID}"))
    assert here.mean > 3  # Random play gets 1.4.
    assert abs(here.mean - there.mean) < 3 * np.hypot(here.standard_error, there.standard_error)
