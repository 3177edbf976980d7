"""The board's side of the protocol: a frame in, a frame out."""

import threading
from collections import OrderedDict
from collections.abc import Callable

from neuro_perception.errors import InputError
from neuro_perception.offload.link import frames
from neuro_perception.offload.link.frames import Frame
from neuro_perception.offload.link.shared_device import SharedDevice
from neuro_perception.offload.link.task import Layout, LinkError, Network, Task
from neuro_perception.runtime.graph import Graph
from neuro_perception.runtime.model_file import parse_model

MAX_MODELS = 8
MAX_SIDE = 4096
MAX_TENSOR_BYTES = 4 << 30  # Of all a run's tensors together. It bounds time and memory.


class BoardService:
    """Keeps nothing of a client: each request names its model, and brings its whole input."""

    def __init__(self, device: SharedDevice) -> None:
        self._device = device
        self._lock = threading.Lock()
        self._networks: OrderedDict[str, Network] = OrderedDict()

    def answer(self, data: bytes, is_wanted: Callable[[], bool]) -> bytes:
        """Raises `InputError` only for what is not a frame, and so has no ticket to repeat."""
        request = frames.decode(data)
        try:
            match request.field("kind", str):
                case "run":
                    return self._run(request, is_wanted)
                case "load":
                    self._load(request)
                case "hello":
                    pass
                case other:
                    raise InputError(f"there is no request of kind {other!r}")
        except InputError as error:
            return frames.encode_error(request.ticket, "refused", f"the board refuses: {error}")
        except LinkError as error:
            return frames.encode_error(request.ticket, "failed", str(error))
        return frames.encode(request.ticket, "ok", device=self._device.description)

    def _load(self, request: Frame) -> None:
        file = bytes(request.payload)
        if not isinstance(graph := parse_model(file, "the uploaded model").graph, Graph):
            raise InputError("it cannot run a spiking network")
        network = Network(graph, file)
        with self._lock:
            self._networks[network.digest] = network
            if len(self._networks) > MAX_MODELS:
                self._networks.popitem(last=False)

    def _run(self, request: Frame, is_wanted: Callable[[], bool]) -> bytes:
        digest = request.field("model", str)
        with self._lock:
            if not (network := self._networks.get(digest)):
                return frames.encode_error(request.ticket, "unknown_model", "the model is not here")
            self._networks.move_to_end(digest)
        graph = network.graph
        size = request.field("height", int), request.field("width", int)
        rows = range(request.field("first_row", int), request.field("end_row", int))
        _check_work(graph, size, rows)
        outputs = Layout(graph, graph.outputs, size, rows)
        frames.check_payload(outputs.bytes)
        inputs = Layout(graph, graph.inputs, size).arrays(request.payload)
        found = self._device.run_while(Task(network, size, rows, inputs), is_wanted)
        description = self._device.description
        return frames.encode(request.ticket, "ok", outputs.parts(found), device=description)


def _check_work(graph: Graph, size: tuple[int, int], rows: range) -> None:
    height, width = size
    if not 1 <= min(size) <= max(size) <= MAX_SIDE:
        raise InputError(f"the input is {width}x{height}, and a side must be 1 to {MAX_SIDE}")
    if not 0 <= rows.start < rows.stop <= height:
        raise InputError(f"rows {rows.start} to {rows.stop} are not some of the input's {height}")
    if (total := Layout(graph, tuple(graph.tensors), size).bytes) > MAX_TENSOR_BYTES:
        raise InputError(f"the tensors take {total:,} bytes; the limit is {MAX_TENSOR_BYTES:,}")
