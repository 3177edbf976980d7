import hashlib

import pytest
from fpga_rig import TINY, convolution, down_and_up, graph_of, separable_chain, two_channel_stem

from neuro_perception.depth.completion.model import load_depth_graph
from neuro_perception.errors import InputError
from neuro_perception.fpga import isa
from neuro_perception.fpga.builds import BUILDS, Build
from neuro_perception.fpga.compiler.lowering import lower
from neuro_perception.fpga.compiler.program import compile_graph

FULL = BUILDS["full"]


@pytest.mark.parametrize(
    ("model", "build", "size", "cause"),
    [
        ("depthnet", "full", (352, 1216), "weights do not fit the 8,192 words"),
        ("depthnet-ds", "int8", (352, 1216), "16-bit tensors, as depths"),
        ("", "full", (10, 2049), "2,049 wide, over the limit of 2,048"),
        ("", "full", (8000, 300), "row passes, over the limit"),
    ],
)
def test_what_does_not_fit_is_refused_with_the_cause(model, build, size, cause):
    with pytest.raises(InputError, match=cause):
        compile_graph(load_depth_graph(model), BUILDS[build], *size)


def test_rows_too_wide_for_the_buffers_name_the_layer():
    graph = graph_of(160, convolution("narrow", "input", 4, 160, 1))
    compile_graph(graph, FULL, 4, 1600)
    with pytest.raises(InputError, match="2000 pixels are too wide for the buffers at narrow"):
        compile_graph(graph, FULL, 4, 2000)


def test_too_much_memory_is_refused():
    with pytest.raises(InputError, match="MiB of the board's memory at 2048x1100"):
        compile_graph(separable_chain(32, 1), FULL, 1100, 2048)


def test_depthwise_results_never_leave_the_array_and_a_dense_3x3_is_nine_passes():
    [separable], _ = lower(separable_chain(32, 1), FULL, 8)
    [dense], _ = lower(graph_of(32, convolution("dense", "input", 32, 32)), FULL, 8)
    assert [len(layer.passes[0][0]) for layer in (separable, dense)] == [1, 9]


def test_a_transposed_convolution_moves_no_inserted_zero():
    half = convolution("half", "input", 32, 32, 1, stride=2)
    spread = convolution("spread", "half", 32, 32, stride=2, transposed=True, depthwise=True)
    graph = graph_of(32, half, spread, convolution("mixed", "spread", 32, 32, 1))
    layer = lower(graph, FULL, 8)[0][-1]
    assert (layer.input, layer.spread, len(layer.passes[0][0])) == ("half", True, 1)


@pytest.mark.parametrize(("width", "passes"), [(1024, [3, 1, 2]), (1025, [3, 3, 3])])
def test_planes_of_bytes_share_passes_if_both_fit_the_accumulators(width, passes):
    [layer], _ = lower(separable_chain(96, 1), FULL, width)
    assert [len(plane) for plane in layer.passes[0]] == passes


def test_copies_of_the_input_are_packed_and_a_second_output_needs_no_pass():
    layers, _ = lower(two_channel_stem(), FULL, 8)
    assert [(each.output, each.packs, each.side) for each in layers] == [
        ("copies", True, None),
        ("stem", False, None),
        ("depth", False, "confidence"),
    ]


@pytest.mark.parametrize(
    ("graph", "digest"),
    [
        (two_channel_stem(), "77705f0057174363"),
        (down_and_up(20), "ec9daa0781c24328"),
        (separable_chain(20, 9), "a192be78633c9061"),
    ],
    ids=["stem", "transposed", "chain"],
)
def test_a_bitstream_of_the_first_release_gets_the_bytes_that_that_release_wrote(graph, digest):
    image = compile_graph(graph, TINY, 9, 700, revision=0).image
    assert hashlib.sha256(image).hexdigest()[:16] == digest


def test_the_default_model_moves_little_more_than_its_input_and_output():
    program = compile_graph(load_depth_graph(), BUILDS["int8"], 88, 304)
    assert program.loaded_bytes + program.stored_bytes < 2 * 88 * 304 * (32 + 64)


def test_every_instruction_fits_and_fields_are_checked():
    assert max(sum(each.values()) for each in isa.INSTRUCTIONS.values()) <= 256
    layout = {"low": 4, "high": isa.Signed(4)}
    assert isa.pack(layout, {"low": 15, "high": -8}) == 0x8F
    for fields in {"low": 16}, {"low": -1}, {"high": 8}:
        with pytest.raises(OverflowError):
            isa.pack(layout, fields)


@pytest.mark.parametrize("build", [(12, 8), (32, 4), (32, 8, 1000)])
def test_builds_that_cannot_be_made_are_refused(build):
    with pytest.raises(InputError, match="a build"):
        Build(*build)
