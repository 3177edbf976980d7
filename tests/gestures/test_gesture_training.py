"""`train gesture` on small copies of each layout, and `teach`."""

import dataclasses
import itertools
import re

import numpy as np
import pytest
from gesture_files import filmed, write_dvs128, write_raw

from neuro_perception import InputError
from neuro_perception.cli.main import main
from neuro_perception.events.gestures.model import load_gesture_graph
from neuro_perception.notes import Notes
from neuro_perception.runtime.model_file import load_model
from neuro_perception.runtime.spiking.graph import NO_SPIKES
from neuro_perception.sensors.events import EventBatch, join_events
from neuro_perception.simulation.gesture_clips import GESTURES
from neuro_perception.training.spiking import recorded, simulated, teaching
from neuro_perception.training.spiking.batches import Batches, Variation
from neuro_perception.training.spiking.config import SpikingConfig
from neuro_perception.training.spiking.examples import UNKNOWN, Example
from neuro_perception.training.spiking.feed import Feed
from neuro_perception.training.spiking.scoring import share_right

QUICK = "--steps", "2", "--quantised-steps", "1", "--batch", "2"


def train(folder, out, *options):
    return main(["train", "gesture", str(folder), "--out", str(out), *options])


def example(action, number):
    return simulated.example_of(filmed(action, number)[0])


def test_cached_clips_equal_fresh_ones_and_splits_differ(tmp_path):
    fresh, cached = (list(simulated.simulated_examples("train", 2, tmp_path)) for _ in range(2))
    other = next(simulated.simulated_examples("validation", 1))
    assert [each.label for each in cached] == ["wave", "swipe_left"]
    for a, b in zip(fresh, cached, strict=True):
        assert a.times == b.times and np.array_equal(a.indices, b.indices) and len(a.indices) > 500
    assert other.times != fresh[0].times


def test_a_mirrored_swipe_changes_its_label():
    labels, how = ("none", *GESTURES), Variation(mirrors=True, degrades=False)
    batch = next(Batches([example("swipe_left", 3)], labels, 12, how, seed=0))
    counts = batch.frames.dense().numpy().sum(axis=2)  # Clips, steps, columns, channels.
    for label, sign in (("swipe_left", -1), ("swipe_right", 1)):
        due = counts[batch.due[..., labels.index(label)]].sum(axis=0)
        now, echo = (np.average(np.arange(32), weights=due[:, channel]) for channel in (0, 4))
        assert sign * (now - echo) > 1


def test_workers_take_turns_and_each_stream_gains_fresh_clips():
    labels, given = ("none", *GESTURES), [example("swipe_left", 3)]

    def drawn(workers):
        config = SpikingConfig(batch=6, workers=workers, fresh_clips=0.5, device="cpu")
        return list(itertools.islice(Feed(given, labels, Variation(), config), 4 * max(workers, 1)))

    alone, shared = drawn(0), drawn(2)
    assert [stream for stream, _ in shared] == [0, 1] * 4
    for (_, one), (_, other) in zip(alone, shared[::2], strict=True):
        assert np.array_equal(one.frames.indices, other.frames.indices)
        assert one.midway == other.midway
    assert not np.array_equal(shared[0][1].frames.indices, shared[1][1].frames.indices)
    assert not alone[0][1].sources.any() and alone[-1][1].sources.any()


def test_a_folder_of_labels_trains_a_model_that_the_command_runs(tmp_path, capsys):
    for name, action in (("Grüß dich", "wave"), ("left", "swipe_left"), ("None", "walkers")):
        for number in range(5 if name == "left" else 1):
            write_raw(tmp_path / "set" / name / f"{number}.raw", filmed(action, 3 + number % 2)[1])
    (tmp_path / "set/left/notes.txt").write_text("Recorded in the hall.")
    (tmp_path / "set/left/._0.raw").write_bytes(b"macOS")
    assert train(tmp_path / "set", tmp_path / "m", *QUICK, "--weight-bits", "4") == 0
    graph = load_gesture_graph(str(tmp_path / "m"))
    assert graph.readout.labels == ("none", "Grüß dich", "left")
    assert np.abs(graph.layers[1].weights).max() == 7 and "left " in capsys.readouterr().out
    command = "gestures", f"{tmp_path}/set/left/0.raw", "--model", f"{tmp_path}/m"
    assert main([*command, "--out", f"{tmp_path}/a.csv"]) == 0


@pytest.fixture
def dvs128(tmp_path):
    first, second = filmed("wave")[1].events, filmed("circle")[1].events
    second["t"] += 4_000_000
    for user in ("user01_led", "user02_lab", "user24_led"):
        write_dvs128(tmp_path / f"{user}.aedat", join_events([first, second]))
        rows = "class,startTime_usec,endTime_usec\r\n2,100000,2000000\r\n11,4100000,6000000\r\n"
        (tmp_path / f"{user}_labels.csv").write_text(rows)
    (tmp_path / "trials_to_train.txt").write_text("user01_led.aedat\nuser02_lab.aedat\n\n")
    (tmp_path / "trials_to_test.txt").write_text("user24_led.aedat\n")
    return tmp_path


def test_dvs128_gesture_holds_a_subject_out_and_scores_its_test_only_when_asked(dvs128, capsys):
    examples, held_out = recorded.dvs128_examples(dvs128, recorded.Reader(Notes()))
    assert [(each.label, len(each)) for each in examples] == [
        ("right_hand_wave", 191),
        ("none", 191),
    ]
    assert len(held_out) == 2 and min(len(each.indices) for each in examples) > 1000
    assert train(dvs128, dvs128 / "m", *QUICK, "--start-from", "", "--score-test") == 0
    assert "Test, share right" in capsys.readouterr().out
    (dvs128 / "user24_led.aedat").unlink()
    assert train(dvs128, dvs128 / "m", *QUICK) == 0


def test_dvs128_labels_as_a_spreadsheet_saves_them_and_a_bad_row(dvs128):
    table = dvs128 / "user01_led_labels.csv"
    table.write_text('"class";"start";"end"\n"2";"100000";"2000000";\n;;\n', encoding="utf-16")
    assert [
        len(each) for each in recorded.dvs128_examples(dvs128, recorded.Reader(Notes()))[0]
    ] == [191]
    for rows, fault in (("0,1,2", "not a class of 1"), ("#REF!,1,2", "REF"), ("", "no gesture")):
        table.write_text(f"class,startTime_usec,endTime_usec\n{rows}\n")
        with pytest.raises(InputError, match=fault):
            recorded.dvs128_examples(dvs128, recorded.Reader(Notes()))


def test_nmnists_layout_is_learnt_and_scored(tmp_path):
    rng = np.random.default_rng(0)
    for split, count in (("Train", 4), ("Test", 2)):
        for digit in range(10):  # A bar of its own for each.
            (folder := tmp_path / split / str(digit)).mkdir(parents=True)
            for number in range(count):
                t, along = np.sort(rng.integers(300_000, size=1500)), rng.integers(4, 30, 1500)
                x, y = (along, 0 * t + 5 + 6 * (digit // 2))[:: 1 - digit % 2 * 2]
                records = np.c_[x, y, rng.integers(2, size=1500) << 7 | t >> 16, t >> 8, t]
                (folder / f"{number}.bin").write_bytes(records.astype("u1").tobytes())
    options = "--steps", "60", "--quantised-steps", "2", "--batch", "8", "--learning-rate", "0.03"
    assert train(tmp_path, tmp_path / "m", *options, "--score-test") == 0
    assert load_model(tmp_path / "m").notes["scores"]["Test"] >= 0.7
    assert train(tmp_path, tmp_path / "m", *QUICK, "--folds", "2") == 0
    assert [*load_model(tmp_path / "m").notes["scores"]] == [
        "fold 1",
        "fold 2",
        "mean of the folds",
    ]


def test_teach_adds_a_gesture_and_keeps_the_old_ones(tmp_path, monkeypatch):
    shorter = dataclasses.replace(teaching.CONFIG, steps=200)
    for name, value in (
        ("REHEARSED_CLIPS", 100),
        ("OLD_ROWS", 192),
        ("NEW_ROWS", 160),
        ("CONFIG", shorter),
    ):
        monkeypatch.setattr(teaching, name, value)
    paths = [write_raw(tmp_path / f"{n}.raw", filmed("pat", n)[1]) for n in range(5)]
    assert main(["teach", "pat", *paths, "--out", str(tmp_path / "m")]) == 0
    unseen = [example("pat", n) for n in range(10, 30)] + [example(label, 3) for label in GESTURES]
    scores = share_right(load_gesture_graph(str(tmp_path / "m")), unseen)
    assert scores.pop("pat") >= 0.6 and np.mean([scores[label] for label in GESTURES]) >= 0.8


@pytest.fixture
def untaught(monkeypatch):
    """`teach` takes too few steps to change an answer."""
    monkeypatch.setattr(teaching, "CONFIG", dataclasses.replace(teaching.CONFIG, steps=2))
    for name in ("REHEARSED_CLIPS", "OLD_ROWS", "NEW_ROWS"):
        monkeypatch.setattr(teaching, name, 48)


def test_teach_takes_more_examples_of_a_label_that_it_knows(tmp_path, untaught):
    path = write_raw(tmp_path / "0.raw", filmed("wave")[1])
    assert main(["teach", "wave", path, "--out", str(tmp_path / "m")]) == 0
    taught, shipped = (load_gesture_graph(each) for each in (str(tmp_path / "m"), ""))
    assert taught.readout.labels == shipped.readout.labels


def test_what_cannot_be_learnt_is_named(tmp_path, capsys):
    still = write_raw(tmp_path / "still.raw", EventBatch(filmed("wave")[1].events[:3], (128, 128)))
    for command, fault in [
        (["teach", "pat", still], "shows no movement"),
        (["teach", "None", still], "no recording shows any movement"),
        (["train", "gesture", "--start-from", "", "--separable"], "keeps that model's layers"),
        (["teach", " ", still], "a label is 1 to 64"),
        (["train", "gesture", str(tmp_path)], "holds no gesture"),
        (["train", "gesture", "--folds", "5"], "--folds is for N-MNIST"),
        (["train", "gesture", "--weight-bits", "5"], "8 or 4"),
    ]:
        assert main([*command, "--out", str(tmp_path / "m")]) == 1
        assert fault in capsys.readouterr().err
    assert not (tmp_path / "m").exists()
    assert main(["teach", "pat", still, "--out", still]) == 1
    assert "would overwrite the input" in capsys.readouterr().err


def test_a_long_recording_is_learnt_where_it_moves():
    circle = example("circle", 3)
    steps = [circle.spikes(step) for step in range(len(circle))]
    long = Example.of("circle", UNKNOWN, [*steps[90:96], *[NO_SPIKES] * 900, *steps])
    batch = next(Batches([long], ("none", "circle"), 20, Variation(), seed=0))
    assert np.bincount(batch.frames.frames // batch.frames.steps, minlength=20).min() > 2000


def long_recording(path, clips):
    """The clips, one every 5 s from the sensor's second 100. Returns the rows of their labels."""
    parts, rows = [], []
    for index, (action, number) in enumerate(clips):
        clip, batch = filmed(action, number)
        batch.events["t"] += (100 + 5 * index) * 10**6
        parts.append(batch.events)
        rows.append(f"{action},{5 * index + clip.times_s[0]:.2f},{5 * index + clip.times_s[2]:.2f}")
    np.save(path, join_events(parts))
    return rows


def test_a_label_file_teaches_its_gestures_and_names_the_clips_still_wrong(
    tmp_path, capsys, untaught
):
    rows = long_recording(tmp_path / "site.npy", [("wave", 3), ("circle", 3), ("swipe_left", 3)])
    (tmp_path / "site.csv").write_text(f"label,start_s,end_s\n{rows[0].title()}\n{rows[2]}\n")
    command = ["teach", str(tmp_path / "site.npy"), "--labels", str(tmp_path / "site.csv")]
    assert main([*command, "--out", str(tmp_path / "m"), "--sensor-size", "128", "128"]) == 0
    assert load_model(tmp_path / "m").notes["taught"] == {"wave": 1, "swipe_left": 1, "none": 1}
    (wrong,) = (line for line in capsys.readouterr().out.splitlines() if " is none" in line)
    start_s, end_s = map(
        float, re.fullmatch(r".*npy from (.*) to (.*) s is none.*", wrong).groups()
    )
    assert start_s < 5 < 6 < end_s < 10 and wrong.endswith("gives circle")


@pytest.mark.parametrize(
    ("rows", "fault"),
    [
        ("pat,0.5,1.5\npat,1.2,2", "overlap at 1.2 s"),
        ("pat,0.5,1.5\npat,500,501", "pat at 500 s comes after the last event"),
        ("pat,0,30", "is over 20 s"),
    ],
)
def test_a_label_file_that_does_not_fit_is_named(tmp_path, capsys, rows, fault):
    path, table = write_raw(tmp_path / "0.raw", filmed("pat", 0)[1]), tmp_path / "site.csv"
    table.write_text(rows)
    assert main(["teach", path, "--labels", str(table), "--out", str(tmp_path / "m")]) == 1
    assert fault in capsys.readouterr().err and not (tmp_path / "m").exists()


def test_recordings_of_no_gesture_alone_silence_a_false_one(
    tmp_path, monkeypatch, capsys, untaught
):
    monkeypatch.setattr(teaching, "CONFIG", dataclasses.replace(teaching.CONFIG, steps=150))
    path = write_raw(tmp_path / "fan.raw", filmed("circle", 3)[1])
    assert main(["teach", "none", path, "--out", str(tmp_path / "m")]) == 0
    assert "It gets 1 of its own 1 clips right" in capsys.readouterr().out
    scores = share_right(load_gesture_graph(str(tmp_path / "m")), [example("wave", 3)])
    assert scores["wave"] == 1
