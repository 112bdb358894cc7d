"""`Algorithm`: the hooks that a learner writes."""

import abc
import copy
import inspect
import warnings
from typing import Any, ClassVar

from jaxenv.batch.policies import Policy as PolicyFunction
from jaxenv.batch.rollout import RolloutState, Trajectory, rollout
from jaxenv.core.errors import find_misspellings
from jaxenv.core.params import static
from jaxenv.core.struct import Configurable
from jaxenv.core.timestep import TimeStep
from jaxenv.core.tree import copy_tree
from jaxenv.core.types import Key, PyTree
from jaxenv.data.dataset import Dataset
from jaxenv.learn.flax_modules import make_static
from jaxenv.learn.policy import Policy
from jaxenv.learn.settings import settings_of, suggest_setting
from jaxenv.specs import EnvSpec

_STEPS_PER_REPORT, FEWEST_REPORTS = 1024, 100


class Algorithm(Configurable, abc.ABC):
    """A way to learn. Write `init`, `act` and `update` as pure functions, for one seed.

    The library plays the rollouts, and adds seeds, sweeps, devices, checkpoints and flags. Fields
    work as an `Env`'s do: each is a leaf that one program can `vmap` over, unless it is `static`.
    They are passed by keyword.

    Attributes:
        steps: The env steps to take, over all lanes, rounded up to whole updates.
        lanes: The episodes that run at once.
        rollout_steps: The steps that each lane takes between updates.
        spec: One lane's spec, for any hook to read. The library sets it.
    """

    steps: int = static(1_000_000, at_least=1)
    lanes: int = static(64, at_least=1)
    rollout_steps: int = static(64, at_least=1)
    spec: EnvSpec = static(None)

    # Each hook, with the names that other libraries give it, to notice one that is misspelt.
    _hooks: ClassVar[dict[str, tuple[str, ...]]] = {
        "init": ("init_state", "initial"),
        "act": ("action", "select_action"),
        "update": ("train_step",),
        "collect": ("collect_rollouts", "collect_trajectories"),
        "memory": ("init_memory", "initial_memory"),
        "policy": (),
        "__post_init__": ("post_init",),
    }

    def __init_subclass__(cls, **kwargs: Any) -> None:
        for message in find_misspellings(cls, cls._hooks):
            warnings.warn(message, stacklevel=3)
        cls._keyword_only = (*cls.__dataclass_fields__, *inspect.get_annotations(cls))
        super().__init_subclass__(**kwargs)

    @abc.abstractmethod
    def init(self, key: Key, spec: EnvSpec) -> PyTree:
        """Return the first state, any pytree of arrays. `spec` is one lane's.

        Raise `SpecError` for a spec that the algorithm cannot learn.
        """

    @abc.abstractmethod
    def act(self, key: Key, state: PyTree, timestep: TimeStep, training: bool) -> PyTree:
        """Return an action for every lane of `timestep`, or an `Acted` with extras for `update`.

        `training` is a Python bool: whether to explore.
        """

    @abc.abstractmethod
    def update(
        self, key: Key, state: PyTree, trajectory: Trajectory
    ) -> tuple[PyTree, dict[str, Any]]:
        """Learn from a `trajectory` with the leading axes `(rollout_steps, lanes)`.

        Return the next `state`, with the same shapes and dtypes, and a dict of scalar metrics.
        """

    def collect(
        self, key: Key, state: PyTree, batch: Any, play: RolloutState | None
    ) -> tuple[RolloutState | None, Trajectory]:
        """Return where the lanes have got to, and the trajectory for the next `update`.

        By default this is `rollout` under `act`, going on from `play`, or from new episodes if
        that is `None`. Override it to set `per_env`, choose starts or search on the env's state.

        Offline, `batch` is the `Dataset` and `play` is `None`. The default then draws `lanes`
        sequences of `rollout_steps` steps, and an override may return whatever `update` takes.
        """
        if isinstance(batch, Dataset):
            return None, batch.sample_sequences(key, self.lanes, self.rollout_steps)
        memory = self.memory(batch.env_spec)
        policy = exploring_policy(self, state)
        return rollout(key, batch, policy, self.rollout_steps, start=play, memory=memory)

    def memory(self, spec: EnvSpec) -> PyTree:
        """Return one lane's memory at an episode's start, or `None` for no memory.

        With one, `act` also takes each lane's `memory`, and returns `(action, memory)`. And
        `update` also takes the `memory` that each lane had before the trajectory.
        """
        return None

    def policy(self, state: PyTree, spec: EnvSpec) -> Policy:
        """Return the trained agent, which calls `act` with `training=False`.

        To keep an optimiser or a buffer out of it, pass less of the state to `super().policy`.
        """
        return Policy(state, bind_spec(self, spec))

    @property
    def reads_global_state(self) -> bool:
        """Whether the hooks need the spec's global state. If not, it is never computed."""
        return True

    @property
    def updates_per_report(self) -> int:
        """The updates that a run pools into one row of its metrics, so that tiny ones stay fast."""
        most = self.updates // FEWEST_REPORTS
        return max(1, min(_STEPS_PER_REPORT // self.steps_per_update, most))

    @property
    def steps_per_update(self) -> int:
        return self.lanes * self.rollout_steps

    @property
    def updates(self) -> int:
        return -(-self.steps // self.steps_per_update)

    @classmethod
    def _describe_unknown(cls, name: str) -> str:
        return suggest_setting(f"{cls.__name__} parameter", name, settings_of(cls))

    def _assign(self, values: dict[str, Any]) -> None:
        super()._assign({name: make_static(value) for name, value in values.items()})

    def __repr__(self) -> str:
        values = {name: getattr(self, name) for name in settings_of(type(self))}
        shown = (f"{n}={x!r}" if isinstance(x, str) else f"{n}={x!s}" for n, x in values.items())
        return f"{type(self).__name__}({', '.join(shown)})"


def bind_spec(algorithm: Algorithm, spec: EnvSpec) -> Algorithm:
    """Return a copy whose hooks find `spec` in `self.spec`."""
    bound = copy.copy(algorithm)
    vars(bound)["spec"] = spec
    return bound


def exploring_policy(algorithm: Any, state: PyTree) -> PolicyFunction:
    """Return the policy that plays during training."""
    return lambda key, timestep, *memory: algorithm.act(
        key, copy_tree(state), timestep, True, *memory
    )
