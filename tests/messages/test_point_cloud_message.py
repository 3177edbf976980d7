import array
import contextlib
from types import SimpleNamespace

import numpy as np
import pytest

from neuro_perception.errors import InputError
from neuro_perception.messages.point_cloud import cloud_fields, sweep_from_cloud

DATATYPES = {"i1": 1, "u1": 2, "i2": 3, "u2": 4, "i4": 5, "u4": 6, "f4": 7, "f8": 8}
XYZ = "x:f4:0 y:f4:4 z:f4:8 "
# Each is `name:type:offset` for every field, and the point step.
DRIVERS = {
    "velodyne": (XYZ + "intensity:f4:12 ring:u2:16 time:f4:18", 22),
    "ouster": (XYZ + "intensity:f4:16 t:u4:20 reflectivity:u2:24 ring:u2:26 range:u4:32", 48),
    "hesai": (XYZ + "intensity:f4:12 ring:u2:16 timestamp:f8:18", 26),
    "livox": (XYZ + "intensity:f4:12 tag:u1:16 line:u1:17 timestamp:f8:18", 26),
    "robosense": (XYZ + "intensity:f4:12", 16),
    "nebula": (XYZ + "intensity:u1:12 return_type:u1:13 channel:u2:14 azimuth:f4:16", 32),
    "doubles": ("x:f8:0 y:f8:8 z:f8:16 ring:f4:24", 28),
    "shuffled": ("ring:u1:0 z:f4:1 x:f4:5 y:f4:9", 13),
    "shifted": ("ring:i1:0 x:f4:1 y:f4:5 z:f4:9", 13),
}


def cloud(driver="velodyne", height=1, width=12, order="<", padding=0):
    """A message, and the values in it by field."""
    text, step = DRIVERS[driver]
    names, types, offsets = zip(*(field.split(":") for field in text.split()), strict=True)
    offsets, formats = list(map(int, offsets)), [order + kind for kind in types]
    dtype = np.dtype({"names": names, "formats": formats, "offsets": offsets, "itemsize": step})
    values, random = np.zeros((height, width), dtype), np.random.default_rng(0)
    for name in names:
        values[name] = random.uniform(0, 100, values.shape)
    values["x"][:, :1] = np.nan
    message = SimpleNamespace(
        header=SimpleNamespace(stamp=SimpleNamespace(sec=3, nanosec=4), frame_id="lidar"),
        height=height,
        width=width,
        fields=[
            SimpleNamespace(name=name, offset=offset, datatype=DATATYPES[kind], count=1)
            for name, kind, offset in zip(names, types, offsets, strict=True)
        ],
        is_bigendian=order == ">",
        point_step=step,
        row_step=width * step + padding,
        data=b"".join(row.tobytes() + b"\xff" * padding for row in values),
    )
    return message, values.ravel()


def xyz(values):
    return np.stack([values[name] for name in "xyz"], axis=1).astype(np.float32)


@pytest.mark.parametrize("driver", DRIVERS)
@pytest.mark.parametrize("layout", [{}, {"order": ">"}, {"height": 4}, {"height": 4, "padding": 7}])
def test_every_drivers_layout(driver, layout):
    message, values = cloud(driver, **layout)
    sweep = sweep_from_cloud(message)
    assert (sweep.stamp_ns, sweep.frame_id) == (3_000_000_004, "lidar")
    assert (sweep.points.dtype, sweep.points.strides[1]) == (np.float32, 4)
    np.testing.assert_array_equal(sweep.points, xyz(values))
    for name in {"ring", "channel"} & set(values.dtype.names):
        np.testing.assert_array_equal(sweep.ring, values[name].astype(int))
    names = [name for name in values.dtype.names if name in ("x", "y", "z", "intensity")]
    columns = np.column_stack([values[name] for name in (*"xyz", *names[3:])])
    np.testing.assert_array_equal(sweep.with_intensity(), columns.astype(np.float32))
    assert sweep.is_repeating == (driver != "livox")
    assert sweep.is_repeating or sweep.ring is None


def test_the_usual_layout_is_not_copied():
    message, _ = cloud(height=4)
    assert np.shares_memory(sweep_from_cloud(message).points, np.frombuffer(message.data, "u1"))


@pytest.mark.parametrize(
    "wrap", [list, lambda b: array.array("B", b), lambda b: np.array([*b], "u1")]
)
def test_data_in_any_container(wrap):
    message, values = cloud()
    message.data = wrap(message.data)
    np.testing.assert_array_equal(sweep_from_cloud(message).points, xyz(values))


def test_rings_come_from_the_shorter_side_of_an_organised_cloud():
    assert sweep_from_cloud(cloud("robosense", 2, 3)[0]).ring.tolist() == [0, 0, 0, 1, 1, 1]
    assert sweep_from_cloud(cloud("robosense", 3, 2)[0]).ring.tolist() == [0, 1, 0, 1, 0, 1]
    assert sweep_from_cloud(cloud("robosense")[0]).ring is None


@pytest.mark.parametrize("row_step", [0, 22, 9999])
def test_a_stale_row_step_is_harmless_when_the_data_is_packed(row_step):
    message, values = cloud(height=4)
    message.row_step = row_step
    np.testing.assert_array_equal(sweep_from_cloud(message).points, xyz(values))


def test_an_empty_cloud_is_an_empty_sweep():
    message, _ = cloud(width=0)
    message.fields = []
    assert sweep_from_cloud(message).points.shape == (0, 3)


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda m: m.fields.pop(2), "no field z; its fields are: x, y, intensity"),
        (lambda m: setattr(m, "data", m.data[:-1]), "263 bytes, but its header needs 264"),
        (lambda m: setattr(m, "width", 2**32 - 1), "the limit is"),
        (lambda m: setattr(m, "point_step", 0), "does not fit its point_step"),
        (lambda m: setattr(m.fields[1], "offset", 19), "'y' at offset 19"),
        (lambda m: setattr(m.fields[0], "datatype", 3), "must be FLOAT32"),
        (lambda m: vars(m).update(height=2, width=5, row_step=50), "row_step is 50"),
    ],
)
def test_a_bad_cloud_names_its_fault(spoil, words):
    message, _ = cloud()
    spoil(message)
    with pytest.raises(InputError, match=words):
        sweep_from_cloud(message)


@pytest.mark.filterwarnings("error")
def test_random_headers_give_a_whole_sweep_or_an_input_error():
    random, accepted = np.random.default_rng(1), 0
    for _ in range(1500):
        message, _ = cloud(height=3)
        field = message.fields[random.integers(5)]
        targets = [(message, name) for name in ("height", "width", "point_step", "row_step")]
        targets += [(field, "offset"), (field, "datatype")]
        for index in random.integers(len(targets), size=2):
            setattr(*targets[index], int(random.choice([0, 1, 2, 8, 13, 22, 300, 2**32 - 1])))
        with contextlib.suppress(InputError):
            assert sweep_from_cloud(message).points.copy().shape == (
                message.height * message.width,
                3,
            )
            accepted += 1
    assert accepted > 100


@pytest.fixture
def judge():
    return pytest.importorskip("sensor_msgs_py.point_cloud2", reason="needs ROS's sensor_msgs_py")


@pytest.mark.parametrize("driver", DRIVERS)
def test_reading_agrees_with_sensor_msgs_py(judge, driver):
    plain, _ = cloud(driver, height=4)
    fields = [judge.PointField(**vars(field)) for field in plain.fields]
    message = judge.PointCloud2(**{**vars(plain), "header": judge.Header(), "fields": fields})
    np.testing.assert_array_equal(sweep_from_cloud(message).points, xyz(judge.read_points(message)))


def test_writing_agrees_with_sensor_msgs_py(judge):
    points = np.arange(40, dtype=np.float32).reshape(10, 4)[::2]
    layout = cloud_fields(points)
    fields = [judge.PointField(**field) for field in layout["fields"]]
    message = judge.PointCloud2(**{**layout, "fields": fields, "data": layout["data"].tobytes()})
    read = judge.read_points_numpy(message, ["x", "y", "z", "confidence"])
    np.testing.assert_array_equal(read, points)


@pytest.mark.parametrize("count", [0, 5])
def test_a_written_cloud_reads_back(count):
    points = np.arange(4.0 * count, dtype=np.float32).reshape(count, 4)
    message, layout = cloud()[0], cloud_fields(points)
    vars(message).update(layout, fields=[SimpleNamespace(**f) for f in layout["fields"]])
    np.testing.assert_array_equal(sweep_from_cloud(message).points, points[:, :3])
