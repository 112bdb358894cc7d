import jax
import numpy as np
import pytest

import jaxenv
from jaxenv import specs, testing

SPEC = jaxenv.EnvSpec(
    observation={"eye": specs.Box(0, 255, (2, 3), np.uint8), "mood": specs.Discrete(4, 2)},
    action=specs.batched(specs.hybrid(1, [3, 2]), 2),
    agents=2,
)


@pytest.mark.slow
def test_a_fake_env_is_sound():
    env = testing.fake_env(SPEC, 4, masked=True)
    assert env.spec == SPEC
    jaxenv.check_env(env, steps=16)


@pytest.mark.parametrize(
    ("ending", "other"), [("terminated", "truncated"), ("truncated", "terminated")]
)
def test_fakes_end_as_asked(key, ending, other):
    spec = jaxenv.EnvSpec(specs.Box(-1, 1, 2), specs.Discrete(3))
    trajectory = jax.jit(lambda: testing.fake_trajectory(key, spec, 4, 3, ending=ending))()
    timesteps = jax.jit(lambda: testing.fake_timesteps(key, spec, 4, ending=ending))()
    assert getattr(trajectory, ending).T.tolist() == [[0, 0, 0, 1]] * 3
    assert getattr(timesteps, ending).tolist() == [0, 0, 0, 0, 1]
    assert not getattr(trajectory, other).any()
    assert not getattr(timesteps, other).any()
    assert (trajectory.observation[1:] == trajectory.next_observation[:-1]).all()
    assert len(np.unique(trajectory.observation)) == 24
    specs.validate(specs.batched(spec.observation, 5), timesteps.observation)
