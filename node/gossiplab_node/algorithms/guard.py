"""Runs one node's algorithm, and turns each misuse of the interface into an error or makes it harmless."""

import inspect
from collections.abc import Coroutine, Iterable, Mapping
from typing import Any

from torch import Tensor

from gossiplab_node.algorithms import Algorithm, Peers, Round, Setting, algorithm_class
from gossiplab_node.compression import Payload
from gossiplab_node.errors import InputError
from gossiplab_node.plugins import is_plugin
from gossiplab_node.state.attributes import Attributes


class GuardedAlgorithm:
    def __init__(self, node: int, weights: Tensor, values: Tensor, setting: Setting) -> None:
        self._name = str(setting.config.name)
        self._vectors = {"weights": weights, "values": values}
        # The algorithm gets tensors of its own over the same memory, so that it cannot take the model's away.
        self.algorithm: Algorithm = algorithm_class(self._name)(
            node, weights.detach(), values.detach(), setting
        )
        algorithm = self.algorithm
        self.trains, self.lr_factor = algorithm.trains, algorithm.lr_factor
        self.adjusts = type(algorithm).adjust is not Algorithm.adjust
        if not isinstance(getattr(algorithm, "state", None), dict):
            raise self._error("`initial_state` must return a dict, and an `__init__` must call its parent's")
        self._require_own_vectors()
        self._attributes = Attributes(
            lambda: vars(algorithm), lambda: [algorithm.weights, algorithm.values, *setting.shared_values()]
        )

    async def communicate(self, peers: Peers, round: Round) -> None:
        checked = _CheckedPeers(peers)
        work: Any = self.algorithm.communicate(checked if is_plugin(self._name) else peers, round)
        if not inspect.isawaitable(work):
            raise self._error("`communicate` must be defined with `async def`")
        if await work is not None:
            raise self._error(
                "`communicate` returned a value, which nothing reads; use `self.weights.copy_(x)`"
            )
        if checked.unawaited:
            raise self._error("`peers.exchange(...)` was called without `await`")
        self._require_own_vectors()

    def adjust(self, gradient: Tensor) -> None:
        adjust: Any = self.algorithm.adjust
        returned = adjust(gradient)
        if returned is not None and returned is not gradient:
            raise self._error("`adjust` returned a value, which nothing reads; change the gradient in place")

    def figures(self) -> dict[str, float]:
        return {f"algorithm_{name}": float(value) for name, value in self.algorithm.figures().items()}

    def state_dict(self) -> dict[str, Any]:
        return {"attributes": self._attributes.save()}

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        if "attributes" in saved:
            self._attributes.restore(saved["attributes"])
            return
        state = self.algorithm.state  # a checkpoint of version 0.1.0 holds this alone
        for key, value in saved["algorithm"].items():
            now = state.get(key)
            if isinstance(now, Tensor) and (now.shape, now.dtype) == (value.shape, value.dtype):
                now.copy_(value)
            else:
                state[key] = value

    def _require_own_vectors(self) -> None:
        for name, vector in self._vectors.items():
            held = getattr(self.algorithm, name)
            if not (isinstance(held, Tensor) and held.is_set_to(vector)):
                raise self._error(
                    f"it gave `self.{name}` another tensor, which the model would never see; "
                    f"write into it instead, with `self.{name}.copy_(x)`"
                )

    def _error(self, cause: str) -> InputError:
        return InputError(f"algorithm {self._name}: {cause}")


class _CheckedPeers:
    """Passes only `bytes` either way, so that a neighbour in the same worker is like any other."""

    def __init__(self, peers: Peers) -> None:
        self._peers = peers
        self.unawaited = 0

    def exchange(
        self, send: Mapping[int, Payload], receive: Iterable[int]
    ) -> Coroutine[Any, Any, dict[int, Payload]]:
        copies = {id(payload): payload for payload in send.values()}
        for key, payload in copies.items():
            try:
                copies[key] = payload if isinstance(payload, bytes) else bytes(memoryview(payload))
            except TypeError:
                raise InputError(
                    f"algorithm: a payload must be bytes, not {type(payload).__name__}; "
                    "`self.setting.pack(vector)` makes one"
                ) from None
        self.unawaited += 1
        return self._exchange({int(j): copies[id(payload)] for j, payload in send.items()}, receive)

    async def _exchange(self, send: Mapping[int, Payload], receive: Iterable[int]) -> dict[int, Payload]:
        received = await self._peers.exchange(send, map(int, receive))
        self.unawaited -= 1
        return {j: bytes(payload) for j, payload in received.items()}
