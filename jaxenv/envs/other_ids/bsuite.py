"""bsuite's ids, such as "deep_sea/3": an experiment, and the number of one of its settings."""

import re
from functools import partial

from jaxenv.core.registry import Factory
from jaxenv.envs.bsuite import Bandit, Catch, DeepSea, DiscountingChain, MemoryChain, UmbrellaChain

_SEEDS, _DEPTHS = range(20), range(10, 51, 2)
_UP_TO_40 = *range(1, 11), 12, 14, 17, 20, 25, 30, 40
_UP_TO_100 = *_UP_TO_40, *range(50, 101, 10)
_EXPERIMENTS: dict[str, list[Factory]] = {
    "bandit": [partial(Bandit, mapping_seed=seed) for seed in _SEEDS],
    "catch": [Catch for _ in _SEEDS],
    "deep_sea": [partial(DeepSea, size=n) for n in _DEPTHS],
    "deep_sea_stochastic": [partial(DeepSea, size=n, deterministic=False) for n in _DEPTHS],
    "discounting_chain": [partial(DiscountingChain, mapping_seed=seed) for seed in _SEEDS],
    "memory_len": [partial(MemoryChain, memory_length=n) for n in _UP_TO_100],
    "memory_size": [partial(MemoryChain, memory_length=2, num_bits=n) for n in _UP_TO_40],
    "umbrella_distract": [
        partial(UmbrellaChain, chain_length=20, n_distractor=n) for n in _UP_TO_100
    ],
    "umbrella_length": [
        partial(UmbrellaChain, chain_length=n, n_distractor=20) for n in _UP_TO_100
    ],
}
_CHANGES_OF_REWARD = {"noise": "adds noise to", "scale": "scales"}


def read(id: str) -> Factory | None:
    if not (parts := re.fullmatch(r"([a-z_]+)/(\d+)", id)):
        return None
    experiment, number = parts[1], int(parts[2])
    if settings := _EXPERIMENTS.get(experiment):
        if number >= len(settings):
            raise ValueError(f"bsuite numbers {experiment} from 0 to {len(settings) - 1}: {id!r}")
        return settings[number]
    plain, _, change = experiment.rpartition("_")
    if plain in _EXPERIMENTS and change in _CHANGES_OF_REWARD:
        raise ValueError(
            f"bsuite's {id!r} {_CHANGES_OF_REWARD[change]} the reward, which we do not offer. "
            f"'{plain}/0' is the game with its plain reward"
        )
    if experiment.startswith(("cartpole", "mnist", "mountain_car")):
        raise ValueError(
            f"we do not have bsuite's {id!r}. Of its experiments we have {', '.join(_EXPERIMENTS)}"
        )
    return None
