"""Thresholds, the arming gesture, and where a gesture was made."""

import csv
import math

import numpy as np
import pytest
from gesture_files import filmed, write_raw
from numpy.lib.recfunctions import rename_fields

from neuro_perception import EventPipeline, InputError
from neuro_perception.cli.main import main

SIDE = 128
SIZE = 640, SIDE


def staged(*acts):
    """Each act is a gesture, when its clip starts in seconds, and its clip's left edge."""
    parts = []
    for label, start_s, left in acts:
        events = filmed(label, size=(SIDE, SIDE))[1].events.copy()
        events["t"] += round(1e6 * start_s)
        events["x"] += left
        parts.append(events)
    events = rename_fields(np.concatenate(parts), {"on": "p"})
    return events[np.argsort(events["t"], kind="stable")]


def ended(events, pieces=1, **settings):
    pipeline = EventPipeline(*SIZE, **settings)
    results = [*map(pipeline.process, np.array_split(events, pieces)), pipeline.finish()]
    found, over = ([g for each in results for g in getattr(each, n)] for n in ("gestures", "ended"))
    assert [(g.label, g.box) for g in found] == [(g.label, g.box) for g in over]
    return over


def labels(events, **settings):
    return [each.label for each in ended(events, **settings)]


def test_a_gesture_says_where_it_was_made():
    events = staged(("wave", 0, 0), ("swipe_left", 4, 500))
    wave, swipe = ended(events, field_of_view_deg=90.0)
    for gesture in (wave, swipe):
        own = events[(gesture.start_us < events["t"]) & (events["t"] < gesture.recognised_us)]
        assert gesture.box.holds(np.median(own["x"]), np.median(own["y"]))
        assert 15 < gesture.box.width < 1.5 * SIDE
        ray = np.array([gesture.box.x - 319.5, gesture.box.y - 63.5, 320])
        assert gesture.bearing == pytest.approx(ray / np.linalg.norm(ray))
    assert swipe.box.width > swipe.box.height


def test_the_peak_confidence_is_the_highest_threshold_that_lets_it_pass():
    events = staged(("grab", 0, 0), ("wave", 4, 0))
    grab, wave = ended(events)
    assert grab.confidence < grab.peak_confidence < 1
    late, same = ended(events, thresholds=f"grab={grab.peak_confidence!r}")
    assert late.recognised_us > grab.recognised_us and same == wave
    above = math.nextafter(grab.peak_confidence, 1)
    assert labels(events, thresholds=f"grab={above!r}") == ["wave"]
    assert labels(events, thresholds=" wave = OFF;") == ["grab"]


def test_arming_listens_to_one_place_for_a_while():
    events = staged(
        ("swipe_left", 0, 0),  # Before it is armed.
        ("wave", 4, 0),
        ("grab", 8, 500),  # Somebody else.
        ("swipe_right", 11, 0),
        ("circle", 25, 0),  # Too late.
        ("wave", 30, 500),
        ("grab", 34, 500),
    )
    assert len(labels(events)) == 7
    found = ended(events, arming_gesture="wave", armed_s=8.0)
    assert [each.label for each in found] == ["wave", "swipe_right", "wave", "grab"]
    assert found == ended(events, 333, arming_gesture="wave", armed_s=8.0)


def test_a_bystander_who_waves_does_not_draw_the_attention_once_it_is_armed():
    waves = [("wave", 3.5 + 0.9 * n, 500) for n in range(3)]
    events = staged(("grab", 0, 0), ("swipe_right", 4.5, 0), *waves)
    assert "swipe_right" not in labels(events)
    assert labels(events, arming_gesture="grab", armed_s=8.0) == ["grab", "swipe_right"]


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"thresholds": "wav=off"}, "'wav', which is no gesture.*did you mean wave"),
        ({"thresholds": "wave=95"}, "each 0.5 to 1"),
        ({"thresholds": "wave=0,9"}, "must be like"),
        ({"thresholds": "wave=0.9, wave=off"}, "twice"),
        ({"arming_gesture": "none"}, "no gesture of the model"),
        ({"arming_gesture": "wave", "thresholds": "wave=off"}, "turns the arming gesture wave off"),
    ],
)
def test_a_mistake_is_refused(settings, words):
    with pytest.raises(InputError, match=words):
        EventPipeline(*SIZE, **settings)


def test_the_command_gives_peak_and_box_and_replaces_the_releases_table(tmp_path):
    path, out = tmp_path / "grab.raw", tmp_path / "out.csv"
    write_raw(path, filmed("grab", size=(SIDE, SIDE))[1])
    out.write_text("label,confidence,start_s,end_s,recognised_s\nwave,0.9,1,2,1.5\n")

    def rows(*flags):
        assert main(["gestures", str(path), "--out", str(out), *flags]) == 0
        return list(csv.DictReader(out.read_text().splitlines()))

    [row] = rows()
    assert float(row["peak_confidence"]) > float(row["confidence"])
    assert 0 < float(row["x"]) < SIDE and float(row["height"]) > 10
    assert rows("--thresholds", f"grab={row['peak_confidence']}")
    assert not rows("--arming-gesture", "wave")
