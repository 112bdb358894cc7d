"""Toy text and bsuite, on the tasks that gymnax has too."""

import jaxenv
from benchmarks.contenders import gymnax
from benchmarks.tables import versus, versus_heading

LANES, STEPS = 4096, 128
GYMNAX_IDS = {
    "FrozenLake-v1": "FrozenLake-misc",
    "bsuite/Catch-v0": "Catch-bsuite",
    "bsuite/DeepSea-v0": "DeepSea-bsuite",
    "bsuite/MemoryChain-v0": "MemoryChain-bsuite",
    "bsuite/UmbrellaChain-v0": "UmbrellaChain-bsuite",
    "bsuite/DiscountingChain-v0": "DiscountingChain-bsuite",
    "bsuite/Bandit-v0": "SimpleBandit-bsuite",
}


def report() -> None:
    versus_heading(f"Toy text and bsuite, {LANES:,} lanes")
    for env_id, peer_id in GYMNAX_IDS.items():
        versus(env_id, jaxenv.make(env_id), {"gymnax": gymnax(peer_id, LANES)}, LANES, STEPS)
