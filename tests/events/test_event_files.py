"""Every kind of event recording, and the `info` command."""

import json
import re
import struct
import tarfile

import dv_processing as dv
import faery
import numpy as np
import pytest
from event_examples import ARRAY, PACKET, SIZE, event_array, events_of, packet, read, scene, store
from rosbags import rosbag1, rosbag2

from neuro_perception import InputError
from neuro_perception.cli.main import main
from neuro_perception.notes import Notes
from neuro_perception.recordings.config import EventFileConfig
from neuro_perception.recordings.events.opening import open_events
from neuro_perception.simulation.events import evt3_words

EVENTS = scene(0.15, start_us=1000)
DEGREES = 90.0, 0.0, -45.0
TURN = -np.pi / 2, 0.0, np.pi / 4  # The same in the optical frame.
ROWS = [(1_000_000, 3, 4, 1), (1_000_500, 9, 2, 0), (2_250_000, 7, 8, 1)]


def gyro(path):
    readings = open_events(path, Notes()).gyro()
    return [(each.stamp_ns // 1000, pytest.approx(each.angular, abs=1e-3)) for each in readings]


def info(capsys, path, *options):
    status = main(["info", str(path), "--json", *options])
    output = capsys.readouterr()
    return status, output.out and json.loads(output.out)["streams"], output.err


def by_faery(path, version=None):
    columns = EVENTS.astype([(n, faery.EVENTS_DTYPE[n]) for n in faery.EVENTS_DTYPE.names])
    stream = faery.events_stream_from_array(columns.view(faery.EVENTS_DTYPE), SIZE)
    stream.to_file(path, version=version, zero_t0=False)
    return path


def aedat2(path):
    t, x, y, on = (EVENTS[name].astype(np.int64) for name in ("t", "x", "y", "on"))
    records = np.c_[(259 - y) << 22 | (345 - x) << 12 | on << 11, t]
    frame_and_trigger = [[1 << 31 | 5, 0], [1 << 10, 0]]
    header = b"#!AER-DAT2.0\r\n# AEChip: eu.seebetter.ini.chips.davis.Davis346red\r\n"
    path.write_bytes(header + np.r_[frame_and_trigger, records].astype(">u4").tobytes())
    return path


def aedat3(path, overflow=0):
    blocks = [struct.pack("<HHIIIIII", 0, 1, 8, 4, 0, 2, 2, 2) + bytes(16)]
    for part in np.array_split(EVENTS, 5):
        t, x, y, on = (part[name].astype(np.int64) for name in ("t", "x", "y", "on"))
        records = np.r_[np.c_[x << 17 | y << 2 | on << 1 | 1, t], [[0, 0]]]  # The last is invalid.
        sizes = len(records), len(records), len(part)
        header = struct.pack("<HHIIIIII", 1, 1, 8, 4, overflow, *sizes)
        blocks.append(header + records.astype("<u4").tobytes())
    header = b"#!AER-DAT3.1\r\n#Format: RAW\r\n#Source 1: DAVIS346B\r\n#!END-HEADER\r\n"
    path.write_bytes(header + b"".join(blocks))
    return path


WRITERS = {
    "a.aedat4": by_faery,
    "evt2.raw": lambda path: by_faery(path, "evt2"),
    "evt3.raw": lambda path: by_faery(path, "evt3"),
    "a.dat": lambda path: by_faery(path, "dat2"),
    "a.csv": by_faery,
    "2.aedat": aedat2,
    "3.aedat": aedat3,
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_reads_whole(tmp_path, name):
    events, size, notes, tally = read(WRITERS[name](tmp_path / name))
    assert events == EVENTS.tolist()
    assert (size, notes.messages, tally) == (SIZE, [], {})


@pytest.mark.parametrize("name", WRITERS)
def test_a_cut_file_keeps_its_start_and_says_so(tmp_path, capsys, name):
    path = WRITERS[name](tmp_path / name)
    data = path.read_bytes()
    # In the middle of a record, where a cut can be noticed.
    end = data.index(b"\n", len(data) // 2) + 3 if name == "a.csv" else -(len(data) // 16 * 2 + 1)
    path.write_bytes(data[:end])
    status, streams, warnings = info(capsys, path)
    assert status == 3 and "warning" in warnings
    events = read(path)[0]
    assert events == EVENTS.tolist()[: streams[0]["events"]]
    assert len(events) > len(EVENTS) / 3 or name == "a.aedat4"  # faery writes it as one packet.


@pytest.mark.parametrize("name", WRITERS)
def test_random_damage_gives_sound_events_or_an_input_error(tmp_path, name):
    path, rng = WRITERS[name](tmp_path / name), np.random.default_rng(0)
    whole = np.frombuffer(path.read_bytes(), np.uint8)[:20_000]
    for _ in range(30):
        data = whole.copy()
        data[rng.integers([120, 2000, len(data)])] = rng.integers(256, size=3)
        path.write_bytes(data.tobytes())
        try:
            events, size, _, _ = read(path)
        except InputError as error:
            assert name in str(error)
        else:
            t, x, y, on = np.reshape(events, (-1, 4)).T
            assert (np.diff(t) >= 0).all() and ((x < size[0]) & (y < size[1]) & (on < 2)).all()


@pytest.mark.parametrize("first", [5000, 8130, 8191])  # A chunk has 8,192.
@pytest.mark.parametrize("error_us", [1 << 30, -(1 << 29)])
def test_a_stretch_of_damaged_times_does_not_stretch_the_file(tmp_path, first, error_us):
    times = 2**30 + 10 * np.arange(20_000)
    damaged = times + error_us * np.isin(np.arange(20_000), range(first, first + 64))
    header = b"% Version 2\n% Width 9\n% Height 9\n\x0c\x08"
    (tmp_path / "a.dat").write_bytes(header + np.c_[damaged, 0 * times].astype("<u4").tobytes())
    events, _, _, tally = read(tmp_path / "a.dat")
    assert np.abs(np.array(events)[:, 0] - times).max() == 640 and tally == {"strays": 64}


def test_one_odd_row_or_a_tail_of_zeros_does_not_change_a_table(tmp_path):
    rows = [f"{10 * i},3,4,{i % 2}" for i in range(100)] + ["990.4,3,4,17"]
    (tmp_path / "a.csv").write_text("\n".join([*rows, "\0" * 512]))
    events, _, _, tally = read(tmp_path / "a.csv")
    assert ([event[0] for event in events], tally) == ([*range(0, 1000, 10), 990], {"bad_rows": 1})


@pytest.mark.parametrize("compression", ["NONE", "LZ4_HIGH", "ZSTD"])
def test_aedat4_from_its_makers_writer_and_with_a_damaged_packet(tmp_path, capsys, compression):
    config = dv.io.MonoCameraWriter.DAVISConfig(
        "DAVIS346", SIZE, getattr(dv.CompressionType, compression)
    )
    writer, path = dv.io.MonoCameraWriter(str(tmp_path / "a.aedat4"), config), tmp_path / "a.aedat4"
    writer.setPackagingCount(5000)
    events = dv.EventStore()
    for t, x, y, on in EVENTS.tolist():
        events.push_back(t, x, y, bool(on))
    writer.writeEvents(events)
    writer.writeFrame(dv.Frame(1000, np.zeros(SIZE[::-1], np.uint8)))
    for t in (1000, 2000, 3000):
        writer.writeImu(dv.IMU(t, 20.0, 0.0, 1.0, 0.0, *DEGREES, 0.0, 0.0, 0.0))
    del writer
    assert read(path)[:2] == (EVENTS.tolist(), SIZE)
    assert gyro(path) == [(t, TURN) for t in (1000, 2000, 3000)]
    status, streams, _ = info(capsys, path)
    assert (status, [(s["kind"], s["messages"]) for s in streams[1:]]) == (
        0,
        [("images", 1), ("imu", 3)],
    )

    data = bytearray(path.read_bytes())
    first = 18 + int.from_bytes(data[14:18], "little")
    assert data[first : first + 4] == bytes(4)  # Stream 0, the events.
    data[first + 8 : first + 24] = b"\xff" * 16
    path.write_bytes(data)
    found, _, _, tally = read(path)
    assert tally == {"bad_packets": 1} and 0 < len(found) < len(EVENTS)
    assert found == EVENTS.tolist()[-len(found) :]


def test_aedat_times_go_on_past_their_counters(tmp_path):
    assert read(aedat3(tmp_path / "3.aedat", overflow=2))[0][0][0] == 2**32 + EVENTS["t"][0]
    header = b"#!AER-DAT2.0\r\n# AEChip: ch.unizh.ini.jaer.chip.retina.DVS128\r\n"
    records = np.array([[0x0102, 2**32 - 1], [0x8000, 0], [0x7FFF, 4]], ">u4")
    (tmp_path / "2.aedat").write_bytes(header + records.tobytes())
    events = [(2**32 - 1, 126, 126, 1), (2**32 + 4, 0, 0, 0)]
    assert read(tmp_path / "2.aedat")[:2] == (events, (128, 128))


def test_the_gyro_of_aedat_2_and_3(tmp_path, capsys):
    counts = [0, 4096, 0, 99, *(round(each * 32768 / 500) for each in DEGREES)]
    records = [[1 << 31 | i << 28 | (n & 0xFFFF) << 12 | 3 << 10, 7] for i, n in enumerate(counts)]
    data = aedat2(second := tmp_path / "2.aedat").read_bytes()
    scale = b'#<entry key="ImuGyroScale" value="GyroFullScaleDegPerSec500"/>\r\n# AEChip'
    second.write_bytes(data.replace(b"# AEChip", scale) + np.array(records, ">u4").tobytes())
    block = struct.pack("<HHIIIIIIIi7f", 3, 1, 36, 4, 0, 1, 1, 1, 1, 7, 0, 1, 0, *DEGREES, 20)
    third = aedat3(tmp_path / "3.aedat")
    third.write_bytes(third.read_bytes() + block)
    for path in (second, third):
        assert gyro(path) == [(7, TURN)] and read(path)[0] == EVENTS.tolist()
        assert info(capsys, path)[1][1] == {"name": "imu", "kind": "imu", "messages": 1}


@pytest.mark.parametrize(
    ("name", "encoding", "wrong"),
    [("evt2.raw", "evt2", "evt3"), ("evt3.raw", "evt3", "evt2"), ("2.aedat", "davis", "evt2")],
)
@pytest.mark.parametrize("suffix", [".bin", ".raw", ".aedat", ".dat", ""])
def test_events_with_no_header_need_their_encoding(tmp_path, capsys, name, encoding, wrong, suffix):
    data = WRITERS[name](tmp_path / name).read_bytes()
    (path := tmp_path / f"bare{suffix}").write_bytes(re.sub(rb"\A([%#][ !].*\n)+", b"", data))
    status, _, message = info(capsys, path)
    assert status == 1 and "--encoding" in message and "--sensor-size" in message
    assert read(path, size=SIZE, config=EventFileConfig(encoding=encoding))[0] == EVENTS.tolist()
    with pytest.raises(InputError, match=f"makes no sense as {wrong}"):
        read(path, size=SIZE, config=EventFileConfig(encoding=wrong))


def test_nmnist_with_an_overflow_mark(tmp_path):
    (tmp_path / "a.bin").write_bytes(bytes([3, 4, 0x80, 1, 2, 0, 240, 0, 0, 0, 5, 6, 0, 0, 7]))
    assert read(tmp_path / "a.bin")[:2] == ([(258, 3, 4, 1), (8199, 5, 6, 0)], (34, 34))


@pytest.mark.parametrize(
    "text",
    [
        "t,x,y,p\n1000000,3,4,1\n1000500,9,2,0\n2250000,7,8,1",
        "\ufeffRun\r\n\r\nX;Y;Pol;Time (s)\r\n3;4;1;1\r\n9;2;-1;1,0005\r\n;;;\r\n7;8;1;2,25\r\n",
        "1.0 3 4 1\n1.0005 9 2 0\n2.25  7 8 1\n",
        "3,4,1,1000000\n9,2,0,1000500\n7,8,1,2250000\n",
        "# t_ms x y on\n1000 3 4 True\n# paused\n1000.5 9 2 False\n2250 7 8 True\n",
        ',"timestamp_ns","x","y","p"\n0,1e9,3,4,1\n1,1000500000,9,2,0\n2,2250000000,7,8,1\n',
    ],
    ids=["plain", "spreadsheet", "seconds", "prophesee", "comments", "pandas"],
)
def test_tables_as_people_save_them(tmp_path, text):
    (tmp_path / "a.csv").write_bytes(text.encode())
    events, size, notes, tally = read(tmp_path / "a.csv")
    assert (events, size, tally) == (ROWS, (10, 9), {})
    assert "its events span 10x9" in notes.messages[-1]
    assert read(tmp_path / "a.csv", size=(8, 9))[::3] == ([ROWS[0], ROWS[2]], {"outside": 1})


@pytest.mark.parametrize(
    ("name", "data", "fault"),
    [
        ("a.csv", b"1,2,3,4\n5,6,7,8\n", "header like t_us,x,y,p"),
        ("a.csv", b"\x89PNG\0\0\0", "not text"),
        ("a.csv", b't,x,y,p\n"1,500",3,4,1\n', "1,500 may be a thousand"),
        ("a.csv", b"t;x;y;p\n1.500;3;4;1\n", "1.500 may be a thousand"),
        ("a.csv", b"t,x,x,y,p\n", "a column twice"),
        ("a.raw", b"% evt 2.1\n", "evt2.1 cannot be read: set the camera to EVT3"),
        ("a.raw", b"% evt 3.0\n% geometry 9000x9000\n", "1 to 2,048"),
        ("a.raw", b"", "no Prophesee RAW file"),
        ("a.dat", b"% Version 2\n\x0e\x08", "not a Prophesee DAT file of change events"),
        ("a.aedat", b"#!AER-DAT2.0\r\n", "names no DVS128 or DAVIS"),
        ("a.aedat4", b"#!AER-DAT4.0\r\n", "truncated or damaged"),
        ("a.jpg", b"", "not a bag, an event file"),
    ],
)
def test_a_file_that_cannot_be_read_is_named_with_the_cause(tmp_path, capsys, name, data, fault):
    (tmp_path / name).write_bytes(data)
    status, _, message = info(capsys, tmp_path / name)
    assert status == 1 and name in message and fault in message


@pytest.mark.parametrize("ros1", [False, True])
def test_a_bag_with_two_cameras_and_a_bad_packet(tmp_path, capsys, ros1):
    path, data = tmp_path / ("a.bag" if ros1 else "a"), evt3_words(EVENTS).tobytes()
    with rosbag1.Writer(path) if ros1 else rosbag2.Writer(path, version=8) as writer:
        left = writer.add_connection("/left", PACKET, typestore=store(ros1))
        right = writer.add_connection("/right", ARRAY, typestore=store(ros1))
        writer.write(left, 1, packet(b"", "evt9", ros1=ros1))
        writer.write(left, 2, packet(data[:1000], ros1=ros1))
        writer.write(left, 3, packet(data[1000:], ros1=ros1))
        writer.write(right, 4, event_array(events_of(*ROWS), (64, 48), ros1=ros1))
    status, streams, warnings = info(capsys, path)
    rows = [[s[key] for key in ("name", "width", "height", "events", "on_events")] for s in streams]
    assert rows == [["/left", *SIZE, len(EVENTS), EVENTS["on"].sum()], ["/right", 64, 48, 3, 2]]
    assert status == 3 and "'evt9' is unknown" in warnings
    assert read(path, name="right")[0] == ROWS
    with pytest.raises(InputError, match=r"choose one .* /left, /right"):
        read(path)


def test_sweeps_are_not_taken_for_events(tmp_path, capsys):
    np.random.default_rng(0).normal(0, 9, (1000, 4)).astype("<f4").tofile(tmp_path / "0.bin")
    for path in (tmp_path, tmp_path / "0.bin"):
        assert info(capsys, path)[1] == [{"name": path.name, "kind": "points", "messages": 1}]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("wave-a.aedat4", [128, 128, 296_957, 138_011]),
        ("wave-b.aedat4", [128, 128, 239_945, 112_230]),
        ("faint.aedat4", [128, 128, 23_941, 10_655]),
        ("evt2.raw", [640, 480, 521_252, 185_861]),
        ("evt3-bag", [640, 480, 343_474, 125_183]),
    ],
)
def test_real_recordings(real_data, capsys, name, expected):
    status, (stream,), warnings = info(capsys, real_data / "events" / name)
    assert [stream[key] for key in ("width", "height", "events", "on_events")] == expected
    assert (status, warnings) == (0, "")


def test_a_real_aedat4_that_was_cut_off_keeps_its_start(real_data, tmp_path):
    source, cut = real_data / "events/wave-a.aedat4", tmp_path / "cut.aedat4"
    cut.write_bytes(source.read_bytes()[:1_000_000])
    events, _, notes, _ = read(cut)
    assert len(events) > 100_000 and events == read(source)[0][: len(events)] and notes.incomplete


def test_the_gyro_of_a_real_camera_that_rolls(real_data):
    readings = list(open_events(real_data / "events/camera-roll.aedat", Notes()).gyro())
    # Sharpening the picture of its events gives a roll of -0.5 rad/s too.
    assert np.mean([each.angular for each in readings], axis=0) == pytest.approx(
        [0, 0, -0.5], abs=0.06
    )


def test_a_real_nmnist_recording(real_data, tmp_path):
    with tarfile.open(real_data / "events/n-mnist-small.tar.xz") as archive:
        data = archive.extractfile(archive.next()).read()
    (tmp_path / "a.bin").write_bytes(data)
    events, _, _, tally = read(tmp_path / "a.bin")
    assert len(events) == len(data) // 5 and 290_000 < events[-1][0] < 340_000 and not tally
