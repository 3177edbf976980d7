"""A depth network as a torch user would deploy it, for benchmarks."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.nn import functional

from neuro_perception.runtime.graph import Graph, Upsample


def torch_network(
    graph: Graph, layers: Sequence[Any], given: torch.Tensor
) -> Callable[[], list[torch.Tensor]]:
    """Runs `real_layers` on an input of 1 x channels x rows x columns, in its type and place."""
    constants = {}
    for op in (op for op in layers if not isinstance(op, Upsample)):
        weights = torch.tensor(op.weights)
        if op.transposed:
            weights = weights.flip(2, 3).transpose(0, 0 if op.depthwise else 1)
        weights = weights.to(given).contiguous(memory_format=torch.channels_last)
        constants[op.output] = weights, torch.tensor(op.bias).to(given)

    def layer(op: Any, values: dict[str, torch.Tensor]) -> torch.Tensor:
        x, (rows, columns, channels) = values[op.input], graph.shape(op.output, *given.shape[2:])
        if isinstance(op, Upsample):
            return functional.interpolate(x, scale_factor=2.0)[:, :, :rows, :columns]
        weights, bias = constants[op.output]
        groups, reach = channels if op.depthwise else 1, weights.shape[2] // 2
        if op.transposed:
            extra = 1 - rows % 2, 1 - columns % 2
            x = functional.conv_transpose2d(x, weights, bias, 2, reach, extra, groups)
        else:
            x = functional.conv2d(x, weights, bias, op.stride, reach, 1, groups)
        x = x if op.residual is None else x.add_(values[op.residual])
        return x if op.slope == 1 else functional.leaky_relu_(x, op.slope)

    def run() -> list[torch.Tensor]:
        values = {graph.inputs[0]: given}
        for op in layers:
            values[op.output] = layer(op, values)
        return [values[name] for name in graph.outputs]

    return run


def graphed_half(graph: Graph, layers: Sequence[Any], size: tuple[int, int]) -> Callable[[], None]:
    """Runs it on the GPU in float16, as a CUDA graph of cuDNN's best kernels, and waits."""
    torch.backends.cudnn.benchmark = True
    given = torch.randn(1, graph.tensors[graph.inputs[0]].channels, *size, device="cuda").half()
    network = torch_network(graph, layers, given.contiguous(memory_format=torch.channels_last))
    for _ in range(3):  # cuDNN chooses now, as it cannot during a capture.
        network()
    torch.cuda.synchronize()
    with torch.cuda.graph(captured := torch.cuda.CUDAGraph()):
        network()

    def run(held: Any = network) -> None:  # The graph does not keep the weights alive.
        captured.replay()
        torch.cuda.synchronize()

    return run
