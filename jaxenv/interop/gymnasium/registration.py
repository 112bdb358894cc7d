"""Our ids in Gymnasium's registry."""

import functools
from typing import Any

import gymnasium
from gymnasium.vector import AutoresetMode

from jaxenv.core.registry import _factories, make, registered
from jaxenv.interop import forks
from jaxenv.interop.gymnasium.remote import RemoteEnv, can_be_sent
from jaxenv.interop.gymnasium.single import GymnasiumEnv
from jaxenv.interop.gymnasium.vector import GymnasiumVectorEnv


class RegisteredEnv(GymnasiumEnv):
    """A class, since `gymnasium.make` reads its metadata to offer "human" and list rendering."""

    def __new__(cls, jaxenv_id: str = "", render_mode: str | None = None, **params: Any) -> Any:
        if forks.is_forked() and jaxenv_id in _factories:
            recipe = functools.partial(_factories[jaxenv_id], **params)
            if can_be_sent(recipe):
                return RemoteEnv(recipe, render_mode)
        return super().__new__(cls)

    def __init__(self, jaxenv_id: str, render_mode: str | None = None, **params: Any) -> None:
        super().__init__(make(jaxenv_id, **params), render_mode)


def registered_vector_env(
    jaxenv_id: str,
    num_envs: int,
    autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
    render_mode: str | None = None,
    **params: Any,
) -> GymnasiumVectorEnv:
    if "max_episode_steps" in params:
        params["max_steps"] = params.pop("max_episode_steps")
    return GymnasiumVectorEnv(make(jaxenv_id, **params), num_envs, autoreset_mode, render_mode)


def register_ids() -> None:
    """Register each of our ids that Gymnasium lacks as "jaxenv/ID", with "-" for a "/" in ID.

    Importing this module does so once; call it again after `jaxenv.register`.
    """
    for id in registered():
        name = f"jaxenv/{id.replace('/', '-')}"
        if name not in gymnasium.registry and gymnasium.envs.registration.ENV_ID_RE.fullmatch(name):
            gymnasium.register(
                name,
                entry_point=f"{__name__}:RegisteredEnv",
                vector_entry_point=f"{__name__}:registered_vector_env",
                kwargs={"jaxenv_id": id},
            )
