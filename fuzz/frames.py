"""Fuzzes the frame decoder: frames must be refused with PeerError, or give messages that can be sent on unchanged.

python fuzz/frames.py -max_total_time=60
"""

import math
import sys

import atheris

with atheris.instrument_imports(include=["gossiplab_node.transport.message"]):
    from gossiplab_node.transport.message import Assembler, frames, make_message
from gossiplab_node.errors import PeerError

LIMIT = 200


def test_one_input(data: bytes) -> None:
    assembler = Assembler(LIMIT)
    while data:  # each frame follows a byte that gives its length
        frame, data = data[1 : 1 + data[0]], data[1 + data[0] :]
        try:
            message = assembler.feed(frame)
        except PeerError:
            return
        if message is not None:
            assert len(message.payload) <= min(LIMIT, message.size)
            assert math.isfinite(message.arrival or 0)
            sent = make_message(message.round, message.payload)
            [again] = map(Assembler(LIMIT).feed, frames(sent))
            assert (again.round, again.payload, again.size) == (sent.round, sent.payload, sent.size)


if __name__ == "__main__":
    atheris.Setup(sys.argv, test_one_input)
    atheris.Fuzz()
