"""The `pruning` section, and the cells that it asks for."""

import itertools
import re
from typing import Annotated, Any, NamedTuple, Self

from pydantic import BeforeValidator, Field, WithJsonSchema, model_validator

from gossiplab_node.config.schedule import Schedule
from gossiplab_node.config.section import Section, one_of, suggest
from gossiplab_node.config.units import AsList, Count, Memory, Number, Seconds, Share

STRATEGIES = ("gup", "lup", "lsp", "slim", "random")
RECOVERIES = ("none", "recalibrate", "finetune")


def read_percent(value: Any) -> float:
    """`20` and `20%` are the same. `0.2` could be either 20% or 0.2%, and is refused."""
    text = "".join(str(value).split())
    if not re.fullmatch(r"(\d+\.?\d*|\.\d+)%?", text):
        raise ValueError(f"cannot read `{value}`; write it like 20 or 20%")
    percent = float(text.removesuffix("%"))
    if 0 < percent < 1 and not text.endswith("%"):
        raise ValueError(f"`{text}` could be a share or a percentage; write {100 * percent:g}% or {text}%")
    if not 0 < percent < 100:
        raise ValueError(
            f"must be above 0 and below 100, not `{text}`; the unpruned model is always measured"
        )
    return percent


def _write_percent(percent: float) -> str:
    number = f"{percent:.12f}".rstrip("0").rstrip(".")
    return f"{number}%" if 0 < percent < 1 else number


def _one_of(word: str, names: tuple[str, ...]) -> str:
    if word.lower() not in names:
        raise ValueError(f"`{word}` is unknown; {suggest(word, names)}")
    return word.lower()


class Cell(NamedTuple):
    strategy: str
    percent: float
    recovery: str

    @property
    def name(self) -> str:
        """Such as `slim-60-finetune`."""
        return f"{self.strategy}-{_write_percent(self.percent)}-{self.recovery}"

    @classmethod
    def named(cls, name: str) -> Self:
        """`gup-80` is `gup-80-none`, and `none` is the baseline."""
        match = re.fullmatch(r"([a-z]+)(?:[\s_-]*([\d.]+\s*%?))?(?:[\s_-]+([a-z]+))?", name.strip(), re.I)
        if not match or not (match[2] or match[1].lower() == "none"):
            raise ValueError(f"cannot read `{name}`; write a cell like gup-80 or slim-60-finetune")
        strategy = _one_of(match[1], ("none", *STRATEGIES))
        recovery = _one_of(match[3] or "none", RECOVERIES)
        if strategy != "none":
            return cls(strategy, read_percent(match[2]), recovery)
        if (match[2] or "0").strip(" %") != "0":
            raise ValueError(f"in `{name}`, `none` prunes nothing; write none-0-{recovery}")
        return cls(strategy, 0.0, recovery)


BASELINE = Cell("none", 0.0, "none")


def _cell_name(value: Any) -> str:
    return Cell.named(str(value)).name


def _percent(value: Any) -> float | str:
    """Returns the percentage in a form that `read_percent` reads back the same."""
    percent = read_percent(value)
    return _write_percent(percent) if percent < 1 else int(percent) if percent.is_integer() else percent


Percent = Annotated[
    int | float | str, BeforeValidator(_percent), WithJsonSchema({"type": ["number", "string"]})
]


class FinetuneConfig(Section):
    """The `finetune` recovery. Batch size, optimizer and loss are those of `train`."""

    steps: Count | None = None
    """Steps of each node. Give this or `epochs`; with neither, a quarter of the training's."""
    epochs: Annotated[Number, Field(gt=0)] | None = None
    """Passes over a shard of the mean size."""
    lr: Schedule | None = None
    """By default a cosine from half the training's highest rate, after a warm-up of a tenth of the steps."""
    local_steps: Count = 10
    """Steps between rounds. The last step is always followed by one."""
    distill: Share = 0
    """The share of the loss that comes from matching the unpruned model's outputs."""
    stages: Count = 1
    """The percentage is reached in this many prunings, spread over the first half of the steps."""
    save: Annotated[str, one_of("first", "all", "none")] = "first"
    """Which nodes keep their fine-tuned models. Those of other cells can be made again at no cost."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.steps and self.epochs:
            raise ValueError("give `steps` or `epochs`, not both")
        return self

    def saved_nodes(self, nodes: int) -> range:
        return range({"first": 1, "all": nodes, "none": 0}[self.save])


class BudgetConfig(Section):
    """Limits within which the report and `gossiplab export` choose the most accurate cell on validation data."""

    latency: Seconds | None = None
    """For one sample, such as `2ms`."""
    batch_latency: Seconds | None = None
    """For a batch of 64."""
    memory: Memory | None = None
    """Weights and activations for one sample, such as `10MB`."""
    file_size: Memory | None = None
    """Of the lossless compact file."""


class PruningConfig(Section):
    """A study after the training. Each cell prunes a copy of every node's trained model, and measures it."""

    strategies: Annotated[tuple[Annotated[str, one_of(*STRATEGIES)], ...], AsList] = ("gup", "lup", "lsp")
    """`gup`, `lup` and `random` zero single weights, `lsp` zeroes channels, and `slim` removes them."""
    percents: Annotated[tuple[Percent, ...], AsList] = (20, 40, 60, 80)
    """How much is pruned: of the weights or, for `lsp` and `slim`, of the channels."""
    recovery: Annotated[tuple[Annotated[str, one_of(*RECOVERIES)], ...], AsList] = ("none",)
    """What follows the pruning. The unpruned model gets each of these too, as a control."""
    cells: Annotated[tuple[Annotated[str, BeforeValidator(_cell_name)], ...], AsList] = ()
    """Single cells beside strategies x percents x recovery, such as `slim-60-finetune`."""
    norm: Annotated[float, Field(gt=0)] = 2
    """The n of the Ln norm by which `lsp` and `slim` rank channels."""
    taper: Share = 0.5
    """`slim` leaves widths in proportion to width ^ (1 - taper). At 0, every layer loses the same share."""
    calibration: Count = 2048
    """Training samples from which `recalibrate` estimates BatchNorm statistics."""
    finetune: FinetuneConfig = FinetuneConfig()
    int8: bool = False
    """Whether each cell is also stored as int8, and that file's size and accuracy measured."""
    budget: BudgetConfig = BudgetConfig()

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.strategies and not (self.percents and self.recovery):
            raise ValueError("`percents` and `recovery` each need a value; `recovery: none` is no recovery")
        return self

    def all_cells(self) -> list[Cell]:
        """Lists each cell once: cheap recoveries first, and each recovery's unpruned control ahead of its cells."""
        grid = itertools.product(self.strategies, map(read_percent, self.percents), self.recovery)
        cells = [*itertools.starmap(Cell, grid), *map(Cell.named, self.cells)]
        controls = [BASELINE._replace(recovery=cell.recovery) for cell in cells]
        unique = dict.fromkeys([BASELINE, *controls, *cells])
        return sorted(unique, key=lambda cell: RECOVERIES.index(cell.recovery))

    def read_by(self, cell: Cell) -> dict[str, Any]:
        """The keys on which the cell's figures depend."""
        keys = {"int8", *{"lsp": ["norm"], "slim": ["norm", "taper"]}.get(cell.strategy, [])}
        keys |= {"recalibrate": {"calibration"}, "finetune": {"finetune"}}.get(cell.recovery, set())
        unread = {"save", "stages"} if cell.strategy == "none" else {"save"}
        return self.model_dump(mode="json", include=keys, exclude={"finetune": unread})
