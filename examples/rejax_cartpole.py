"""Train Rejax's PPO, a learner written for gymnax, on our CartPole.

It needs `pip install . rejax==0.1.3 gymnax==0.0.9`, since Rejax fails with a later gymnax.
"""

import jax
import rejax

import jaxenv
from jaxenv.interop.gymnax import to_gymnax

STEPS = 400_000

env, params = to_gymnax(jaxenv.make("CartPole-v1"))
ppo = rejax.PPO.create(
    env=env,
    env_params=params,
    agent_kwargs={"activation": "tanh"},
    total_timesteps=STEPS,
    eval_freq=STEPS,
    skip_initial_evaluation=True,
    num_envs=16,
    num_steps=128,
    num_epochs=4,
    num_minibatches=8,
    learning_rate=5e-4,
    max_grad_norm=0.5,
    normalize_rewards=True,  # Without it, about half of the seeds fall short.
)

if __name__ == "__main__":
    _, (_, returns) = jax.jit(ppo.train)(jax.random.key(0))
    print(f"mean return {returns.mean():.1f}")
