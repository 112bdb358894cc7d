"""A `Batch` as a `gymnasium.vector.VectorEnv`."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from jaxenv import specs
from jaxenv.batch import keys
from jaxenv.batch.batch import Batch
from jaxenv.batch.lanes import Lanes
from jaxenv.core.env import Env
from jaxenv.core.timestep import TimeStep
from jaxenv.interop.episode import as_key, first_timestep, key_words, on_device, render_modes
from jaxenv.interop.gymnasium.restarting import Order, Restarting, View
from jaxenv.interop.gymnasium.single import METADATA, refuse_options
from jaxenv.interop.gymnasium.spaces import to_mask, to_member, to_space
from jaxenv.interop.packing import Packed, pack, unpack
from jaxenv.interop.values import ActionReader, to_numpy

_SMALL_STATE = 2**17


class _Seen(NamedTuple):
    observation: Any
    info: dict[str, Any]
    mask: Any


class _Outcome(NamedTuple):
    now: _Seen
    final: _Seen | None
    reward: Any
    terminated: Any
    truncated: Any


class GymnasiumVectorEnv(VectorEnv[Any, Any, np.ndarray]):
    def __init__(
        self, env: Env, n: int, autoreset_mode: AutoresetMode | str, render_mode: str | None
    ) -> None:
        env = on_device(env)
        self._spec, mode = env.spec, AutoresetMode(autoreset_mode)
        self._batch = pack(
            jax.device_put(Batch(Restarting(env, mode, first_timestep(env).info), n))
        )
        self._read = ActionReader(specs.batched(self._spec.action, n))
        self._everyone = np.ones(n, bool)
        self._state: Packed | None = None
        self.num_envs, self.render_mode = n, render_mode
        modes = render_modes(env, render_mode)
        self.metadata = METADATA | {"render_modes": modes, "autoreset_mode": mode}
        self.single_observation_space = to_space(self._spec.observation)
        self.single_action_space = to_space(self._spec.action)
        self.observation_space = batch_space(self.single_observation_space, n)
        self.action_space = batch_space(self.single_action_space, n)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        options = dict(options or {})
        chosen = options.pop("reset_mask", None)
        refuse_options(options)
        if np.ndim(seed):
            raise ValueError(f"the seed is one whole number, which sets every lane's; got {seed}")
        if chosen is not None:
            chosen = np.asarray(chosen)
            if chosen.shape != (self.num_envs,) or chosen.dtype != bool:
                raise ValueError(f"reset_mask must be {self.num_envs} bools, got {chosen!r}")
        if chosen is None or (chosen.all() and (seed is not None or self._state is None)):
            super().reset(seed=seed)
            self._state, seen = _reset(self._batch, key_words(self.np_random))
            size = sum(leaf.size for leaf in self._state.leaves)
            self._step = _small_step if size <= _SMALL_STATE else _large_step
        elif seed is None:
            self._state, seen = _restart(self._batch, self._started(), chosen)
        else:
            raise ValueError("the seed sets every lane's starts, so a partial reset takes none")
        seen = to_numpy(seen)
        return to_member(self._spec.observation, seen.observation), self._info(seen, chosen)

    def step(self, actions: Any) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        state, actions = self._started(), self._read(actions)
        self._state, outcome = self._step(self._batch, state, actions)
        now, final, reward, terminated, truncated = to_numpy(outcome)
        info = self._info(now)
        if reward.ndim > 1:
            info |= _flagged({"rewards": reward}, self._everyone)
            reward = reward.reshape(self.num_envs, -1).sum(axis=1)
        if final is not None and (done := terminated | truncated).any():
            ends = _each_lane(to_member, self._spec.observation, final.observation, done)
            info |= {"final_obs": ends, "_final_obs": done.copy()}
            info |= {"final_info": self._info(final, done), "_final_info": done.copy()}
        observation = to_member(self._spec.observation, now.observation)
        return observation, reward, terminated, truncated, info

    def render(self) -> tuple[np.ndarray, ...] | None:
        if self.render_mode is None:
            return None
        return tuple(np.array(_render(self._batch, self._started())))

    def _started(self) -> Packed:
        if self._state is None:
            raise RuntimeError("there are no episodes yet; call reset first")
        return self._state

    def _info(self, seen: _Seen, present: np.ndarray | None = None) -> dict[str, Any]:
        """Return the info and the mask as `SyncVectorEnv` would gather them."""
        present = self._everyone if present is None else present
        info, action = _flagged(seen.info, present), self._spec.action
        if seen.mask is None:
            return info
        if isinstance(action, specs.Discrete) and not action.shape:
            return info | _flagged({"action_mask": seen.mask.astype(np.int8)}, present)
        masks = _each_lane(to_mask, action, seen.mask, present)
        for lane in np.flatnonzero(present):
            self._add_info(info, {"action_mask": masks[lane]}, int(lane))
        return info


def to_gymnasium_vector(
    env: Env,
    n: int,
    *,
    autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
    render_mode: str | None = None,
) -> VectorEnv[Any, Any, np.ndarray]:
    """Return `n` lanes of `env` under Gymnasium's vector interface, in any autoreset mode.

    The default is Gymnasium's own, which all of its wrappers support. Masks and the rewards of
    several agents are as in `to_gymnasium`.
    """
    return GymnasiumVectorEnv(env, n, autoreset_mode, render_mode)


def _flagged(info: dict[str, Any], present: np.ndarray) -> dict[str, Any]:
    """Add to each entry a `_name` that says which lanes have it."""
    result = {}
    for name, value in info.items():
        result[name] = _flagged(value, present) if isinstance(value, dict) else value
        result[f"_{name}"] = present.copy()
    return result


def _each_lane(
    convert: Callable[[Any, Any], Any], spec: Any, value: Any, chosen: np.ndarray
) -> np.ndarray:
    """Return an object array with the converted value of each chosen lane, and `None` elsewhere."""
    arrays, structure = jax.tree.flatten(value)
    result = np.full(len(chosen), None, object)
    for lane in np.flatnonzero(chosen):
        result[lane] = convert(spec, jax.tree.unflatten(structure, [a[lane] for a in arrays]))
    return result


def _seen(view: View, mask: Order | None) -> _Seen:
    return _Seen(view.observation, view.info, None if mask is None else mask.action)


def _now(timestep: TimeStep) -> _Seen:
    return _seen(timestep.observation, timestep.action_mask)


@jax.jit
def _reset(packed: Packed, words: jax.Array) -> tuple[Packed, _Seen]:
    """Return the batch's state together with the words of the steps' key, and the first view."""
    reset_key, step_key = jax.random.split(keys.flat(as_key(words)))
    state, timestep = unpack(packed).reset(reset_key)
    return pack((state, keys.words(step_key))), _now(timestep)


@jax.jit
def _restart(packed: Packed, carry: Packed, chosen: jax.Array) -> tuple[Packed, _Seen]:
    batch, (state, words), everyone = unpack(packed), unpack(carry), jnp.ones_like(chosen)
    order = Order(specs.zeros(batch.spec.action.action), everyone, chosen)
    state, timestep = batch.step(as_key(words), state, order)
    return pack((state, words)), _now(timestep)


def _step(packed: Packed, carry: Packed, action: Any) -> tuple[Packed, _Outcome]:
    batch, (state, words) = unpack(packed), unpack(carry)
    key, next_key = jax.random.split(keys.flat(as_key(words)))
    nobody = jnp.zeros(batch.n, bool)
    state, timestep = batch.step(key, state, Order(action, nobody, nobody))
    same_step = batch.env.mode is AutoresetMode.SAME_STEP
    view = timestep.final_observation if same_step else timestep.observation
    final = _seen(view, timestep.final_action_mask) if same_step else None
    return pack((state, keys.words(next_key))), _Outcome(
        _now(timestep), final, timestep.reward, view.terminated, view.truncated
    )


_large_step = jax.jit(_step, donate_argnums=1)
# XLA shares a kernel among threads, and waking them costs a small step more than its arithmetic.
_small_step = jax.jit(
    _step,
    donate_argnums=1,
    compiler_options={"xla_disable_hlo_passes": "cpu-parallel-task-assigner"},
)


@jax.jit
def _render(packed: Packed, carry: Packed) -> jax.Array:
    lanes, (state, _) = Lanes(unpack(packed).env, {}, keys.DEFAULT), unpack(carry)
    return lanes.map(lambda env, state: env.render(state), lanes.live(state.inner))
