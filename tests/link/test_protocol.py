"""Frames, and the two ends' answers to bad ones, with no socket between them."""

import hashlib
import struct
import zlib
from types import SimpleNamespace

import numpy as np
import pytest
from boards import DEFAULT, PRUNED, MoodyDevice, is_right, random_task

from neuro_perception.errors import InputError
from neuro_perception.offload.completer import load_network
from neuro_perception.offload.link import frames, service
from neuro_perception.offload.link.client import BoardClient
from neuro_perception.offload.link.shared_device import MAX_SESSIONS, SharedDevice
from neuro_perception.offload.link.task import LinkError, Task
from neuro_perception.runtime.model_file import SHIPPED
from neuro_perception.runtime.reference import evaluate

TICKET = frames.Ticket(7, 8, 9)
RUN = {"model": DEFAULT.digest, "height": 2, "width": 3, "first_row": 0, "end_row": 2}


def by_hand(text, payload=b"", version=1, length=None):
    """A frame as the manual describes it."""
    length = len(text) if length is None else length
    body = b"NPBL" + struct.pack("<IQQII", version, *TICKET, length) + text + payload
    return body + struct.pack("<I", zlib.crc32(body))


class Direct:
    def __init__(self, device=None):
        self.service = service.BoardService(SharedDevice(device or MoodyDevice()))
        self.kinds = []

    def exchange(self, request, timeout_s=1):
        self.kinds.append(frames.decode(request).fields["kind"])
        return self.service.answer(request, lambda: True)

    def ask(self, kind, payload=b"", **fields):
        return frames.decode(self.exchange(frames.encode(TICKET, kind, [payload], **fields)))


def test_version_1_stays_as_the_manual_has_it():
    assert frames.encode(TICKET, "load", [b"ab", b"c"]) == by_hand(b'{"kind": "load"}', b"abc")
    board, task = Direct(), random_task(size=(2, 3), rows=range(1, 2))
    board.ask("load", DEFAULT.file)
    fields = RUN | {"model": hashlib.sha256(DEFAULT.file).hexdigest(), "first_row": 1}
    reply = board.ask("run", task.inputs["features"].tobytes(), **fields)
    assert (reply.ticket, reply.fields["kind"]) == (TICKET, "ok")
    assert is_right(task, {"head": np.frombuffer(reply.payload, np.int8).reshape(1, 3, 52)})


def test_every_flipped_bit_and_every_cut_is_noticed():
    frame = frames.encode(TICKET, "run", [b"payload"])
    for bit in range(8 * len(frame)):
        damaged = bytearray(frame)
        damaged[bit // 8] ^= 1 << bit % 8
        for data in (bytes(damaged), frame[: bit // 8]):
            with pytest.raises(InputError):
                frames.decode(data)


@pytest.mark.parametrize(
    ("frame", "cause"),
    [
        (by_hand(b"{}", version=2), "protocol version 2"),
        (by_hand(b"[1]"), "not a JSON object"),
        (by_hand(b"\xff{"), "not a JSON object"),
        (by_hand(b"[" * 4000), "not a JSON object"),
        (by_hand(b"{}", length=3), "cut short"),
        (by_hand(b" " * 5000 + b"{}"), "over 4096 bytes"),
    ],
    ids=range(6),
)
def test_a_malformed_frame_names_its_fault(frame, cause):
    with pytest.raises(InputError, match=cause):
        frames.decode(frame)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"height": "2"}, "height is missing, or not of type int"),
        ({"width": True}, "width is missing"),
        ({"width": 0}, "a side must be 1 to 4096"),
        ({"height": 10**30}, "a side must be 1 to 4096"),
        ({"end_row": 3}, "are not some of the input's 2"),
        ({"first_row": -1}, "are not some of the input's 2"),
        ({"height": 4096, "width": 4096}, "the limit is"),
        ({"height": 1000, "width": 1000, "end_row": 1000}, "over the link's limit"),
        ({"width": 4}, "take 256 bytes, not 192"),
    ],
)
def test_a_bad_run_is_refused_before_the_device_sees_it(changes, cause):
    board = Direct(device := MoodyDevice())
    board.ask("load", DEFAULT.file)
    reply = board.ask("run", bytes(2 * 3 * 32), **RUN | changes)
    assert (reply.ticket, reply.fields["code"], device.sessions) == (TICKET, "refused", 0)
    assert cause in reply.fields["message"]


def test_only_a_sound_model_is_taken():
    board, spiking = Direct(), (SHIPPED / "gesture-pruned.safetensors").read_bytes()
    for file, cause in (
        (b"", "the uploaded model is damaged"),
        (DEFAULT.file[:-1] + bytes([DEFAULT.file[-1] ^ 1]), "checksum does not match"),
        (spiking, "spiking"),
    ):
        assert cause in board.ask("load", file).fields["message"]
    assert "no request of kind" in board.ask("\U0001f600" * 330).fields["message"]


def test_a_model_is_uploaded_once_and_again_after_the_board_drops_it(monkeypatch):
    monkeypatch.setattr(service, "MAX_MODELS", 1)
    client = BoardClient(board := Direct())
    for network in (DEFAULT, DEFAULT, PRUNED, DEFAULT):
        task = random_task(network, rows=range(2, 7))
        assert is_right(task, client.run(task, 1))
    assert board.kinds == ["run", "load", "run", "run", *["run", "load", "run"] * 2]


def test_sixteen_bit_tensors_and_several_outputs_cross_the_link():
    network = load_network("depthnet-ds")
    inputs = {"depths": np.random.default_rng(0).integers(0, 8000, (16, 24, 2), np.int16)}
    answer = BoardClient(Direct()).run(Task(network, (16, 24), range(3, 12), inputs), 1)
    right = evaluate(network.graph, inputs)
    for name in ("residual", "spread"):
        np.testing.assert_array_equal(answer[name], right[name][3:12])


def test_the_least_recently_used_session_gives_way():
    shared = SharedDevice(device := MoodyDevice())
    for width in (*range(1, MAX_SESSIONS + 1), 1, 99, 1):
        shared.run(random_task(size=(2, width)), 1)
    assert device.sessions == MAX_SESSIONS + 1
    shared.run(random_task(size=(2, 2)), 1)
    assert device.sessions == MAX_SESSIONS + 2


@pytest.mark.parametrize(
    ("forge", "cause"),
    [
        (lambda t: frames.encode(t._replace(sequence=99), "ok", device=""), "another request"),
        (lambda t: frames.encode(t._replace(client=1), "ok", device=""), "another request"),
        (lambda t: frames.encode(t, "ok", [b"short"], device=""), "bytes, not 5"),
        (lambda t: frames.encode(t, "ok", device="")[:-1], "checksum"),
        (lambda t: frames.encode(t, "error"), "code is missing"),
    ],
)
def test_a_client_takes_no_reply_but_its_own_and_whole(forge, cause):
    transport = SimpleNamespace(exchange=lambda request, _: forge(frames.ticket_of(request)))
    with pytest.raises(LinkError, match=f"a damaged reply: .*{cause}"):
        BoardClient(transport).run(random_task(), 1)


def test_too_large_an_input_is_not_sent():
    board = Direct()
    with pytest.raises(LinkError, match="too large"):
        BoardClient(board).run(random_task(size=(600, 900)), 1)
    assert board.kinds == []
