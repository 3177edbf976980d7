"""Events as text, NumPy and HDF5: their columns, their unit of time and their order."""

import contextlib
import tracemalloc

import h5py
import hdf5plugin
import numpy as np
import pytest
from event_examples import SIZE, read, scene

from neuro_perception import InputError
from neuro_perception.notes import Notes
from neuro_perception.recordings.config import EventFileConfig
from neuro_perception.recordings.events.files import is_event_file
from neuro_perception.recordings.events.opening import open_events
from neuro_perception.sensors.events import Tally

EVENTS = scene(0.04, start_us=1000)
EVENTS["t"] = EVENTS["t"] * 8 + np.arange(len(EVENTS)) * 7 // len(EVENTS)  # As slow as a hand.
T, X, Y, P = (EVENTS[name].astype(np.int64) for name in ("t", "x", "y", "on"))
RECORDS = np.rec.fromarrays(
    [X, Y, P, T], dtype=[("x", "<u2"), ("y", ">i2"), ("p", "?"), ("t", "<i8")]
)
COLUMNS = {"t": T, "x": X, "y": Y, "p": P}


def text(path, *columns, header=""):
    np.savetxt(path, np.c_[columns], "%.17g", ",", header=header, comments="")
    return path


def hdf5(path, arrays, attributes=None, **options):
    with h5py.File(path, "w") as file:
        for name, values in arrays.items():
            file.create_dataset(name, data=values, **(options if np.size(values) > 2 else {}))
        file.attrs.update(attributes or {})


def dsec(path):
    arrays = {f"events/{name}": values for name, values in (COLUMNS | {"t": T - 900}).items()}
    hdf5(path, arrays | {"t_offset": 900, "ms_to_idx": np.arange(9)}, **hdf5plugin.Blosc())


WRITERS = {
    "records.npy": lambda path: np.save(path, RECORDS),
    "rows.npy": lambda path: np.save(path, np.c_[T, X, Y, P]),
    "seconds.npy": lambda path: np.save(path, np.c_[X, Y, T / 1e6, 2 * P - 1]),
    "columns.npy": lambda path: np.save(path, np.array([X, Y, P, T])),
    "fortran.npy": lambda path: np.save(path, np.asfortranarray(np.c_[T, X, Y, P])),
    "named.npz": lambda path: np.savez_compressed(path, **COLUMNS),
    "unnamed.npz": lambda path: np.savez(path, T, X, Y, P),
    "records.npz": lambda path: np.savez(path, event_data=RECORDS),
    "dsec.h5": dsec,
    "mvsec.hdf5": lambda path: hdf5(
        path, {"davis/left/events": np.c_[X, Y, T / 1e6, 2 * P - 1], "davis/left/q": np.eye(4)}
    ),
    "plural.h5": lambda path: hdf5(path, {f"events/{k}s": v for k, v in COLUMNS.items()}),
    "records.h5": lambda path: hdf5(path, {"CD/events": RECORDS}, compression="gzip"),
}


@pytest.mark.parametrize("name", WRITERS)
def test_arrays_as_data_sets_ship_them(tmp_path, name):
    WRITERS[name](path := tmp_path / name)
    events, _, notes, tally = read(path)
    assert is_event_file(path) and events == EVENTS.tolist()
    assert not tally and not notes.incomplete
    assert any("seconds are taken" in message for message in notes.messages)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ["records.npy", "columns.npy", "named.npz", "plural.h5"])
def test_random_damage_gives_sound_events_or_an_input_error(tmp_path, name):
    WRITERS[name](path := tmp_path / name)
    whole, random, usable = path.read_bytes(), np.random.default_rng(0), 0
    for trial in range(30):
        data = bytearray(whole)
        data[random.integers(-300, 0) if trial % 2 else random.integers(200)] = random.integers(256)
        path.write_bytes(data[: random.integers(len(data))] if trial % 5 == 0 else data)
        with contextlib.suppress(InputError):
            events, size, _, _ = read(path)
            t, x, y, _ = np.reshape(events, (-1, 4)).T
            assert (np.diff(t) >= 0).all() and ((x < size[0]) & (y < size[1])).all()
            usable += 1
    assert 0 < usable < 30


@pytest.mark.parametrize(
    "attributes",
    [{"width": 346, "height": 260}, {"sensor_resolution": [260, 346]}, {"geometry": "346x260"}],
)
def test_hdf5_with_two_cameras_and_their_size(tmp_path, attributes):
    hdf5(path := tmp_path / "a.h5", {"left": RECORDS, "right": RECORDS[:9]}, attributes)
    assert read(path, name="right")[:2] == (EVENTS[:9].tolist(), SIZE)
    with pytest.raises(InputError, match="it has: left, right"):
        read(path)


def unwritten(path, **options):
    with h5py.File(path, "w") as file:
        file.create_dataset("events", (10**12,), RECORDS.dtype, **options)


def cut(path):
    np.save(path, RECORDS)
    path.write_bytes(path.read_bytes()[:-1])


@pytest.mark.parametrize(
    ("name", "write", "words"),
    [
        ("a.h5", unwritten, "more than the file holds"),
        ("a.h5", lambda path: unwritten(path, chunks=(99,)), "more than the file holds"),
        ("a.h5", lambda path: unwritten(path, chunks=(10**8,)), "a chunk of /events is over"),
        ("a.h5", lambda path: unwritten(path, external=[("b", 0, 2**60)]), "in other files"),
        ("a.h5", lambda path: hdf5(path, {"depth": np.eye(9)}), r"arrays are: depth \(9, 9\)"),
        ("a.h5", lambda path: path.write_text("t,x,y,p"), "no HDF5 file"),
        ("a.npz", lambda path: np.savez(path, **COLUMNS | {"p": P + 1}), "polarities are 1 and 2"),
        ("a.npy", cut, "its header claims"),
        ("a.npy", lambda path: np.save(path, np.array([[{}] * 4])), "has no events"),
        ("a.npz", lambda path: np.savez(path, **COLUMNS | {"p": P[1:]}), "differ in length"),
    ],
)
def test_arrays_that_cannot_be_read_are_refused_with_the_cause(tmp_path, name, write, words):
    write(tmp_path / name)
    with pytest.raises(InputError, match=words):
        read(tmp_path / name)


def test_sweeps_in_numpy_files_are_not_events(tmp_path):
    points = np.random.default_rng(0).normal(0, 9, (500, 4)) * [1, 1, 1, 0]
    np.save(tmp_path / "a.npy", points)
    np.savez(tmp_path / "b.npz", **dict(zip("xyzt", points.T, strict=True)))
    assert not any(map(is_event_file, tmp_path.iterdir()))


@pytest.mark.parametrize("name", ["a.npy", "a.npz", "a.h5"])
def test_ten_times_the_events_take_no_more_memory(tmp_path, name):
    peaks, path = [], tmp_path / name
    for count in (150_000, 1_500_000):
        records = np.resize(RECORDS, count)
        records["t"] = 20 * np.arange(count)
        save = {"a.npy": np.save, "a.npz": np.savez, "a.h5": lambda p, r: hdf5(p, {"events": r})}
        save[name](path, records)
        tracemalloc.start()
        assert sum(len(b.events) for b in open_events(path, Notes()).batches(Tally())) == count
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]


@pytest.mark.parametrize(
    ("times", "unit", "tolerance_us"),
    [
        (T, "microseconds", 0),
        (T / 1e6, "seconds", 0),
        (T / 1e3, "milliseconds", 0),
        (T // 1000, "milliseconds", 1000),
        (T // 1000 * 1000, "microseconds", 1000),
        (T + 0.25, "microseconds", 0),
        (T * 1000, "nanoseconds", 0),
        (T * 1000 + T % 499, "nanoseconds", 0),
        (T * 1000 + 2_246_400 * 10**9, "nanoseconds", 0),
        (T * 1000 + 1_700_000_000 * 10**9, "nanoseconds", 1),
    ],
    ids=range(10),
)
def test_the_unit_of_time_is_told_from_the_events_and_said(tmp_path, times, unit, tolerance_us):
    events, _, notes, _ = read(text(tmp_path / "a.csv", times, X, Y, P, header="t,x,y,p"))
    found = np.array(events)[:, 0]
    assert np.abs(found - found[0] - (T - T[0])).max() <= tolerance_us
    assert f"; {unit} are taken" in notes.messages[0] and "--time-unit" in notes.messages[0]


def test_sparse_noise_keeps_its_microseconds_and_a_given_unit_holds(tmp_path):
    random = np.random.default_rng(0)
    t, places = np.sort(random.integers(0, 3600 * 10**6, 9000)), random.integers(0, 32, (9000, 2))
    path = text(tmp_path / "a.csv", t, places, t % 2, header="t,x,y,p")
    assert read(path)[0][-1][0] == t[-1]
    events, _, notes, _ = read(path, size=SIZE, config=EventFileConfig(time_unit="ms"))
    assert (events[-1][0], notes.messages) == (1000 * t[-1], [])


def test_times_that_fit_no_unit_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"unclear.*give --time-unit"):
        read(text(tmp_path / "a.csv", T * 10**6, X, Y, P))


@pytest.mark.parametrize(
    ("header", "columns", "said"),
    [
        ("t_ms,x,y,value", (T / 1000, X, Y, P), "'value'"),
        ("y,x,Zeit (ms),p", (Y, X, T / 1000, P), "'zeit_(ms)'"),
        ("time [usec],u,v,sign", (T, X, Y, P), "read as t,x,y,p"),
        ("row,col,t_sec,polarity", (Y, X, T / 1e6, P), "span"),
        ("row,y,x,timestamp_us,p", (np.arange(len(T)), Y, X, T, P), "span"),
        ("", (X, Y, T, P), "read as x,y,t,p"),
    ],
)
def test_a_header_keeps_what_it_does_say(tmp_path, header, columns, said):
    events, _, notes, _ = read(text(tmp_path / "a.csv", *columns, header=header))
    assert events == EVENTS.tolist() and said in notes.messages[0]


def test_columns_that_stay_unclear_are_named_and_can_be_given(tmp_path):
    path = text(tmp_path / "a.csv", T, Y, X, 1 - P, P, header="t,y,x,a,b")
    with pytest.raises(InputError, match=r"what 'a', 'b' mean.*--columns"):
        read(path)
    assert read(path, config=EventFileConfig(columns="t,y,x,_,p"))[0] == EVENTS.tolist()
    path.write_text("t,x,y,p\n0,5,3,4,1\n0,75,3,9,0\n")
    with pytest.raises(InputError, match="decimal commas"):
        read(path)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_table_in_any_encoding(tmp_path, encoding):
    (tmp_path / "a.csv").write_bytes("t (µs);x;y;p\r\n1,0;3;4;1\r\n2,6;5;6;0".encode(encoding))
    assert read(tmp_path / "a.csv")[0] == [(1, 3, 4, 1), (3, 5, 6, 0)]


@pytest.mark.parametrize(
    ("order", "words"),
    [
        (np.argsort(X, kind="stable"), "sorted by x"),
        (np.lexsort((X, Y)), "sorted by y"),
        (np.argsort(-P, kind="stable"), "sorted by p"),
        (slice(None, None, -1), "in reverse order"),
        (np.random.default_rng(0).permutation(len(T)), "in no order"),
    ],
    ids=range(5),
)
def test_rows_out_of_order_are_refused(tmp_path, order, words):
    np.save(tmp_path / "a.npy", RECORDS[order])
    with pytest.raises(InputError, match=f"{words}: sort them by time"):
        read(tmp_path / "a.npy")


def test_a_clock_that_starts_again_is_said(tmp_path):
    np.save(tmp_path / "a.npy", np.tile(RECORDS, 2))
    events, _, notes, _ = read(tmp_path / "a.npy")
    assert len(events) == 2 * len(EVENTS) and "time goes back 1 times" in notes.messages[-1]
