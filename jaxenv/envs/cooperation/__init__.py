"""Tasks that a team can only solve together."""

from functools import partial

from jaxenv.core.registry import register
from jaxenv.envs.cooperation.foraging import Foraging
from jaxenv.envs.cooperation.overcooked.env import Overcooked
from jaxenv.envs.cooperation.warehouse.env import Warehouse

_three_players = partial(Foraging, field_size=(10, 10), players=3, max_num_food=3)

register("Foraging-8x8-2p-2f-coop-v3", partial(Foraging, force_coop=True))
register("Foraging-2s-8x8-2p-2f-coop-v3", partial(Foraging, force_coop=True, sight=2))
register("Foraging-10x10-3p-3f-v3", _three_players)
register("Foraging-2s-10x10-3p-3f-v3", partial(_three_players, sight=2))
register("Foraging-15x15-4p-3f-v3", partial(_three_players, field_size=(15, 15), players=4))
register("rware-tiny-2ag-v2", Warehouse)
register("rware-tiny-4ag-v2", partial(Warehouse, n_agents=4))
register("rware-small-4ag-v2", partial(Warehouse, n_agents=4, shelf_rows=2))
register("Overcooked-v0", Overcooked)

__all__ = ["Foraging", "Overcooked", "Warehouse"]
