"""Rejax's PPO with the settings of one of ours."""

from typing import Any

import rejax

from jaxenv import learn


def make_ppo_like(ours: learn.PPO, **task: Any) -> Any:
    return rejax.PPO.create(
        **task,
        agent_kwargs={"activation": ours.activation, "hidden_layer_sizes": ours.hidden},
        num_envs=ours.lanes,
        num_steps=ours.rollout_steps,
        num_epochs=ours.epochs,
        num_minibatches=ours.minibatches,
        learning_rate=float(ours.learning_rate) / 2,  # It has no decay, so this is our mean.
        gamma=float(ours.gamma),
        gae_lambda=float(ours.gae_lambda),
        clip_eps=float(ours.clip),
        ent_coef=float(ours.entropy_weight),
        max_grad_norm=float(ours.max_gradient_norm),
        normalize_observations=ours.normalise_observations,
        normalize_rewards=ours.normalise_rewards,
    )
