import json
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from small_graph import EXPECTED, GIVEN, small_graph

from neuro_perception import DepthCompleter, DepthConfig, InputError
from neuro_perception.depth.completion.model import load_depth_graph
from neuro_perception.runtime import model_file
from neuro_perception.runtime.model_file import Model, load_model, save_model
from neuro_perception.runtime.reference import evaluate

# Written by the release that introduced its version. It is never regenerated.
VERSION_1 = Path(__file__).with_name("model_v1.safetensors")


@pytest.fixture
def path(tmp_path):
    save_model(Model(small_graph(), "paper", 3, {"by": "tést"}), tmp_path / "m.safetensors")
    return tmp_path / "m.safetensors"


def rewrite(path, edit):
    metadata, arrays = model_file.read_safetensors(path, model_file.FORMAT, model_file.VERSION)
    edit(metadata, arrays)
    safetensors.numpy.save_file(arrays, path, metadata)


def test_stored_and_new_files_open_whole(path):
    for model in map(load_model, (VERSION_1, path)):
        assert (model.processing, model.processing_version) == ("paper", 3)
        assert model.notes == {"by": "tést"}
        assert model.graph.tensors == small_graph().tensors
        assert evaluate(model.graph, {"x": GIVEN})["out"][..., 0].tolist() == EXPECTED


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        ({"version": "2"}, "version 2, newer .* upgrade"),
        ({"version": "one"}, "damaged"),
        ({"format": "pt"}, "not a neuro_perception.model file"),
        ({"sha256": ""}, "checksum"),
    ],
)
def test_other_files_are_named_for_what_they_are(path, change, fault):
    rewrite(path, lambda metadata, _: metadata.update(change))
    with pytest.raises(InputError, match=fault):
        load_model(path)


def test_no_cut_or_flipped_bit_changes_a_model_unnoticed(path):
    whole, rng = path.read_bytes(), np.random.default_rng(0)
    for at in range(0, len(whole), 3):
        flipped = bytearray(whole)
        flipped[at] ^= 1 << rng.integers(8)
        for data in (whole[:at], flipped):
            path.write_bytes(data)
            with pytest.raises(InputError, match=path.name):
                load_model(path)


def test_a_malformed_graph_with_a_good_checksum_is_an_input_error(path):
    def slots(value):
        keys = value if isinstance(value, dict) else range(len(value))
        for key in keys:
            yield value, key
            if isinstance(value[key], dict | list):
                yield from slots(value[key])

    metadata, arrays = model_file.read_safetensors(path, model_file.FORMAT, 1)
    description, refused = json.loads(metadata["model"]), 0
    for holder, key in list(slots(description)):
        kept = holder[key]
        for junk in (None, -1, 1e999, "?", [[]], {}):
            holder[key] = junk
            text = json.dumps(description)
            signed = {"model": text, "sha256": model_file._checksum(text, arrays)}
            safetensors.numpy.save_file(arrays, path, metadata | signed)
            try:
                evaluate(load_model(path).graph, {"x": GIVEN})
            except InputError:
                refused += 1
        holder[key] = kept
    assert refused > 200


def test_a_missing_or_huge_file_is_refused_unread(tmp_path):
    with pytest.raises(InputError, match="no such file"):
        load_model(tmp_path / "absent")
    with (tmp_path / "huge").open("wb") as file:
        file.truncate(model_file.MAX_BYTES + 1)
    with pytest.raises(InputError, match="limit of 64 MiB"):
        load_model(tmp_path / "huge")


@pytest.mark.parametrize(
    ("graph", "processing", "version", "fault"),
    [
        (load_depth_graph(), "gesture", 1, "a model for 'gesture'"),
        (load_depth_graph(), "depth-blend", 3, "version 3 of the depth-blend processing"),
        (small_graph(), "depth-blend", 1, "must take 'features'"),
    ],
)
def test_the_depth_pipeline_refuses_a_model_for_another(path, graph, processing, version, fault):
    save_model(Model(graph, processing, version), path)
    with pytest.raises(InputError, match=fault):
        DepthCompleter(DepthConfig(model=path))
