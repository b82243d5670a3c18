"""Prunes one model by one strategy, in two steps, so that one node can choose for all."""

from torch import Tensor, nn

from gossiplab_node.compression.streams import Flags
from gossiplab_node.config.pruning import PruningConfig
from gossiplab_node.errors import InputError
from gossiplab_node.pruning import channels, masks
from gossiplab_node.training.strides import guard_narrow_shortcuts


class Pruner:
    """`model` is changed in place. It may be pruned again, further: a share is always of the original."""

    def __init__(
        self, model: nn.Module, example: Tensor, strategy: str, config: PruningConfig, seed: int
    ) -> None:
        if not masks.prunable_weights(model):
            raise InputError("pruning: the model has no convolution or linear layer to prune")
        self.model = model
        self._example, self._strategy, self._config, self._seed = example, strategy, config, seed
        self._dropped: list[tuple[Tensor, Tensor]] = []
        self.widths = channels.group_widths(model, example) if strategy == "slim" else []
        """Of the groups of channels as they are now; empty unless the strategy removes any."""
        self._full_widths = self.widths

    @property
    def choices(self) -> int:
        """The length of a selection."""
        if self._strategy == "slim":
            return sum(self.widths)
        return sum(weight.numel() for weight in masks.prunable_weights(self.model))

    def select(self, share: float) -> Flags:
        """What to keep: weights or, for `slim`, channels."""
        weights, norm = masks.prunable_weights(self.model), self._config.norm
        match self._strategy:
            case "gup":
                return masks.global_unstructured(weights, share)
            case "lup":
                return masks.local_unstructured(weights, share)
            case "lsp":
                last = masks.classifier(self.model, self._example)
                return masks.local_structured(weights, share, norm, spared=last and last.weight)
            case "random":
                return masks.at_random(weights, share, self._seed)
        widths = channels.planned_widths(self._full_widths, share, self._config.taper)
        return channels.strongest_channels(self.model, self._example, widths, norm)

    def apply(self, keep: Flags) -> None:
        if self._strategy == "slim":
            self.widths = channels.remove_channels(self.model, self._example, keep)
            guard_narrow_shortcuts(self.model)
        else:
            weights = masks.prunable_weights(self.model)
            self._dropped = list(zip(weights, masks.dropped_entries(weights, keep), strict=True))
            self.enforce()

    def enforce(self) -> None:
        """Sets the pruned weights to zero again. A product with the mask would leave -0.0, which is sent."""
        for weight, dropped in self._dropped:
            weight.data.masked_fill_(dropped, 0)
