"""The shipped model, through the pipeline and the command."""

import csv
import dataclasses
from types import SimpleNamespace

import numpy as np
import pytest
from gesture_files import filmed, write_raw

from neuro_perception.cli.main import main
from neuro_perception.events.filter.config import IngestConfig
from neuro_perception.events.filter.ingest import EventIngest
from neuro_perception.events.gestures.health import HealthCheck
from neuro_perception.events.gestures.model import SHIPPED_MODEL
from neuro_perception.events.gestures.recogniser import GestureConfig, GestureRecogniser
from neuro_perception.events.gestures.vote import Vote
from neuro_perception.notes import Notes
from neuro_perception.recordings.events.opening import open_events
from neuro_perception.runtime.model_file import load_model, save_model
from neuro_perception.sensors.events import EventBatch, Tally, join_batches
from neuro_perception.simulation.events import sensor_noise
from neuro_perception.simulation.gesture_clips import GESTURES


def filtered(batch):
    return EventIngest(IngestConfig(), Tally()).process(batch)


def recognise(batch, pieces=1, hurry=False, recogniser=None):
    recogniser, end_us = recogniser or GestureRecogniser(GestureConfig()), batch.events["t"][-1]
    parts = (EventBatch(part, batch.size) for part in np.array_split(batch.events, pieces))
    found = [gesture for part in parts for gesture in recogniser.process(part, hurry)]
    found += recogniser.advance(int(end_us) + 10**6)
    ended = recogniser.vote.ended
    assert found == [
        dataclasses.replace(each, end_us=each.recognised_us, peak_confidence=each.confidence)
        for each in ended
    ]
    return ended


def rows_of(path, *options):
    out = f"{path}.csv"
    status = main(["gestures", str(path), "--out", out, *options])
    with open(out, newline="") as file:  # noqa: PTH123
        return status, list(csv.DictReader(file))


def with_graph(path, change):
    model = load_model(SHIPPED_MODEL)
    save_model(dataclasses.replace(model, graph=change(model.graph)), path)
    return str(path)


@pytest.mark.parametrize("label", GESTURES)
def test_each_gesture_is_reported_once_and_in_time(label):
    clip, batch = filmed(label)
    (found,), (onset, _, end) = recognise(filtered(batch)), 1e6 * np.array(clip.times_s)
    assert found.label == label and found.confidence >= GestureConfig().min_confidence
    assert onset < found.recognised_us <= end + 50_000
    assert abs(found.start_us - onset) < 200_000 and abs(found.end_us - end) < 300_000


@pytest.mark.parametrize("action", ["idle", "walkers", "camera"])
def test_other_movement_is_no_gesture(action):
    assert recognise(filtered(filmed(action)[1])) == []


def test_the_result_does_not_depend_on_the_batches_or_the_kernels():
    batch, portable = filtered(filmed("circle")[1]), GestureConfig(backend="portable")
    assert recognise(batch) == recognise(batch, 777, recogniser=GestureRecogniser(portable)) != []


def test_a_gesture_does_not_start_before_the_last_one_ended():
    graph, winners = load_model(SHIPPED_MODEL).graph, iter([1] * 20 + [2] * 60)
    sums = np.eye(len(graph.readout.labels), dtype=np.int64) * round(20 / graph.readout.scale)
    vote = Vote(SimpleNamespace(graph=graph, step=lambda _: sums[next(winners)]), 0.8)
    _, second = (g for window in range(80) for g in vote.step(window, (9 * np.arange(20), None)))
    [first] = vote.ended
    assert first.start_us < first.end_us == second.start_us < second.end_us


@pytest.mark.parametrize(
    ("between", "spikes", "version", "labels"),
    [
        ("none", 20, 2, ["wave"]),
        ("none", 0, 2, ["wave", "wave"]),
        ("none", 20, 1, ["wave", "wave"]),
        ("grab", 20, 2, ["wave", "grab", "wave"]),
    ],
)
@pytest.mark.parametrize("name", ["wave", "a taught one"])
def test_a_wave_is_one_until_the_hand_rests_or_does_something_else(
    between, spikes, version, labels, name
):
    graph = load_model(SHIPPED_MODEL).graph
    known = graph.readout.labels
    renamed = tuple(each.replace("wave", name) for each in known)
    graph = dataclasses.replace(graph, readout=dataclasses.replace(graph.readout, labels=renamed))
    script = [("wave", 20)] * 20 + [(between, 20)] * 30 + [(between, spikes)] * 20
    script += [("wave", 20)] * 50
    sums = np.eye(len(graph.readout.labels), dtype=np.int64) * round(20 / graph.readout.scale)
    session, found = SimpleNamespace(graph=graph), []
    vote = Vote(session, 0.8, version=version)
    for window, (label, count) in enumerate(script):
        session.step = lambda _, label=label: sums[known.index(label)]
        found += vote.step(window, (9 * np.arange(count), None))
    assert [each.label.replace(name, "wave") for each in found] == labels


def test_a_looped_recording_and_a_new_sensor_size_start_afresh():
    recogniser = GestureRecogniser(GestureConfig())
    for size in ((128, 128), (128, 128), (346, 260)):
        batch = filtered(filmed("swipe_left", size=size)[1])
        assert [gesture.label for gesture in recogniser.process(batch)] == ["swipe_left"]


def test_a_still_scene_takes_no_step_and_a_hurry_takes_fewer():
    noise = sensor_noise((346, 260), (0, 2_000_000), 0.5, 5, np.random.default_rng(0))
    still, calm, hurried = (GestureRecogniser(GestureConfig()) for _ in range(3))
    still.process(filtered(EventBatch(noise, (346, 260))))
    assert still.vote.steps <= 35  # The hot pixels, until they are found.
    batch = filtered(filmed("wave", 0)[1])
    assert recognise(batch, recogniser=calm)[0].label == "wave"
    assert recognise(batch, hurry=True, recogniser=hurried)[0].label == "wave"
    assert hurried.vote.steps < 0.9 * calm.vote.steps and calm.vote.is_asleep


@pytest.mark.parametrize(("threshold", "fault"), [(4096, ""), (32767, "dead"), (1, "saturated")])
def test_a_dead_or_saturated_layer_is_named(tmp_path, threshold, fault):
    def change(graph):
        last = graph.layers[-1]
        arrays = {"weights": 0 * last.weights, "feedback": None, "bias": np.sign(last.gain)}
        last = dataclasses.replace(last, threshold=threshold, **(arrays if fault else {}))
        return dataclasses.replace(graph, layers=(*graph.layers[:-1], last))

    recogniser = GestureRecogniser(GestureConfig(model=with_graph(tmp_path / "m", change)))
    health = HealthCheck(recogniser.vote)
    recogniser.process(filtered(filmed("wave")[1]))
    assert [layer.fault for layer in health.layers()] == ["", "", "", fault]
    assert sum(health.histogram(0)) == 16 * 16 * 32


def test_the_command_writes_a_row_and_follows_a_flip(tmp_path):
    path = write_raw(tmp_path / "a.raw", filmed("swipe_left")[1])
    status, (row,) = rows_of(path)
    assert (status, row["label"]) == (0, "swipe_left")
    assert float(row["start_s"]) < float(row["recognised_s"]) <= float(row["end_s"])
    assert [row["label"] for row in rows_of(path, "--flip-x")[1]] == ["swipe_right"]


def test_a_label_stays_text_and_a_cut_file_keeps_its_gesture(tmp_path, capsys):
    def rename(graph):
        labels = tuple('=1+1,"x"' if name == "wave" else name for name in graph.readout.labels)
        return dataclasses.replace(graph, readout=dataclasses.replace(graph.readout, labels=labels))

    write_raw(path := tmp_path / "a.raw", filmed("wave")[1])
    path.write_bytes(path.read_bytes()[:-101])
    status, (row,) = rows_of(path, "--model", with_graph(tmp_path / "m", rename))
    assert (status, row["label"]) == (3, '\'=1+1,"x"')
    assert "cut off" in capsys.readouterr().err


@pytest.mark.parametrize("command", ["gestures", "motion"])
def test_the_commands_keep_their_input_and_name_a_bad_one(tmp_path, capsys, command):
    (path := tmp_path / "a.csv").write_text("t,x,y,p\n1,2,3,1\n")
    for given, out, fault in [
        (path, path, "overwrite"),
        (path, tmp_path, "folder"),
        ("b", path, "exist"),
    ]:
        assert main([command, str(given), "--out", str(out)]) == 1
        assert fault in capsys.readouterr().err
    assert path.read_text().startswith("t,x,y,p")


@pytest.mark.parametrize("name", ["wave-a", "wave-b"])
@pytest.mark.parametrize("is_mirrored", [False, True])
@pytest.mark.parametrize("size", [(128, 128), (346, 260)])
def test_a_real_wave(real_data, name, is_mirrored, size):
    stream = open_events(real_data / f"events/{name}.aedat4", Notes())
    events, rng = join_batches(list(stream.batches(Tally())))[0].events, np.random.default_rng(0)
    events["x"] = 127 - events["x"] if is_mirrored else events["x"]
    for axis, side in zip("xy", size, strict=True):
        events[axis] = (events[axis] + rng.random(len(events))) * side / 128
    assert [gesture.label for gesture in recognise(filtered(EventBatch(events, size)))] == ["wave"]


def test_real_things_and_walkers_give_at_most_one_gesture(real_data):
    paths = sorted((real_data / "events/no-gesture").iterdir())
    batches = (join_batches(list(open_events(p, Notes()).batches(Tally())))[0] for p in paths)
    assert len(paths) == 8 and sum(len(recognise(filtered(each))) for each in batches) <= 1


def test_a_real_faint_hand_that_moves_to_and_fro_is_nothing_but_a_wave(real_data):
    stream = open_events(real_data / "events/faint.aedat4", Notes())
    found = recognise(filtered(join_batches(list(stream.batches(Tally())))[0]))
    assert {gesture.label for gesture in found} <= {"wave"}
