"""The `data` section."""

from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field, ValidationInfo, model_validator

from gossiplab_node.config.section import Section, choose, locate, one_of, spelling, suggest
from gossiplab_node.config.units import Count, Share
from gossiplab_node.plugins import is_plugin

DATASETS = ("digits", "mnist", "fashion_mnist", "cifar10", "cifar100")
PARTITIONS = ("iid", "sorted", "shards", "dirichlet", "transforms")


class PartitionConfig(Section):
    """How the training set is split over the nodes."""

    shorthand: ClassVar[str] = "name"

    name: Annotated[str, one_of(*PARTITIONS)] = "iid"
    """`transforms` gives every node all the images, under a transformation of its own."""
    alpha: Annotated[float, Field(gt=0)] = 1.0
    """For `dirichlet`. The smaller it is, the fewer classes a node sees."""
    per_node: Count = 2
    """For `shards`: how many slices of the label-sorted samples a node draws."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        for key, owner in ("alpha", "dirichlet"), ("per_node", "shards"):
            if self.name != owner and getattr(self, key) != type(self).model_fields[key].default:
                raise ValueError(f"`{key}` is for the {owner} partition, not for {self.name}")
        return self


def _source(value: Any, info: ValidationInfo) -> str:
    text = str(value).strip()
    if is_plugin(text) or spelling(text) in map(spelling, DATASETS):
        return choose(text, DATASETS, info, plugin=True)
    if text.startswith("/") and not info.context:
        return text  # From a worker's plan: a container sees the prepared arrays, not their source.
    path = locate(text, info)
    if text and (path.is_dir() or (path.is_file() and path.suffix.lower() == ".npz")):
        return str(path)
    own = "a .npz file, a folder of images or my_data.py:load"
    if path.is_file():
        raise ValueError(f"{path} cannot be read as a data set; give {own}")
    if "/" in text or path.suffix:
        raise ValueError(f"there is no file or folder {path}")
    raise ValueError(f"`{text}` is unknown; {suggest(text, DATASETS)}, or {own}")


def _augment(value: Any) -> Any:
    words = {"auto": "auto", "true": True, "false": False}
    if (word := str(value).strip().lower()) not in words:
        raise ValueError(f"`{value}` is unknown; {suggest(word, words)}")
    return words[word]


class DataConfig(Section):
    """The data set."""

    shorthand: ClassVar[str] = "name"

    name: Annotated[str, BeforeValidator(_source)] = "digits"
    """digits, mnist, fashion_mnist, cifar10, cifar100, a .npz file, an image folder or `my_data.py:load`."""
    options: dict[str, Any] | None = None
    """Keyword arguments for your `load` function."""
    partition: PartitionConfig = PartitionConfig()
    validation: Annotated[Share, Field(lt=1)] = 0
    """The share of the training set that no node trains on, for tuning and choosing."""
    augment: Annotated[Literal["auto"] | bool, BeforeValidator(_augment)] = "auto"
    """Whether training images are shifted and mirrored at random. `auto` does so for CIFAR."""

    @property
    def is_built_in(self) -> bool:
        return self.name in DATASETS

    @property
    def augments(self) -> bool:
        return self.name in ("cifar10", "cifar100") if self.augment == "auto" else self.augment
