"""Train Stable-Baselines3's PPO on our CartPole, and score it on Gymnasium's own.

It needs `pip install ".[gymnasium]" stable-baselines3`.
"""

import gymnasium
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor

import jaxenv
from jaxenv.interop.gymnasium import to_gymnasium

envs = make_vec_env(lambda: to_gymnasium(jaxenv.make("CartPole-v1")), n_envs=8, seed=0)
model = PPO("MlpPolicy", envs, n_steps=256, batch_size=256, learning_rate=1e-3, seed=0)
model.learn(40_000)

mean, deviation = evaluate_policy(model, Monitor(gymnasium.make("CartPole-v1")), 20)
print(f"mean return over 20 episodes of Gymnasium's CartPole: {mean:.0f} +/- {deviation:.0f}")
