"""Several bags of one drive, and event messages of any package."""

import contextlib
import sqlite3

import numpy as np
import pytest
from bag_builder import Builder, storage_file
from event_examples import event_array, events_of, packet, read
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from neuro_perception.errors import InputError
from neuro_perception.notes import Notes
from neuro_perception.recordings.bags.bag import Bag
from neuro_perception.recordings.bags.files import is_bag
from neuro_perception.recordings.contents import list_streams
from neuro_perception.simulation.events import evt3_words


def records(path):
    """Each message as its topic's initial and its time, and the remarks."""
    notes = Notes()
    with Bag(path, notes) as bag:
        found = [f"{r.topic[1]}{r.time_ns // 10**8 % 100}" for r in bag.records(bag.topics)]
    return " ".join(found), notes.messages


@pytest.mark.parametrize("kind", ["ros1", "sqlite3", "sqlite3-file", "mcap-file", "bare-unchunked"])
def test_a_bag_for_each_sensor_is_merged_by_time(tmp_path, kind):
    Builder(kind).cloud(4).cloud(6).write(tmp_path, "lidar_a")
    Builder(kind).cloud(0).tf(1, topic="/tf").cloud(2).write(tmp_path, "lidar_b")
    Builder(kind).info(1.5).info(3).tf(5, topic="/tf").info(7).write(tmp_path, "camera")
    Builder(kind).tf(50).write(tmp_path, "recorded_later")
    assert is_bag(tmp_path)
    assert records(tmp_path) == ("t50 p0 t1 c1 p2 c3 p4 t5 p6 c7", [])


def test_two_drives_on_one_simulated_clock_are_not_mixed(tmp_path):
    for name in "ab":
        Builder("ros1").cloud(0).cloud(1).write(tmp_path, name)
    assert records(tmp_path) == ("p0 p1 p0 p1", [])


def test_bags_that_share_no_time_are_named(tmp_path):
    Builder("ros1").cloud(0).cloud(1).write(tmp_path, "a")
    Builder("ros1").cloud(9, topic="/rear").write(tmp_path, "b")
    assert "recorded at another time" in records(tmp_path)[1][0]


def test_a_bag_inside_a_folder_of_sweeps_does_not_make_it_one(tmp_path):
    Builder().cloud(0).write(tmp_path)
    np.save(tmp_path / "0.npy", np.ones((9, 3)))
    assert not is_bag(tmp_path)


@pytest.mark.parametrize("column", ["name", "type", "serialization_format"])
@pytest.mark.parametrize("value", ["NULL", "7", "x'2f70'"])
def test_a_garbled_table_of_topics_is_named_and_the_rest_kept(tmp_path, column, value):
    path = storage_file(Builder().drive(2).write(tmp_path))
    with contextlib.closing(sqlite3.connect(path)) as database:
        database.executescript(
            "ALTER TABLE topics RENAME TO old; "
            "CREATE TABLE topics(id INTEGER PRIMARY KEY, name, type, serialization_format); "
            "INSERT INTO topics SELECT id, name, type, serialization_format FROM old; "
            f"DROP TABLE old; UPDATE topics SET {column} = {value} WHERE id = 1; VACUUM"
        )
    notes = Notes()
    assert [row["messages"] for row in list_streams(path, notes)] == [2, 2]
    assert notes.incomplete and "table of topics is garbled" in notes.messages[0]


ROWS = [(1_000_000, 3, 4, 1), (1_000_500, 9, 2, 0)]
SIZED = "uint32 height\nuint32 width"
EVENT = "uint16 x\nuint16 y\nbuiltin_interfaces/Time ts\nbool polarity"
PACKET = "uint64 seq\nuint64 time_base\nstring encoding\nbool is_bigendian\nuint8[] events"


def write(folder, form, kind, fields, make):
    """A bag with one message of a type of its own."""
    ros1 = form == "ros1"
    store = get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.ROS2_HUMBLE)
    store.register(get_types_from_msg(f"std_msgs/Header header\n{fields}", kind))
    plugin = rosbag2.StoragePlugin["MCAP" if form == "mcap" else "SQLITE3"]
    path = folder / ("a.bag" if ros1 else "a")
    writer = (
        rosbag1.Writer(path) if ros1 else rosbag2.Writer(path, version=8, storage_plugin=plugin)
    )
    with writer:
        writer.write(writer.add_connection("/dvs", kind, typestore=store), 1, make(store))
    if form == "humble":
        with contextlib.closing(sqlite3.connect(storage_file(path))) as database:
            database.executescript("DROP TABLE message_definitions")
    return path


def array_bag(folder, form, sized=SIZED, event=EVENT):
    kind = "own_msgs/msg/Events"

    def make(store):
        time, ros1 = store.types["builtin_interfaces/msg/Time"], form == "ros1"
        header = store.types["std_msgs/msg/Header"](*[0] * ros1, time(1, 0), "cam")
        new = store.types["own_msgs/msg/Event"]
        events = [new(x=x, y=y, ts=time(1, t % 10**6 * 1000), polarity=p) for t, x, y, p in ROWS]
        message = store.types[kind](header=header, width=48, height=64, events=events)
        return (store.serialize_ros1 if ros1 else store.serialize_cdr)(message, kind)

    fields = f"{sized}\nEvent[] events\n{'=' * 80}\nMSG: own_msgs/Event\n{event}"
    return write(folder, form, kind, fields, make)


@pytest.mark.parametrize("form", ["ros1", "mcap", "sqlite3", "humble"])
def test_an_event_array_of_any_package(tmp_path, form):
    path = array_bag(tmp_path, form)
    assert read(path)[:2] == (ROWS, (48, 64))
    assert list_streams(path, Notes())[0]["type"] == "own_msgs/msg/Events"


@pytest.mark.parametrize("form", ["ros1", "mcap"])
def test_an_event_array_with_its_fields_in_another_order(tmp_path, form):
    event = "builtin_interfaces/Time ts\nint8 polarity\nint32 y\nint32 x"
    assert read(array_bag(tmp_path, form, "int32 width\nint32 height", event))[:2] == (
        ROWS,
        (48, 64),
    )


@pytest.mark.parametrize("form", ["ros1", "humble"])
@pytest.mark.parametrize("kind", ["event_array_msgs/msg/EventArray", "own_msgs/msg/EventArray"])
def test_an_event_packet_under_another_name(tmp_path, form, kind):
    data = packet(evt3_words(events_of(*ROWS)).tobytes(), ros1=form == "ros1")
    events = read(write(tmp_path, form, kind, f"{SIZED}\n{PACKET}", lambda _: data))[0]
    assert [event[1:] for event in events] == [row[1:] for row in ROWS]


def test_events_of_the_same_size_with_another_kind_of_time_are_not_misread(tmp_path):
    event = EVENT.replace("builtin_interfaces/Time", "float64")
    fields = f"{SIZED}\nEvent[] events\n{'=' * 80}\nMSG: own_msgs/Event\n{event}"
    data = event_array(events_of(*ROWS), ros1=True)
    with pytest.raises(InputError, match="own_msgs/msg/EventArray"):
        read(write(tmp_path, "ros1", "own_msgs/msg/EventArray", fields, lambda _: data))


@pytest.mark.parametrize("form", ["ros1", "humble"])
def test_an_unknown_type_is_named(tmp_path, form):
    path = write(tmp_path, form, "own_msgs/msg/EventArray", "string[] events", lambda _: bytes(40))
    with pytest.raises(InputError, match=r"it has /dvs \(own_msgs/msg/EventArray\)"):
        read(path)
