import pytest

from neuro_perception import InputError
from neuro_perception.events.gestures.vote import Gesture
from neuro_perception.replay.gesture_scores import on_event_clock, score_gestures, spelt_as
from neuro_perception.replay.labels import Label, read_labels
from neuro_perception.replay.pictures import Gallery

CLEAN = [Label("wave", 1.5, 3.0), Label("swipe_left", 62.25, 63.0)]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text",
    [
        "label,start_s,end_s\nwave,1.5,3\nswipe_left,62.25,63",
        "sep=;\r\nGesture;Start (s);End (s);By\r\nwave;1,5;3;é\r\n;;;\r\nswipe_left;62,25;63;\r\n",
        "1.5\t3.0\twave\n62.25\t63.0\tswipe_left\n",
        '# By eye\n"end","start","label"\n"1:03","1:02.25","swipe_left"\n\n3 s, 1.5 s, wave\n',
        "Flight 3\n\nlabel,start,end\nwave,1.5,3\nswipe_left,62.25,63\n",
    ],
)
def test_labels_as_people_save_them(tmp_path, text, encoding):
    (path := tmp_path / "labels.csv").write_bytes(text.encode(encoding))
    assert read_labels(path) == CLEAN


@pytest.mark.parametrize(
    ("row", "cause"),
    [("wave,3,1", "before its start"), ("wave,x,1", "'x' is not a time"), ("wave,1", "expected")],
)
def test_a_bad_row_is_named_by_its_line(tmp_path, row, cause):
    (path := tmp_path / "labels.csv").write_text(f"label,start,end\n\n{row}\n")
    with pytest.raises(InputError, match=f"line 3: .*{cause}"):
        read_labels(path)


@pytest.mark.parametrize(
    "row", ["wave,1,5,3,0", "wave,1,5,3", "wave,1,3,5,good", "wave,0:01,5,0:03"]
)
def test_decimal_commas_between_commas_are_refused(tmp_path, row):
    (path := tmp_path / "labels.csv").write_text(f"label,start,end\nwave,1,3,good,\n{row}\n")
    with pytest.raises(InputError, match=r"line 3: .*decimal points"):
        read_labels(path)


def test_each_label_has_one_answer_and_the_rest_are_false_alarms():
    labels = [Label("Swipe left", 1, 2), Label("wave", 5, 6), Label("wave", 9, 10)]
    labels = spelt_as(on_event_clock(labels, 1000.0), ["swipe_left", "wave"])
    heard = ("swipe_left", 1.4), ("swipe_left", 1.9), ("circle", 6.3), ("wave", 20)
    found = [
        Gesture(label=name, confidence=1, start_us=0, end_us=0, recognised_us=round(1e9 + 1e6 * s))
        for name, s in heard
    ]
    scores = score_gestures(found, labels, 1800)
    assert scores["confusion"] == {
        "none": {"swipe_left": 1, "wave": 1},
        "swipe_left": {"swipe_left": 1},
        "wave": {"circle": 1, "none": 1},
    }
    assert (scores["accuracy"], scores["false_alarms_per_hour"]) == (0.3333, 4)
    assert scores["delay_ms"] == {"p50": 400, "max": 400}


def test_the_gallery_of_any_length_is_bounded_and_spread(tmp_path):
    gallery = Gallery(tmp_path, 20, 0.05)
    for tick in range(20_000):
        if gallery.wants(tick / 20, is_highlight=False):
            gallery.add(tick / 20, {})
    times = [float(line.split()[1].strip(b"}")) for line in gallery.moments()]
    gallery.close()
    assert 10 <= len(times) <= 20 and times[0] == 0 and times[-1] > 850
