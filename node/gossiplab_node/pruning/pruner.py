"""Prunes one model by one strategy, in two steps, so that one node can choose for all."""

import numpy as np
import torch
from torch import Tensor, nn

from gossiplab_node.compression.streams import Flags
from gossiplab_node.config.pruning import PruningConfig
from gossiplab_node.errors import InputError
from gossiplab_node.models.strides import guard_narrow_shortcuts
from gossiplab_node.pruning import channels, masks
from gossiplab_node.pruning.channels import Layout
from gossiplab_node.pruning.weights import Weight, used_last, weight_matrices


class Pruner:
    """`model` is changed in place. It may be pruned again, further: a share is always of the original.

    `layout` has the groups of channels that `slim` removes from, and is empty for any other strategy.
    """

    def __init__(
        self,
        model: nn.Module,
        example: Tensor,
        strategy: str,
        config: PruningConfig,
        seed: int,
        layout: Layout,
    ) -> None:
        matrices = weight_matrices(model)
        if not matrices:
            raise InputError("pruning: the model has no weight matrix to prune")
        self.model, self.layout = model, layout
        self._example, self._strategy, self._config, self._seed = example, strategy, config, seed
        self._sizes = {weight.name: weight.values().numel() for weight in matrices}
        self._masked: list[Weight] = []
        if strategy not in ("none", "slim"):
            spared = used_last(model, example, matrices) if strategy == "lsp" else None
            self._masked = [weight for weight in matrices if weight.can_be_masked and weight is not spared]
        self.widths = [group.width for group in layout.groups]
        """The present width of each group of channels. It is empty unless the strategy is `slim`."""

    @property
    def choices(self) -> int:
        """The length of a selection."""
        return sum(self.widths if self._strategy == "slim" else self._sizes.values())

    def select(self, share: float) -> Flags:
        """What to keep: a flag for each entry of the weight matrices or, for `slim`, for each channel."""
        if self.widths:
            widths, norm = self.layout.widths(share, self._config.taper), self._config.norm
            return channels.strongest_channels(self.model, self._example, self.layout, widths, norm)
        keep = np.ones(self.choices, np.bool_)
        if self._masked:
            keep[self._is_masked()] = self._mask(share)
        return keep

    def apply(self, keep: Flags) -> None:
        """Prunes the model to a selection, which may be another node's."""
        if self.widths:
            flags = np.split(keep, np.cumsum(self.widths)[:-1])
            channels.remove_channels(self.model, self._example, self.layout, flags)
            self.widths = [int(kept.sum()) for kept in flags]
            guard_narrow_shortcuts(self.model)
        elif self._masked:
            parts = torch.from_numpy(~keep[self._is_masked()]).split([w.stored.numel() for w in self._masked])
            for weight, dropped in zip(self._masked, parts, strict=True):
                weight.drop(dropped.view(weight.stored.shape).to(weight.stored.device))

    def enforce(self) -> None:
        """Sets the pruned weights to zero again, after a step of training."""
        for weight in self._masked:
            weight.enforce()

    def share_gone(self, model: nn.Module) -> float:
        """The share of all entries of the original's weight matrices that are zero or missing in this model."""
        left = sum(int(weight.values().count_nonzero()) for weight in weight_matrices(model))
        return 1 - left / sum(self._sizes.values())

    def left_alone(self) -> list[str]:
        """The names of the weight matrices that the strategy did not act on."""
        if self._strategy == "none":
            return []
        if self._strategy != "slim":
            masked = {weight.name for weight in self._masked}
            return [name for name in self._sizes if name not in masked]
        whole = [w for w in weight_matrices(self.model) if w.values().numel() == self._sizes[w.name]]
        layers = [weight.layer for weight in whole]
        roots = [group.root for group in self.layout.groups if group.obstacle]
        outputs = [f"the outputs of {root}" for root in roots if self.model.get_submodule(root) not in layers]
        return [weight.name for weight in whole] + outputs

    def _is_masked(self) -> Flags:
        """A flag for each entry of a selection, which is set in the matrices that the strategy acts on."""
        masked = {weight.name for weight in self._masked}
        return np.repeat([name in masked for name in self._sizes], list(self._sizes.values()))

    def _mask(self, share: float) -> Flags:
        weights = [weight.values() for weight in self._masked]
        match self._strategy:
            case "gup":
                return masks.global_unstructured(weights, share)
            case "lup":
                return masks.local_unstructured(weights, share)
            case "lsp":
                axes = [weight.channel_axis for weight in self._masked]
                return masks.local_structured(weights, share, self._config.norm, axes)
        return masks.at_random(weights, share, self._seed)
