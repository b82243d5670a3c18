"""The `algorithm` section."""

from contextlib import suppress
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BaseModel, BeforeValidator, Field, ValidationInfo, model_validator

from gossiplab_node.config.compression import CompressorConfig
from gossiplab_node.config.schedule import SCHEDULES, Schedule
from gossiplab_node.config.section import Section, choose, one_of, suggest
from gossiplab_node.config.units import Count, Number, Share
from gossiplab_node.errors import InputError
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

Need = Literal["connected", "undirected", "fixed", "ring", "hub", "strongly_connected", "steady_mean"]

_WHOLE = {"local_epochs": None, "rounds": None, "encoding": None}
_PLUGIN_DEFAULTS: dict[str, Any] = {"local_steps": 1, **_WHOLE, "compressor": {}, "options": {}}


class AlgorithmSpec(BaseModel, frozen=True, extra="forbid"):
    """What must be known of an algorithm before it runs. It is the class's `spec`, so a subclass inherits it.

    Example:
        >>> spec = AlgorithmSpec(options={"mu": 0.01}, needs=("connected", "undirected"))
    """

    home: str = ""
    """For a built-in algorithm, its module in `gossiplab_node.algorithms` and its class."""
    defaults: dict[str, Any] = {}
    """The keys of the `algorithm` section that it reads, with their defaults."""
    options: dict[str, Any] = {}
    """Its own settings, with their defaults. They are given under `algorithm.options`, where no other may be."""
    needs: tuple[Need, ...] = ("connected",)
    """What the graph must be like. Any other graph is refused before the run."""
    mixes: bool = True
    """Whether it averages by the graph's mixing matrix, so that uneven weights bias it."""
    exchanges: bool = True
    """Whether it sends anything at all."""
    dense: bool = False
    """Whether it averages whole models. Fine-tuning after a pruning then uses it too."""
    reroutes: bool = False
    """Whether it may use links that the graph lacks, to go round a planned fault."""
    revision: int = 1
    """Raised by each change to its results. A sweep then runs its points again."""
    finetune_revision: int = 0
    """Raised by each change to its results in fine-tuning alone. A study then measures those cells again."""


def _compressed(home: str, defaults: dict[str, Any], **traits: Any) -> AlgorithmSpec:
    return AlgorithmSpec(home=home, defaults=defaults, needs=("connected", "fixed", "undirected"), **traits)


def _dense(home: str, *needs: Need, defaults: dict[str, Any] | None = None, **traits: Any) -> AlgorithmSpec:
    defaults = {"local_steps": 1, **_WHOLE, **(defaults or {})}
    return AlgorithmSpec(home=home, defaults=defaults, needs=("connected", *needs), dense=True, **traits)


_CHOCO: dict[str, Any] = {"consensus_step": "auto", "compressor": {}}

ALGORITHMS = {
    "local": AlgorithmSpec(home="local:Local", needs=(), mixes=False, exchanges=False),
    "dpsgd": _dense("dpsgd:Dpsgd", "undirected"),
    "choco": _compressed("sparq:Choco", {"local_steps": 1, **_CHOCO}),
    "sparq": _compressed("sparq:Sparq", {"local_steps": 5, **_CHOCO, "trigger": "adaptive"}),
    "lean_gossip": _compressed("lean_gossip:LeanGossip", {"local_steps": 10, "density": None}, mixes=False),
    "ring_allreduce": _dense("ring_allreduce:RingAllReduce", "fixed", "ring", mixes=False, reroutes=True),
    "consensus": _dense("dpsgd:NeighbourAveraging", "steady_mean"),
    "push_sum": _dense("push_sum:PushSum", "strongly_connected", mixes=False, finetune_revision=1),
    "fedavg": _dense(
        "fedavg:FedAvg", "fixed", "hub", defaults={"local_steps": 5, "participation": 1.0}, mixes=False
    ),
}


class AlgorithmConfig(Section):
    """What the nodes exchange. Each algorithm has its own defaults, and drops the keys it does not read."""

    shorthand: ClassVar[str] = "name"

    name: Annotated[str, one_of(*ALGORITHMS, plugin=True)] | None = None
    """By default `lean_gossip`; `dpsgd` on a topology that varies, and `consensus` on a directed one."""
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
    """The settings that an algorithm declares in its `spec`, or anything that your own one reads."""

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

    def default_name(self, directed: bool, varies: bool) -> str:
        """The first algorithm that suits such a graph, unless a later one reads more of the keys given."""
        if directed:
            return "consensus"
        if varies:
            return "dpsgd"
        given = {key for key, value in self if value is not None}
        names = ("lean_gossip", "sparq", "dpsgd")
        return max(names, key=lambda name: len(given & ALGORITHMS[name].defaults.keys()))

    def resolved(
        self,
        directed: bool,
        varies: bool = False,
        spec: AlgorithmSpec | None = None,
        counts_rounds: bool = False,
    ) -> Self:
        """This section with a name, with that algorithm's defaults, and without the keys it does not read.

        `spec` is that of a plug-in. With `counts_rounds`, even an algorithm that never exchanges has rounds.
        """
        name = self.name or self.default_name(directed, varies)
        spec = ALGORITHMS.get(name) or spec or AlgorithmSpec()
        defaults = _PLUGIN_DEFAULTS | spec.defaults if is_plugin(name) else spec.defaults
        if counts_rounds and "local_steps" not in defaults:
            if not (self.local_steps or self.local_epochs):
                raise InputError(
                    f"{name} has no rounds of its own, so `train.rounds` gives it no length; give it the "
                    "`algorithm.local_steps` or `algorithm.local_epochs` of the runs that it is compared with"
                )
            defaults = defaults | {"local_steps": None, "local_epochs": None}
        given = {key: value for key, value in self if key in defaults and value is not None}
        if "local_epochs" in given:
            given["local_steps"] = None
        if spec.options:
            given["options"] = spec.options | (self.options or {})
            for key in given["options"].keys() - spec.options.keys():
                raise InputError(f"algorithm.options: `{key}` is unknown; {suggest(key, spec.options)}")
        return type(self)(name=name, **defaults | given)
