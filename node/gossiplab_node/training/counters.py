"""What a node has done so far. Result files, checkpoints and Prometheus all read these counters."""

from collections import Counter
from dataclasses import dataclass, field


@dataclass
class Counters:
    step: int = 0
    rounds: int = 0
    silent_rounds: int = 0
    """Rounds in which the node sent markers alone."""
    link_rounds: int = 0
    """The links that the node sent on, summed over its rounds."""
    sent: Counter[int] = field(default_factory=Counter)
    """Bytes of serialized messages, by receiver."""
    received: Counter[int] = field(default_factory=Counter)
    """Bytes of serialized messages as they arrived, by sender."""
    payload_bytes: int = 0
    compute_seconds: float = 0
    """Time spent in local steps."""
    encode_seconds: float = 0
    """Time spent in the algorithm: trigger, codec and mixing."""
    wait_seconds: float = 0
    """Time spent in exchanges, which includes the turns of the worker's other nodes."""
    trains: bool = True
    """Whether its algorithm has the node make the steps of the current round."""
    away: bool = False
    """Whether a planned fault has taken the node out."""
    latest: dict[str, float] = field(default_factory=dict)
    """The last evaluation's figures: `loss`, the objective, and more."""

    @property
    def bytes_sent(self) -> int:
        return sum(list(self.sent.values()))  # a copy, since other threads read while links are added

    def columns(self) -> dict[str, float]:
        """The counters that metrics.csv has, by their columns."""
        names = (
            "payload_bytes",
            "rounds",
            "silent_rounds",
            "compute_seconds",
            "encode_seconds",
            "wait_seconds",
        )
        totals = {"bytes_sent": self.bytes_sent, "bytes_received": self.received.total()}
        return totals | {name: getattr(self, name) for name in names}

    @property
    def seconds(self) -> float:
        """The node's own clock. On virtual links, waits are the modelled ones."""
        return self.compute_seconds + self.encode_seconds + self.wait_seconds
