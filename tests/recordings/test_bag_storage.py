import contextlib
import shutil
import sqlite3
import struct
import tempfile

import numpy as np
import pytest
from bag_builder import FORMATS, PERIOD_NS, START_NS, Builder, index_of, storage_file, wall

from neuro_perception.errors import InputError
from neuro_perception.notes import Notes
from neuro_perception.recordings.bags import sqlite_file
from neuro_perception.recordings.frames import Choices
from neuro_perception.recordings.recording import open_recording
from neuro_perception.recordings.sweeps import read_sweeps


def read(path, points=1000):
    """The numbers of the frames in a bag, each checked point for point, and the notes."""
    notes = Notes()
    indices = []
    for _, frame in open_recording(path, Choices(), notes).frames:
        indices.append(index_of(frame.sweep))
        np.testing.assert_array_equal(frame.sweep.points, wall(indices[-1], points))
        assert frame.sweep.stamp_ns == START_NS + indices[-1] * PERIOD_NS
    return indices, notes


@pytest.mark.parametrize("kind", FORMATS)
def test_every_format_reads_whole_with_or_without_metadata(tmp_path, kind):
    path = Builder(kind).drive(8).write(tmp_path, "a drive #1" if "sqlite" not in kind else "a b")
    for given in (path, storage_file(path)):
        indices, notes = read(given)
        assert (indices, notes.messages) == (list(range(8)), [])
    if path.is_dir():
        assert len(read(path / "metadata.yaml")[0]) == 8
        (path / "metadata.yaml").write_text("")
        assert len(read(path)[0]) == 8
        (path / "metadata.yaml").unlink()
        assert len(read(path)[0]) == 8


@pytest.mark.parametrize("kind", FORMATS)
@pytest.mark.parametrize("kept", [0.55, 0.9999])
def test_a_truncated_bag_keeps_what_is_there_and_says_so(tmp_path, kind, kept):
    path = Builder(kind).drive(60).write(tmp_path)
    file = storage_file(path)
    data = file.read_bytes()
    file.write_bytes(data[: int(len(data) * kept)])
    indices, notes = read(path)
    assert indices == list(range(len(indices)))
    # A zstd file unpacks in blocks of 128 kB, which is 11 of these sweeps.
    assert len(indices) >= 60 * kept - (14 if kind.endswith("-file") else 5)
    assert notes.incomplete
    assert len(notes.messages) == 1
    assert f"{file.name} is truncated" in notes.messages[0]


@pytest.mark.parametrize("kind", ["ros1-bz2", "ros1-lz4", "bare-zstd", "bare-none"])
def test_a_damaged_chunk_costs_only_its_own_sweeps(tmp_path, kind):
    path = Builder(kind).drive(30).write(tmp_path)
    data = bytearray(path.read_bytes())
    middle = len(data) // 2
    if kind == "ros1-lz4":  # Its writer adds no checksum, so only broken framing is noticed.
        middle = data.index(b"\x04\x22\x4d\x18", middle)
    data[middle : middle + 16] = bytes(16)
    path.write_bytes(data)
    indices, notes = read(path)
    assert indices == sorted(set(indices))
    assert (len(indices), indices[0], indices[-1]) == (27, 0, 29)
    assert notes.incomplete


@pytest.mark.parametrize("kind", ["ros1", "ros1-lz4"])
def test_a_ros1_bag_whose_recorder_was_killed(tmp_path, kind):
    data = bytearray(Builder(kind).drive(8).write(tmp_path).read_bytes())
    field = data.index(b"index_pos=") + 10
    data[field : field + 8] = bytes(8)
    # The open chunk has no sizes yet, and nothing follows it.
    sizes = data.rindex(b"size=") + 5
    (length,) = struct.unpack_from("<I", data, sizes + 4)
    data[sizes : sizes + 8] = bytes(8)
    (active := tmp_path / "drive.bag.active").write_bytes(data[: sizes + 8 + length])
    indices, notes = read(active)
    assert (indices, notes.incomplete) == (list(range(8)), True)


def test_a_cut_database_that_sqlite_finds_nothing_in(tmp_path):
    path = Builder().drive(1500, points=200).write(tmp_path)
    file = storage_file(path)
    file.write_bytes(file.read_bytes()[:800_000])
    with contextlib.closing(sqlite3.connect(file)) as database:
        database.execute("PRAGMA writable_schema = ON")
        with pytest.raises(sqlite3.DatabaseError):
            database.execute("SELECT data FROM messages").fetchone()
    assert len(read(path, points=200)[0]) > 150


@pytest.mark.parametrize("page_size", [512, 4096, 65536])
def test_salvaged_rows_equal_sqlites_own(tmp_path, page_size):
    builder, random = Builder(), np.random.default_rng(page_size)
    sizes = [*range(page_size - 60, page_size + 10), *random.integers(0, 4 * page_size, 30)]
    for time, size in enumerate(sizes):
        builder.raw("/bytes", -time, "std_msgs/msg/String", random.bytes(size))
    file = storage_file(builder.write(tmp_path))
    with contextlib.closing(sqlite3.connect(file)) as database:
        database.executescript(f"PRAGMA page_size = {page_size}; VACUUM")
    expected = list(sqlite_file.read(file, {"/bytes"}))
    assert len(expected) == len(sizes)
    assert list(sqlite_file.salvage(file, pytest.fail)) == expected


def test_a_humble_database_with_messages_still_in_its_log(tmp_path):
    (tmp_path / "live").mkdir()
    with contextlib.closing(sqlite3.connect(tmp_path / "live/drive_0.db3")) as database:
        database.executescript(
            """PRAGMA journal_mode = WAL;
            CREATE TABLE topics(id INTEGER PRIMARY KEY, name TEXT, type TEXT,
                serialization_format TEXT, offered_qos_profiles TEXT);
            CREATE TABLE messages(id INTEGER PRIMARY KEY, topic_id INTEGER,
                timestamp INTEGER, data BLOB);"""
        )
        ids = {}
        for topic, kind, time_ns, data in Builder().drive(3).records:
            key = ids.setdefault(topic, len(ids) + 1)
            database.execute(
                "INSERT OR IGNORE INTO topics VALUES (?, ?, ?, 'cdr', '')", (key, topic, kind)
            )
            database.execute("INSERT INTO messages VALUES (NULL, ?, ?, ?)", (key, time_ns, data))
        database.commit()
        shutil.copytree(tmp_path / "live", tmp_path / "killed")
    assert read(tmp_path / "killed")[0] == read(tmp_path / "live")[0] == [0, 1, 2]


def split(tmp_path, kind):
    (folder := tmp_path / "split").mkdir()
    for part in range(11):
        file = storage_file(Builder(kind).drive(1, first=part).write(tmp_path, f"p{part}"))
        file.rename(folder / f"drive_{part}{''.join(file.suffixes)}")
    return folder


@pytest.mark.parametrize("kind", ["ros1", "sqlite3", "mcap-file"])
def test_split_files_are_read_in_counting_order(tmp_path, kind, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    assert read(split(tmp_path, kind))[0] == list(range(11))
    assert not list(scratch.iterdir())


def test_missing_and_empty_parts_are_named(tmp_path):
    folder = split(tmp_path, "bare-zstd")
    names = [f"split/drive_{part}.mcap" for part in range(11)]
    (folder / "metadata.yaml").write_text(
        f"rosbag2_bagfile_information:\n  relative_file_paths: {names}\n"
    )
    (folder / "drive_4.mcap").rename(folder / "other.mcap")
    (folder / "drive_10.mcap").write_bytes(b"")
    indices, notes = read(folder)
    assert indices == [0, 1, 2, 3, 5, 6, 7, 8, 9]
    for words in ("drive_4.mcap is listed", "other.mcap is not listed", "drive_10.mcap is empty"):
        assert any(words in message for message in notes.messages)


@pytest.mark.parametrize(
    ("data", "words"),
    [(b"", "empty"), (b"<html>Not found</html>", "not a ROS 1 bag"), (None, "does not exist")],
)
def test_what_is_no_bag_is_refused(tmp_path, data, words):
    if data is not None:
        (tmp_path / "a.mcap").write_bytes(data)
    with pytest.raises(InputError, match=words):
        read(tmp_path / "a.mcap")


@pytest.mark.parametrize("kind", FORMATS)
def test_random_damage_raises_nothing_but_input_errors(tmp_path, kind):
    file = storage_file(Builder(kind).drive(4, points=20).write(tmp_path))
    whole, random = np.frombuffer(file.read_bytes(), np.uint8), np.random.default_rng(1)
    places, usable = np.flatnonzero((whole != 0) & (whole != 32)), 0
    for trial in range(40):
        data = whole.copy()
        data[random.choice(places, 3)] = random.integers(0, 256, 3)
        file.write_bytes(data[: random.integers(len(data))] if trial % 3 == 0 else data)
        with contextlib.suppress(InputError):
            usable += bool(list(open_recording(file, Choices(), Notes()).frames))
    assert usable or kind.endswith("-file")


def test_sweeps_need_no_calibration_and_a_bad_one_is_named(tmp_path, caplog):
    builder = Builder().cloud(0).cloud(1, cut=4).cloud(2).cloud(3, topic="/rear")
    path = builder.write(tmp_path)
    assert [index_of(sweep) for sweep in read_sweeps(path, topic="points")] == [0, 2]
    assert "message 1 of /points: the cloud's data has 11,996 bytes" in caplog.text
    with pytest.raises(InputError, match="/points, /rear"):
        list(read_sweeps(path))


def test_a_real_bag_without_clouds_lists_its_topics(real_data):
    with pytest.raises(InputError, match=r"no PointCloud2.*event_camera_msgs/msg/EventPacket"):
        read(real_data / "events/libcaer-bag")
