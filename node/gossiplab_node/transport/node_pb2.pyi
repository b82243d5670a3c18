from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Order(_message.Message):
    __slots__ = ("sequence", "step", "checksums", "disagreement", "cell", "worker", "bf16", "average")
    class ChecksumsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: int
        value: int
        def __init__(self, key: _Optional[int] = ..., value: _Optional[int] = ...) -> None: ...
    class DisagreementEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: int
        value: float
        def __init__(self, key: _Optional[int] = ..., value: _Optional[float] = ...) -> None: ...
    class AverageEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: float
        def __init__(self, key: _Optional[str] = ..., value: _Optional[float] = ...) -> None: ...
    SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    STEP_FIELD_NUMBER: _ClassVar[int]
    CHECKSUMS_FIELD_NUMBER: _ClassVar[int]
    DISAGREEMENT_FIELD_NUMBER: _ClassVar[int]
    CELL_FIELD_NUMBER: _ClassVar[int]
    WORKER_FIELD_NUMBER: _ClassVar[int]
    BF16_FIELD_NUMBER: _ClassVar[int]
    AVERAGE_FIELD_NUMBER: _ClassVar[int]
    sequence: int
    step: int
    checksums: _containers.ScalarMap[int, int]
    disagreement: _containers.ScalarMap[int, float]
    cell: str
    worker: int
    bf16: bool
    average: _containers.ScalarMap[str, float]
    def __init__(self, sequence: _Optional[int] = ..., step: _Optional[int] = ..., checksums: _Optional[_Mapping[int, int]] = ..., disagreement: _Optional[_Mapping[int, float]] = ..., cell: _Optional[str] = ..., worker: _Optional[int] = ..., bf16: bool = ..., average: _Optional[_Mapping[str, float]] = ...) -> None: ...

class Reply(_message.Message):
    __slots__ = ("nodes", "average", "clock", "checksums", "intact", "facts", "digest", "failure")
    class AverageEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: float
        def __init__(self, key: _Optional[str] = ..., value: _Optional[float] = ...) -> None: ...
    class ChecksumsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: int
        value: int
        def __init__(self, key: _Optional[int] = ..., value: _Optional[int] = ...) -> None: ...
    NODES_FIELD_NUMBER: _ClassVar[int]
    AVERAGE_FIELD_NUMBER: _ClassVar[int]
    CLOCK_FIELD_NUMBER: _ClassVar[int]
    CHECKSUMS_FIELD_NUMBER: _ClassVar[int]
    INTACT_FIELD_NUMBER: _ClassVar[int]
    FACTS_FIELD_NUMBER: _ClassVar[int]
    DIGEST_FIELD_NUMBER: _ClassVar[int]
    FAILURE_FIELD_NUMBER: _ClassVar[int]
    nodes: _containers.RepeatedCompositeFieldContainer[NodeReport]
    average: _containers.ScalarMap[str, float]
    clock: float
    checksums: _containers.ScalarMap[int, int]
    intact: bool
    facts: str
    digest: str
    failure: str
    def __init__(self, nodes: _Optional[_Iterable[_Union[NodeReport, _Mapping]]] = ..., average: _Optional[_Mapping[str, float]] = ..., clock: _Optional[float] = ..., checksums: _Optional[_Mapping[int, int]] = ..., intact: bool = ..., facts: _Optional[str] = ..., digest: _Optional[str] = ..., failure: _Optional[str] = ...) -> None: ...

class NodeReport(_message.Message):
    __slots__ = ("node", "figures", "sketch", "sent", "received")
    class FiguresEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: float
        def __init__(self, key: _Optional[str] = ..., value: _Optional[float] = ...) -> None: ...
    class SentEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: int
        value: int
        def __init__(self, key: _Optional[int] = ..., value: _Optional[int] = ...) -> None: ...
    class ReceivedEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: int
        value: int
        def __init__(self, key: _Optional[int] = ..., value: _Optional[int] = ...) -> None: ...
    NODE_FIELD_NUMBER: _ClassVar[int]
    FIGURES_FIELD_NUMBER: _ClassVar[int]
    SKETCH_FIELD_NUMBER: _ClassVar[int]
    SENT_FIELD_NUMBER: _ClassVar[int]
    RECEIVED_FIELD_NUMBER: _ClassVar[int]
    node: int
    figures: _containers.ScalarMap[str, float]
    sketch: bytes
    sent: _containers.ScalarMap[int, int]
    received: _containers.ScalarMap[int, int]
    def __init__(self, node: _Optional[int] = ..., figures: _Optional[_Mapping[str, float]] = ..., sketch: _Optional[bytes] = ..., sent: _Optional[_Mapping[int, int]] = ..., received: _Optional[_Mapping[int, int]] = ...) -> None: ...

class Envelope(_message.Message):
    __slots__ = ("round", "size", "arrival")
    ROUND_FIELD_NUMBER: _ClassVar[int]
    SIZE_FIELD_NUMBER: _ClassVar[int]
    ARRIVAL_FIELD_NUMBER: _ClassVar[int]
    round: int
    size: int
    arrival: float
    def __init__(self, round: _Optional[int] = ..., size: _Optional[int] = ..., arrival: _Optional[float] = ...) -> None: ...

class Receipt(_message.Message):
    __slots__ = ("arrived", "taken")
    ARRIVED_FIELD_NUMBER: _ClassVar[int]
    TAKEN_FIELD_NUMBER: _ClassVar[int]
    arrived: int
    taken: int
    def __init__(self, arrived: _Optional[int] = ..., taken: _Optional[int] = ...) -> None: ...
