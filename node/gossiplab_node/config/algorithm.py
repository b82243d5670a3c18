"""The `algorithm` section."""

from contextlib import suppress
from typing import Annotated, Any, ClassVar, Self

from pydantic import BeforeValidator, Field, ValidationInfo, model_validator

from gossiplab_node.config.compression import CompressorConfig
from gossiplab_node.config.schedule import SCHEDULES, Schedule
from gossiplab_node.config.section import Section, choose, one_of
from gossiplab_node.config.units import Count, Number, Share
from gossiplab_node.plugins import is_plugin


class Trigger(Schedule):
    """When a node sends. A number or a schedule is the threshold c, and 0 always sends."""

    name: Annotated[str, one_of(*SCHEDULES, "adaptive")] = "constant"
    """A schedule of c, or `adaptive`, which needs no scale."""
    silent: Annotated[Share, Field(lt=1)] = 0.1
    """The share of its rounds in which `adaptive` keeps a node silent."""

    @classmethod
    def expand(cls, value: Any) -> Any:
        if isinstance(value, dict) and "silent" in value:
            return {"name": "adaptive"} | value
        return super().expand(value)


def _read_consensus_step(value: Any, info: ValidationInfo) -> float | str:
    if isinstance(value, str) and value[:1].isalpha():
        return choose(value, ("auto", "theory"), info)
    with suppress(TypeError, ValueError):
        if 0 < float(value) <= 1:
            return float(value)
    raise ValueError("must be `auto`, `theory`, or a number above 0 and at most 1")


ENCODINGS = ("dense", "bitmask", "index", "auto")

_WHOLE = {"local_epochs": None, "rounds": None, "encoding": None}
_COMPRESSED = {"consensus_step": "auto", "compressor": CompressorConfig()}

# The keys that each algorithm reads, with their defaults.
DEFAULTS: dict[str, dict[str, Any]] = {
    "local": {},
    "dpsgd": {"local_steps": 1, **_WHOLE},
    "choco": {"local_steps": 1, **_COMPRESSED},
    "sparq": {"local_steps": 5, **_COMPRESSED, "trigger": Trigger(name="adaptive")},
    "lean_gossip": {"local_steps": 10, "density": None},
    "ring_allreduce": {"local_steps": 1, **_WHOLE},
    "consensus": {"local_steps": 1, **_WHOLE},
    "push_sum": {"local_steps": 1, **_WHOLE},
    "fedavg": {"local_steps": 5, **_WHOLE, "participation": 1.0},
}
WHOLE_MODELS = tuple(name for name, keys in DEFAULTS.items() if "encoding" in keys)
"""The algorithms that send whole models."""
_PLUGIN_DEFAULTS: dict[str, Any] = {
    "local_steps": 1,
    **_WHOLE,
    "compressor": CompressorConfig(),
    "options": {},
}


class AlgorithmConfig(Section):
    """What the nodes exchange. Each algorithm has its own defaults, and drops the keys it does not read."""

    shorthand: ClassVar[str] = "name"

    name: Annotated[str, one_of(*DEFAULTS, plugin=True)] | None = None
    """By default `sparq` on an undirected topology, `dpsgd` if that varies, and `consensus` on a directed one."""
    local_steps: Count | None = None
    """H, the steps in a round. 10 for `lean_gossip`, 5 for `sparq` and `fedavg`, otherwise 1."""
    local_epochs: Annotated[Number, Field(gt=0)] | None = None
    """In place of `local_steps`, for the algorithms that send whole models."""
    rounds: Count | None = None
    """After this many rounds those algorithms stop exchanging, and each node trains on alone."""
    encoding: Annotated[str, one_of(*ENCODINGS)] | None = None
    """The lossless form of their messages. By default `dense` in training, and `auto` after pruning."""
    consensus_step: Annotated[float | str, BeforeValidator(_read_consensus_step)] | None = None
    """γ of `choco` and `sparq`: `auto` (the default), `theory`, or a number."""
    compressor: CompressorConfig | None = None
    """For `choco`, `sparq` and your own algorithm."""
    trigger: Trigger | None = None
    """For `sparq`; `adaptive` by default."""
    density: Annotated[Share, Field(gt=0)] | None = None
    """The share of the model in each message of `lean_gossip`. By default 0.5/√steps, and at least 0.5%."""
    participation: Annotated[Share, Field(gt=0)] | None = None
    """The share of nodes whose weights `fedavg` averages in a round; all by default."""
    options: dict[str, Any] | None = None
    """Anything that your own algorithm reads."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.local_steps and self.local_epochs:
            raise ValueError("give `local_steps` or `local_epochs`, not both")
        return self

    def in_steps(self, steps_per_epoch: float) -> Self:
        """This section with `local_epochs` turned into `local_steps`."""
        if not self.local_epochs:
            return self
        steps = max(1, round(self.local_epochs * steps_per_epoch))
        return self.model_copy(update={"local_steps": steps, "local_epochs": None})

    def resolved(self, directed: bool, varies: bool = False) -> Self:
        """This section with a name, with that algorithm's defaults, and without the keys it does not read."""
        name = self.name or ("consensus" if directed else "dpsgd" if varies else "sparq")
        defaults = _PLUGIN_DEFAULTS if is_plugin(name) else DEFAULTS[name]
        given = {key: value for key, value in self if key in defaults and value is not None}
        if "local_epochs" in given:
            given["local_steps"] = None
        return type(self)(name=name, **defaults | given)
