"""The experiment file as a whole."""

from typing import Annotated, Any, Self

from pydantic import Field

from gossiplab_node.config.algorithm import AlgorithmConfig, AlgorithmSpec
from gossiplab_node.config.data import DataConfig
from gossiplab_node.config.faults import Fault
from gossiplab_node.config.length import Length
from gossiplab_node.config.link import LinkConfig
from gossiplab_node.config.model import ModelConfig
from gossiplab_node.config.pruning import PruningConfig
from gossiplab_node.config.section import Section, one_of
from gossiplab_node.config.topology import TopologyConfig
from gossiplab_node.config.train import CheckpointConfig, TrainConfig
from gossiplab_node.config.units import AsList, Count

DEFAULT_NODES = 8
MAX_NODES = 100_000


class Experiment(Section):
    """All that decides a run's numbers. Where it runs is no part of it."""

    seed: Annotated[int, Field(ge=0)] = 0
    """Decides the initial weights, the partition and every other random draw."""
    topology: TopologyConfig = TopologyConfig()
    """A name in topologies/, the path of a topology file, or such a file's content."""
    nodes: Annotated[Count, Field(le=MAX_NODES)] = DEFAULT_NODES
    """A written-out topology brings its own default."""
    task: Annotated[str, one_of("classification", plugin=True)] | None = None
    """What is learned and how it is scored: `classification`, the default, or your own subclass of `Task`."""
    model: ModelConfig = ModelConfig()
    data: DataConfig = DataConfig()
    train: TrainConfig = TrainConfig()
    algorithm: AlgorithmConfig = AlgorithmConfig()
    link: LinkConfig = LinkConfig()
    checkpoint: CheckpointConfig = CheckpointConfig()
    faults: Annotated[tuple[Fault, ...], AsList] = ()
    """Nodes that leave or straggle, and links that are cut, at given steps."""
    pruning: PruningConfig | None = None
    """A study after the training; see [pruning](pruning.md)."""

    @property
    def has_outages(self) -> bool:
        return any(fault.name != "straggle" for fault in self.faults)

    def resolved(self, spec: AlgorithmSpec | None = None) -> Self:
        """This experiment with the defaults filled in that depend on other keys. `spec` is a plug-in algorithm's."""
        topology, train = self.topology, self.train
        nodes = self.nodes if "nodes" in self.model_fields_set else topology.fixed_nodes or self.nodes
        algorithm = self.algorithm.resolved(topology.is_directed, topology.varies, spec, bool(train.rounds))
        if not algorithm.local_epochs:  # otherwise the interval depends on the data
            train = train.model_copy(update={"eval_every": Length.of(train, algorithm, 1).eval_every})
        return self.model_copy(update={"nodes": nodes, "algorithm": algorithm, "train": train})

    def length(self, steps_per_epoch: float) -> Length:
        return Length.of(self.train, self.algorithm, steps_per_epoch)

    def dump(self) -> dict[str, Any]:
        """Plain data that validates to this experiment again."""
        return self.model_dump(mode="json", exclude_none=True)
