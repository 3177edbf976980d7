"""Moving objects against a table of boxes."""

import pytest
from gesture_files import filmed, write_raw

from neuro_perception import InputError, MovingObject
from neuro_perception.cli.main import main
from neuro_perception.events.motion.detector import Sighting
from neuro_perception.replay.object_scores import ObjectScores, read_boxes

TABLE = """time_s,id,x,y,width,height
0.1,ball,20.5,20,10,10
0.1,dog,60,20,10,10
0.2,ball,30,20,10,10
0.3,,,,,
"""


def saved(path, text, encoding="utf-8"):
    (path := path / "boxes.csv").write_bytes(text.encode(encoding))
    return path


def test_each_box_takes_one_object_and_other_times_do_not_count(tmp_path):
    def at(time_s, *things):
        objects = (MovingObject(number, x, 20, 10, 10, 0, 0, 1, (0, 0, 1)) for number, x in things)
        return Sighting(round(1e6 * (50 + time_s)), tuple(objects))

    scores = ObjectScores(read_boxes(saved(tmp_path, TABLE)), first_s=50)
    scores.add([at(0.1, (1, 24), (2, 21), (3, 66)), at(0.15, (9, 0)), at(0.2, (1, 35))])
    scores.add([at(0.3, (1, 40))])
    counts = {"times": 3, "labelled": 3, "right": 2, "missed": 1, "false": 3, "id_changes": 1}
    assert scores.summary() == counts | {"precision": 0.4, "recall": 0.6667}


def test_a_spreadsheets_table_reads_the_same(tmp_path):
    clean = read_boxes(saved(tmp_path, TABLE))
    text = "My boxes\n" + TABLE.replace(",", ";").replace(".", ",").replace("x;y", "X;Y")
    assert read_boxes(saved(tmp_path, text.replace("\n", "\r\n"), "utf-16")) == clean


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "needs a header"),
        (TABLE.replace("width", "w"), "lacks width"),
        (TABLE.replace("20.5", "20,5"), "line 2: .*decimal commas"),
        (TABLE.replace("60,20,10", "60,20,-10"), "line 3: .*over 0"),
        (TABLE.replace("30,20", "30,"), "line 4: x and y must be numbers"),
        (TABLE.split()[0], "has no rows"),
    ],
)
def test_a_bad_table_is_refused(tmp_path, text, words):
    with pytest.raises(InputError, match=words):
        read_boxes(saved(tmp_path, text))


def test_replay_finds_every_box_that_the_motion_command_wrote(replay, tmp_path):
    path, boxes = tmp_path / "swipe.raw", tmp_path / "boxes.csv"
    write_raw(path, filmed("swipe_left", size=(128, 128))[1])
    assert main(["motion", str(path), "--out", str(boxes)]) == 0
    status, metrics = replay(path, "--boxes", boxes, "--min", "events.objects.recall=1")
    scores = metrics["inputs"][0]["events"]["objects"]
    assert (status, scores["precision"], scores["id_changes"]) == (0, 1, 0)
    assert scores["right"] == len(boxes.read_text().splitlines()) - 1 > 20


@pytest.mark.parametrize("error", ["#DIV/0!", "#N/A", "#NAME?"])
def test_a_spreadsheets_error_is_no_comment(tmp_path, error):
    table = f"time_s,x,y,width,height\n# a remark\n{error},1,2,3,4\n1,1,2,3,4\n"
    with pytest.raises(InputError, match=r"line 3: .* is not a time"):
        read_boxes(saved(tmp_path, table))
