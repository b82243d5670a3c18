import math
import random
import tracemalloc

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from gossiplab_node.errors import PeerError
from gossiplab_node.transport.message import CHUNK, FRAME, Assembler, frames, make_message
from gossiplab_node.transport.node_pb2 import Envelope

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=60)
lengths = st.one_of(
    st.integers(0, 300), st.sampled_from([CHUNK - 1, CHUNK, CHUNK + 1, FRAME, FRAME + 1, 2 * FRAME])
)
arrivals = st.none() | st.floats(0, 1e9)


def first_frame(payload=b"", **fields):
    envelope = Envelope(**fields).SerializeToString()
    return bytes([len(envelope)]) + envelope + payload


@seeded
@given(st.lists(st.tuples(st.integers(0, 2**64 - 1), lengths, arrivals), max_size=4))
@example([(0, 0, 0.0)])
def test_messages_arrive_as_they_were_sent_and_their_size_is_that_of_their_frames(drawn):
    assembler = Assembler(2 * FRAME)
    for round, length, arrival in drawn:
        sent = make_message(round, random.Random(length).randbytes(length))
        assert sent.size == sum(map(len, frames(sent)))
        sent.arrival = arrival
        *early, received = map(assembler.feed, frames(sent))
        assert not any(early)
        assert (received.round, received.size, received.arrival) == (round, sent.size, arrival)
        assert bytes(received.payload) == sent.payload


@pytest.mark.parametrize("round", [0, 1, 10_000, 2**42 - 1])
@pytest.mark.parametrize("length", [0, 100, CHUNK])
def test_the_envelope_of_a_small_message_is_at_most_8_bytes(round, length):
    assert 1 <= make_message(round, bytes(length)).size - length <= 8


def test_a_payload_that_fills_one_frame_is_not_copied():
    payload = bytes(FRAME)
    *_, received = map(Assembler(FRAME).feed, frames(make_message(3, payload)))
    assert received.payload is payload


starts = st.builds(first_frame, st.binary(max_size=40), round=st.integers(0, 9), size=st.integers(0, 80))


@settings(seeded, max_examples=300)
@given(st.lists(st.binary(max_size=40) | starts))
def test_any_frames_are_refused_or_give_messages_within_the_limit(stream):
    assembler = Assembler(30)
    for frame in stream:
        try:
            message = assembler.feed(frame)
        except PeerError:
            return
        assert message is None or len(message.payload) <= min(30, message.size)


@pytest.mark.parametrize(
    ("stream", "complaint"),
    [
        ([b""], "cut short"),
        ([b"\x05\x08"], "cut short"),
        ([b"\x02\xff\xff"], "malformed"),
        ([first_frame(bytes(101))], "over the limit"),
        ([first_frame(bytes(6), size=10), bytes(5)], "longer than"),
        ([first_frame(arrival=math.nan)], "not finite"),
    ],
)
def test_broken_frames(stream, complaint):
    with pytest.raises(PeerError, match=complaint):
        list(map(Assembler(100).feed, stream))


def test_a_length_is_checked_before_anything_is_allocated():
    tracemalloc.start()
    with pytest.raises(PeerError, match="over the limit"):
        Assembler(CHUNK).feed(first_frame(size=1 << 30))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < CHUNK
