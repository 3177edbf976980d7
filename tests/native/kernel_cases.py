"""Seeded graphs and sweeps that reach the corners of the C code, with the reference's answers."""

import functools
from dataclasses import dataclass

import numpy as np

from neuro_perception import Camera, DepthConfig
from neuro_perception.depth.completion.cpu_stages import (
    cloud_struct,
    fill_struct,
    projection_struct,
)
from neuro_perception.depth.completion.guidance.cpu import guide_struct
from neuro_perception.depth.completion.guidance.reference import SCORER_FILE, guide, pattern_for
from neuro_perception.depth.completion.model import load_depth_graph
from neuro_perception.depth.completion.reference.stages import ReferenceStages
from neuro_perception.depth.completion.scorer import Scorer
from neuro_perception.depth.completion.stages import FEATURE_CHANNELS, HEAD_CHANNELS, network_size
from neuro_perception.depth.completion.view import View
from neuro_perception.runtime.graph import (
    FRACTION_BITS,
    GAIN_LIMITS,
    NO_LEAK,
    Convolution,
    Depthwise,
    Graph,
    Pointwise,
    Tensor,
    Upsample,
    sum_range,
)
from neuro_perception.runtime.packing import MAX_SHORT_SUM, short_sum_load
from neuro_perception.runtime.plan import make_plan
from neuro_perception.runtime.reference import evaluate
from neuro_perception.simulation.street import CAMERA, LIDAR_TO_CAMERA, Street

CHANNELS = (1, 3, 15, 16, 17, 32, 40, 48, 96)
LENSES = (
    ("plumb_bob", ()),
    ("plumb_bob", (-0.3, 0.1, 0.002, -0.001, -0.02)),
    ("rational_polynomial", (0.5, -0.2, 0.001, 0.002, 0.01, 0.8, -0.1, 0.02)),
    ("equidistant", (-0.03, 0.02, -0.01, 0.002)),
)


def codes(rng, shape, extreme, dtype="int8"):
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    values = rng.choice([low, high], shape) if extreme else rng.integers(low, high + 1, shape)
    return values.astype(dtype)


def random_weights(rng, shape, extreme):
    if not extreme:
        weights = rng.integers(-63, 64, shape)
        if shape[-1] > 3 and rng.random() < 0.5:  # Pruned in blocks.
            kept = rng.random((shape[0] // 16 + 1, *shape[1:-1], shape[-1] // 4 + 1)) < rng.random()
            weights *= kept.repeat(16, axis=0).repeat(4, axis=-1)[: shape[0], ..., : shape[-1]]
        return weights
    one_signed = rng.choice([-63, 63], (shape[0],) + (1,) * (len(shape) - 1))
    return np.where(rng.random(shape) < 0.9, one_signed, -one_signed)


def random_pointwise(rng, name, source, shape, residual, extreme):
    weights, count = random_weights(rng, shape, extreme), shape[0]
    if rng.random() < 0.5:  # Up to the very limit of the short sums.
        load = np.maximum(short_sum_load(weights), MAX_SHORT_SUM)
        weights = np.trunc(weights * MAX_SHORT_SUM / load[:, None])
    shift = rng.integers(0, 7, count)
    multiplier = 2.0**shift * rng.uniform(100, 500, count) / np.sqrt(shape[1])
    bias = rng.integers(-5000, 5000, count)
    if extreme:
        wild = rng.random(count) < 0.3
        shift = np.where(wild, rng.choice([0, 15, 22, 31], count), shift)
        multiplier = np.where(wild, rng.choice([0, 1, 100, 32767], count), multiplier)
        bias = np.where(wild, rng.choice([-(1 << 30), 0, 1 << 30], count), bias)
    gain = rng.choice([-255, 255], count) if extreme else rng.integers(-40, 41, count)
    arrays = weights.astype(np.int8), bias.astype(np.int32), shift.astype(np.int8)
    gain = gain.astype(np.int16) if residual else None
    return Pointwise(name, source, *arrays, multiplier.astype(np.int16), residual, gain)


def random_depthwise(rng, name, source, count, stride, extreme):
    weights = random_weights(rng, (count, 3, 3), extreme)
    load = np.maximum(np.abs(weights).sum(axis=(1, 2), keepdims=True), 257)
    weights = np.trunc(weights * 257 / load).astype(np.int8)
    low, high = sum_range(weights)
    # The bias uses up all the room that is left, on one side or the other.
    bias = np.where(rng.random(count) < 0.5, -32768 - low, 32767 - high)
    multiplier = rng.choice([1, 128, 200, 32767] if extreme else [100, 200, 300], count)
    return Depthwise(
        name, source, weights, bias.astype(np.int32), multiplier.astype(np.int16), stride
    )


def random_graph(rng, extreme):
    def tensor(channels):
        return Tensor(int(channels), 1.0, int(rng.choice([-128, 0, 127, 37])))

    tensors, levels, operations = {"t0": tensor(rng.choice(CHANNELS))}, {"t0": 0}, []
    for index in range(1, rng.integers(2, 12)):
        name = f"t{index}"
        source = f"t{index - 1 if rng.random() < 0.85 else rng.integers(index)}"
        channels, level, kind = tensors[source].channels, levels[source], rng.random()
        if kind < 0.2 and level > 0:
            op, tensors[name], level = Upsample(name, source), tensors[source], level - 1
        elif kind < 0.55:
            stride = 2 if rng.random() < 0.4 and level < 3 else 1
            op = random_depthwise(rng, name, source, channels, stride, extreme)
            tensors[name], level = tensor(channels), level + stride - 1
        else:
            alike = [other for other in levels if levels[other] == level]
            residual = str(rng.choice(alike)) if rng.random() < 0.5 else None
            tensors[name] = tensor(tensors[residual].channels if residual else rng.choice(CHANNELS))
            shape = tensors[name].channels, channels
            op = random_pointwise(rng, name, source, shape, residual, extreme)
        operations.append(op)
        levels[name] = level
    outputs = {op.output for op in operations if rng.random() < 0.25} | {operations[-1].output}
    return Graph(tensors, tuple(operations), ("t0",), tuple(sorted(outputs)))


def random_convolution(rng, name, source, tensors, form, extreme):
    side, kind, result = form.pop("side"), tensors[source], tensors[name]
    count = result.channels
    shape = count, side, side, 1 if form["depthwise"] else kind.channels
    weights, bias = random_weights(rng, shape, extreme), rng.integers(-5000, 5000, count)
    if kind.dtype == "int16":  # As large as the accumulator allows.
        load = np.abs(weights).sum(axis=(1, 2, 3), keepdims=True).clip(min=1)
        weights = np.trunc(weights * 65000 / load).clip(-32767, 32767)
        room = np.minimum((1 << 31) - 1 - 32768 * np.abs(weights).sum(axis=(1, 2, 3)), 1 << 30)
        bias = room * rng.choice([-1, 1], count) if extreme else 1000 * bias
    typical = np.sqrt(np.square(weights).sum(axis=(1, 2, 3)) + 1) * np.iinfo(kind.dtype).max / 2
    shift = np.log2(typical / 8000).round().clip(0, 31)
    multiplier = (rng.uniform(2e7, 9e7, count) * 2**shift / typical).clip(0, 32767)
    if extreme:
        wild = rng.random(count) < 0.3
        shift = np.where(wild, rng.choice([0, 15, 31], count), shift)
        multiplier = np.where(wild, rng.choice([0, 1, 32767], count), multiplier)
    gain = None
    if form["residual"]:
        limit = GAIN_LIMITS[tensors[form["residual"]].dtype]
        shares = rng.choice([-1, 1], count) if extreme else rng.uniform(-0.2, 0.2, count)
        gain = (limit * shares).astype(np.int32)
    arrays = bias.astype(np.int32), shift.astype(np.int8), multiplier.astype(np.int16)
    leak = int(rng.choice([0, 819, NO_LEAK - 1, NO_LEAK]))
    return Convolution(
        name, source, weights.astype(kind.dtype), *arrays, leak=leak, gain=gain, **form
    )


def random_convolution_graph(rng, extreme):
    def tensor(channels):
        dtype = str(rng.choice(list(FRACTION_BITS)))
        zero_point = int(rng.choice([-128, -85, 0, 127])) if dtype == "int8" else 0
        return Tensor(int(channels), 1.0, zero_point, dtype)

    widths = 1, 2, 5, 9, 16, 17, 35
    tensors, levels, operations = {"t0": tensor(rng.choice(widths))}, {"t0": 0}, []
    for index in range(1, rng.integers(2, 8)):
        name, source = f"t{index}", f"t{index - 1}"
        change = int(rng.choice([-1, -1, 0, 1] if levels[source] else [0, 1]))
        level, depthwise = levels[source] + change, bool(rng.random() < 0.35)
        alike = [other for other in levels if levels[other] == level]
        if depthwise:
            alike = [each for each in alike if tensors[each].channels == tensors[source].channels]
        residual = str(rng.choice(alike)) if alike and rng.random() < 0.6 else None
        like = source if depthwise else residual
        tensors[name] = tensor(tensors[like].channels if like else rng.choice(widths))
        side = 3 if depthwise or change < 0 else int(rng.choice([1, 3]))
        form = {"side": side, "stride": 2 if change else 1, "transposed": change < 0}
        form |= {"depthwise": depthwise, "residual": residual}
        op = random_convolution(rng, name, source, tensors, form, extreme)
        if tensors[source].dtype == tensors[name].dtype == "int8" and not change and index % 2:
            shape = tensors[name].channels, tensors[source].channels  # The two kinds meet.
            op = random_pointwise(rng, name, source, shape, None, extreme)
        operations.append(op)
        levels[name] = level
    outputs = {op.output for op in operations if rng.random() < 0.4} | {operations[-1].output}
    return Graph(tensors, tuple(operations), ("t0",), tuple(sorted(outputs)))


@dataclass
class NetworkCase:
    graph: Graph
    given: np.ndarray
    threads: int
    crossover: tuple = (0.3, 0.3)
    wanted: np.ndarray | None = None  # Of the input's size.

    @property
    def wanted_bits(self):
        padded = np.pad(self.wanted, [(0, 0), (0, -self.wanted.shape[1] % 64)])
        return np.packbits(padded, axis=1, bitorder="little").view(np.uint64)

    def is_met_by(self, outputs):
        wanted = np.ones(self.given.shape[:2], bool) if self.wanted is None else self.wanted
        return all(
            (outputs[name] == values)[wanted[: len(values), : values.shape[1]]].all()
            for name, values in self.expected.items()
        )

    @functools.cached_property
    def expected(self):
        values = evaluate(self.graph, {self.graph.inputs[0]: self.given})
        return {name: values[name] for name in self.graph.outputs}

    def plan(self, flip):
        plan = make_plan(
            self.graph,
            *self.given.shape[:2],
            flip=flip,
            bands=self.threads,
            crossover=self.crossover,
        )
        plan.inputs[self.graph.inputs[0]][...] = self.given
        if self.wanted is not None:
            plan.wanted[:] = self.wanted_bits
        return plan


def network_job(plan):
    head = np.array([0, plan.header[1]], np.int32)
    return [head, plan.arena, plan.layers, plan.steps, plan.header, plan.wanted]


def as_stream(blobs):
    """What runner.c reads."""
    data = [blob if isinstance(blob, bytes) else blob.tobytes() for blob in blobs]
    return b"".join(np.int64(len(blob)).tobytes() + blob for blob in data)


@functools.cache
def network_cases():
    rng = np.random.default_rng(1)
    cases = [NetworkCase(load_depth_graph(), codes(rng, (22, 37, 32), False), 2)]
    for index in range(320):
        graph = (random_graph if index < 200 else random_convolution_graph)(rng, index % 3 == 0)
        shape = rng.integers(1, 14), rng.integers(1, 42), graph.tensors["t0"].channels
        given = codes(rng, shape, index % 3 == 0, graph.tensors["t0"].dtype)
        if index % 6 == 0:  # Whole pixels at one end, so that sums reach their bounds.
            given[:] = given[:, :, :1].repeat(3, axis=0).repeat(3, axis=1)[: shape[0], : shape[1]]
        cases.append(
            NetworkCase(
                graph, given, int(rng.integers(1, 5)), ([0.3, 0, 0.3, 0.3, 2][index % 5],) * 2
            )
        )
    return cases


@functools.cache
def sparse_cases():
    """Only some pixels are wanted, and runs of the input's rows are equal."""
    rng, cases = np.random.default_rng(5), []
    for index, case in enumerate(network_cases()[::6]):
        height, width = rng.integers([20, 130] if index == 0 else 1, [40, 150]).tolist()
        given = codes(rng, (height, width, case.given.shape[2]), False, case.given.dtype)
        given = given[np.cumsum(rng.random(height) < 0.1).clip(max=height - 1)]
        wanted = np.cumsum(rng.random((height, width)) < rng.choice([0.01, 0.1]), axis=1) % 3 == 1
        cases.append(NetworkCase(case.graph, given, case.threads, case.crossover, wanted))
    return cases


@dataclass
class DepthCase:
    view: View
    points: np.ndarray
    head: np.ndarray
    threads: int
    step: int
    version: int = 2
    min_confidence = 0.3

    @property
    def projection(self):
        return self.view.projection(LIDAR_TO_CAMERA)

    def run(self, make_stages):
        view = self.view
        stages = make_stages(view.camera.height, view.camera.width)
        features = np.empty((*self.head.shape[:2], FEATURE_CHANNELS), np.int8)
        sparse = stages.project(self.points, self.projection)
        report = stages.prepare(sparse, self.projection.epipole, view.gaps(self.version), features)
        depth, confidence = stages.blend(self.head)
        cloud = stages.cloud(view, depth, confidence, self.min_confidence, self.step)
        arrays = np.array(report, np.int32), sparse, features, depth, confidence, cloud
        arrays += (stages.nearest(sparse),)
        names = "report", "sparse", "features", "depth", "confidence", "cloud", "nearest"
        return {name: array.tobytes() for name, array in zip(names, arrays, strict=True)}

    @functools.cached_property
    def expected(self):
        return self.run(ReferenceStages)

    def job(self, stride=13, is_projected=False):
        """If it `is_projected`, the returns are erased, and DepthNet's input is empty."""
        points = np.zeros(
            len(self.points), {"names": ["xyz"], "formats": [("f4", 3)], "itemsize": stride}
        )
        points["xyz"] = self.points
        return [
            np.array([1, self.threads, len(points), stride, is_projected], np.int32),
            projection_struct(self.projection),
            fill_struct(self.projection.epipole, self.view.gaps(self.version)),
            cloud_struct(self.view, self.min_confidence, self.step),
            b"\0" + points.tobytes()[: max(points.nbytes - stride + 12, 0)],
            self.head,
            self.view.rays,
        ]


@functools.cache
def guide_cases():
    """The arguments of `guide`, and its result."""
    rng, cases = np.random.default_rng(6), []
    for size in [(1, 1), (1, 70), (70, 2), (5, 7), (60, 131)]:
        depth = rng.choice([np.nan, 0.01, 5, 5.2, 40, 1000], size) * rng.uniform(1, 1.1, size)
        depth[::2] = np.nan_to_num(depth[::2], nan=7)  # Long runs.
        confidence = rng.random(size, np.float32) * rng.choice([0.8, 1], (size[0], 1))
        picture = rng.integers(0, 256, (*size, 3)) // rng.choice([1, 8, 8, 8], (*size, 1))
        images = depth.astype(np.float32), confidence.astype(np.float32), picture.astype(np.uint8)
        for ring_gap in (0, 9, 254):
            scorer = Scorer(*(rng.normal(0, 0.5, each).astype("f4") for each in SCORER_FILE.shapes))
            given = *images, pattern_for(images[2], ring_gap), scorer
            cases.append((given, guide(*given)))
    return cases


def guide_job(depth, confidence, picture, pattern, scorer):
    settings = guide_struct(*depth.shape, pattern, scorer)
    return [np.array([5, 1], np.int32), settings, depth, confidence, picture]


@functools.cache
def depth_cases():
    rng = np.random.default_rng(2)
    street = Street(0).sweep(0.0).points
    junk = rng.choice([np.nan, np.inf, -np.inf, 0, 1e-42, 3e38, -3e38, 5], (300, 3))
    scenes = [(CAMERA, street)]
    sizes = [(1, 1), (2, 3), (1, 700), (300, 1), (13, 1030), (9, 2100), (600, 40)]
    sizes += [tuple(rng.integers(5, [90, 200]).tolist()) for _ in range(25)]
    for index, (height, width) in enumerate(sizes):
        focal = rng.uniform(0.3, 1) * max(width, height)
        model, d = LENSES[index % len(LENSES)]
        camera = Camera(
            width, height, (focal, 0, width / 2, 0, focal, height / 2, 0, 0, 1), d, model
        )
        count = [20_000, 3000, 200, 3, 0][index % 5]
        scattered = rng.normal([8, 0, 0], [6, 3, 3], (count, 3))
        scenes.append((camera, np.r_[street if index % 3 == 2 else scattered, junk[:count]]))
    coarse = Street(0).sweep(0.0, 16, 150).points  # Returns that are widened far.
    scenes.append((Camera.pinhole(300, 120, 700, 700, 150, 20), coarse))
    elevation = np.arctan2(street[:, 2], np.hypot(street[:, 0], street[:, 1]))
    uneven = street[(elevation > -0.05) | (np.abs(elevation % 0.11) < 0.008)]
    scenes += [(Camera.pinhole(150, 190, 300, 300, 75, 40), uneven)] * 2
    cases = []
    for index, (camera, points) in enumerate(scenes):
        view = View(
            camera,
            DepthConfig(image="raw", max_gap_deg=[0.0, 30.0, 0.1, 0.0, 5.0, 0.0, 0.0][index % 7]),
        )
        shape = *network_size(camera.height, camera.width), HEAD_CHANNELS
        head = codes(rng, shape, extreme=index % 4 == 3)
        head[::3, ::2, :44] = head[::3, ::2, :44] // 4 - 24  # About as likely as the sky.
        threads, step = rng.integers(1, [5, 4]).tolist()
        version = 1 if index % 6 == 4 else 2
        cases.append(DepthCase(view, points.astype(np.float32), head, threads, step, version))
    return cases
