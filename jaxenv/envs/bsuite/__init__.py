"""The diagnostic tasks of bsuite (Osband et al., 2020)."""

from jaxenv.core.registry import register
from jaxenv.envs.bsuite.bandit import Bandit
from jaxenv.envs.bsuite.catch import Catch
from jaxenv.envs.bsuite.deep_sea import DeepSea
from jaxenv.envs.bsuite.discounting_chain import DiscountingChain
from jaxenv.envs.bsuite.memory_chain import MemoryChain
from jaxenv.envs.bsuite.umbrella_chain import UmbrellaChain

register("bsuite/Bandit-v0", Bandit)
register("bsuite/Catch-v0", Catch)
register("bsuite/DeepSea-v0", DeepSea)
register("bsuite/DiscountingChain-v0", DiscountingChain)
register("bsuite/MemoryChain-v0", MemoryChain)
register("bsuite/UmbrellaChain-v0", UmbrellaChain)

__all__ = ["Bandit", "Catch", "DeepSea", "DiscountingChain", "MemoryChain", "UmbrellaChain"]
