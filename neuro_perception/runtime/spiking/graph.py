"""A chain of spiking layers. One that can be constructed is safe to run: no sum can overflow."""

import math
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from neuro_perception.runtime.graph import MAX_CHANNELS, check_array, is_whole, require

Shape = tuple[int, int, int]  # Rows, columns, channels.
Spikes = tuple[NDArray[np.uint32], NDArray[np.uint8]]  # Flat indices, none twice, and counts.
NO_SPIKES: Spikes = np.empty(0, np.uint32), np.empty(0, np.uint8)
MAX_MEMBRANE = 32767
MAX_SIDE = 255
MAX_LAYERS = 32
MAX_NEURONS = 1 << 20  # In a layer.
MAX_LABEL = 64  # Characters.
RESETS = ("zero", "subtract")


@dataclass(frozen=True, eq=False)
class Lif:
    """A convolution into leaky integrate-and-fire neurons, whose spikes may be summed 2x2.

    A kernel as large as its input makes a dense layer, and only that may have feedback.
    """

    output: str
    weights: NDArray[np.int8]  # (out, side, side, in), where `in` is 1 if depthwise.
    gain: NDArray[np.int16]  # Of each output channel's weights and feedback.
    bias: NDArray[np.int16]
    leak: NDArray[np.int16]  # What is left of a membrane after a step, in 32768ths.
    threshold: int
    stride: int = 1
    padding: int = 0
    pool: int = 1
    depthwise: bool = False
    reset: str = "zero"
    feedback: NDArray[np.int8] | None = None  # (out, out), from the spikes of the step before.


@dataclass(frozen=True, eq=False)
class Readout:
    """Weighs the last layer's spikes. A sum times `scale` is a label's logit."""

    output: str
    weights: NDArray[np.int8]  # (labels, side, side, in)
    gain: NDArray[np.int16]
    bias: NDArray[np.int16]
    scale: float
    labels: tuple[str, ...]


def scaled(layer: Lif | Readout, weights: NDArray[np.int8]) -> NDArray[np.int64]:
    """A layer's weights or feedback, times its gain."""
    return np.asarray((weights.astype(np.int64).T * layer.gain).T)


@dataclass(frozen=True, eq=False)
class SpikingGraph:
    """Takes counts of up to 255 at each step."""

    input_shape: Shape
    layers: tuple[Lif, ...]
    readout: Readout
    inputs: tuple[Shape, ...] = field(init=False)  # Of each layer, and of the read-out.
    neurons: tuple[Shape, ...] = field(init=False)  # Of each layer, before pooling.

    @property
    def operations(self) -> tuple[Lif | Readout, ...]:
        """In the order they run."""
        return *self.layers, self.readout

    def __post_init__(self) -> None:
        *sides, channels = self.input_shape
        fits = len(sides) == 2 and all(is_whole(side, 1, MAX_SIDE) for side in sides)
        require(fits and is_whole(channels, 1, MAX_CHANNELS), f"an input of {self.input_shape}")
        require(1 <= len(self.layers) <= MAX_LAYERS, f"not 1 to {MAX_LAYERS} spiking layers")
        kinds = [type(op) for op in self.operations]
        require(kinds == [Lif] * len(self.layers) + [Readout], "not lif layers, then a readout")
        names = {op.output for op in self.operations if isinstance(op.output, str)}
        require(len(names) == len(kinds), "the layers' names are not all different")
        inputs, neurons, most = [self.input_shape], [], 255
        for layer in self.layers:
            neurons.append(_checked_neurons(layer, inputs[-1], most))
            rows, columns, channels = neurons[-1]
            inputs.append((rows // layer.pool, columns // layer.pool, channels))
            most = layer.pool**2
        _check_readout(self.readout, inputs[-1], most)
        object.__setattr__(self, "inputs", tuple(inputs))
        object.__setattr__(self, "neurons", tuple(neurons))


def _check_synapses(layer: Lif | Readout, shape: tuple[int, ...], most: int) -> None:
    check_array(layer, "weights", "int8", shape, -127, 127)
    check_array(layer, "gain", "int16", shape[:1], 1, 32767)
    check_array(layer, "bias", "int16", shape[:1], -32767, 32767)
    sizes = np.abs(scaled(layer, layer.weights)).reshape(shape[0], -1)
    require(sizes.max() <= 32767, f"{layer.output}'s weights times their gain exceed 16 bits")
    # Feedback adds under 2**25, and the bias and the membrane 2**16.
    require(most * sizes.sum(axis=1).max() <= 1 << 30, f"{layer.output} can overflow its sums")


def _checked_neurons(layer: Lif, given: Shape, most: int) -> Shape:
    name, shape = layer.output, np.shape(layer.weights)
    require(len(shape) == 4 and 1 <= shape[0] <= MAX_CHANNELS, f"{name}'s weights are {shape}")
    channels, kernel = shape[:2]
    require(type(layer.depthwise) is bool and layer.reset in RESETS, f"{name} is of no known kind")
    require(not layer.depthwise or channels == given[2], f"{name} changes the channel count")
    require(is_whole(layer.stride, 1, 2) and is_whole(layer.pool, 1, 2), f"{name}: stride or pool")
    require(is_whole(layer.padding, 0, kernel - 1), f"{name}'s padding is not within its kernel")
    require(is_whole(layer.threshold, 1, MAX_MEMBRANE), f"{name}'s threshold is not 1 to 32767")
    _check_synapses(layer, (channels, kernel, kernel, 1 if layer.depthwise else given[2]), most)
    check_array(layer, "leak", "int16", (channels,), 0, 32767)
    rows, columns = ((side + 2 * layer.padding - kernel) // layer.stride + 1 for side in given[:2])
    fits = all(1 <= side <= MAX_SIDE and side % layer.pool == 0 for side in (rows, columns))
    require(fits and rows * columns * channels <= MAX_NEURONS, f"{name} would be {rows}x{columns}")
    if layer.feedback is not None:
        require(rows == columns == 1, f"{name} has feedback, but is not dense")
        check_array(layer, "feedback", "int8", (channels, channels), -127, 127)
        largest = np.abs(scaled(layer, layer.feedback)).max()
        require(largest <= 32767, f"{name}'s feedback times its gain exceeds 16 bits")
    return rows, columns, channels


def _check_readout(readout: Readout, given: Shape, most: int) -> None:
    labels = readout.labels
    require(isinstance(labels, list | tuple), "the labels are not a list")
    named = all(isinstance(label, str) and 0 < len(label) <= MAX_LABEL for label in labels)
    require(named, f"a label is not text of 1 to {MAX_LABEL} characters")
    require(2 <= len(set(labels)) == len(labels) <= MAX_CHANNELS, "the labels are not distinct")
    require(given[0] == given[1], "the read-out's input is not square")
    _check_synapses(readout, (len(labels), *given), most)
    positive = isinstance(readout.scale, float) and 0 < readout.scale < math.inf
    require(positive, "the read-out's scale is not a positive number")
    object.__setattr__(readout, "labels", tuple(labels))
