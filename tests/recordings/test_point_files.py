"""PCD, PLY and headerless sweeps, and their images."""

import contextlib

import numpy as np
import pytest
from PIL import Image
from pypcd4 import Encoding, PointCloud

from neuro_perception.errors import InputError
from neuro_perception.notes import Notes
from neuro_perception.recordings.config import SweepFileConfig
from neuro_perception.recordings.points.images import images_of
from neuro_perception.recordings.sweep_files import load_sweep

RING = np.arange(4480) % 16
_AZIMUTH = np.linspace(-np.pi, np.pi, len(RING))
_SLOPE = np.tan(np.radians(RING - 15 + RING % 2 * 15))  # A VLP-16 fires low and high in turn.
_REACH = np.minimum(12 + 4 * np.sin(5 * _AZIMUTH), 1.7 / np.maximum(-_SLOPE, 0.01))
POINTS = (_REACH[:, None] * np.c_[np.cos(_AZIMUTH), np.sin(_AZIMUTH), _SLOPE]).astype("<f4")
VALUES = np.c_[POINTS, np.random.default_rng(0).integers(1, 99, len(RING)), RING, _AZIMUTH + 4]
FEW = 50


def by_pypcd(encoding):
    types = np.float32, np.float32, np.float32, np.uint8, np.uint16
    cloud = PointCloud.from_points(VALUES[:FEW, :5], ("x", "y", "z", "intensity", "ring"), types)
    return lambda path: cloud.save(path, Encoding(encoding))


def padded(path):
    """As PCL writes a driver's cloud, down to the zeros that fill the last page."""
    layout = {"names": list("xyzr"), "formats": ["<f4"] * 3 + ["<u2"], "offsets": [0, 4, 8, 16]}
    records = np.zeros(FEW, np.dtype(layout | {"itemsize": 32}))
    records["x"], records["y"], records["z"], records["r"] = *POINTS[:FEW].T, RING[:FEW]
    header = (
        "# .PCD v0.7\nVERSION 0.7\nFIELDS x y z _ ring _\nSIZE 4 4 4 1 2 1\nTYPE F F F U U U\n"
        f"COUNT 1 1 1 4 1 14\nWIDTH 5\nHEIGHT 10\nPOINTS {FEW}\nDATA binary\n"
    )
    path.write_bytes(header.encode() + records.tobytes() + bytes(99))


def rows(end="\n"):
    return "".join(
        f"{r}\t{x!s} {y!s}  {z!s} {end}" for (x, y, z), r in zip(POINTS[:FEW], RING, strict=False)
    )


def old_pcd(path):
    header = f"VERSION .5\nFIELDS ring x y z\nSIZE 4 4 4 4\nTYPE F F F F\nWIDTH {FEW}\n"
    path.write_text(f"{header}POINTS {FEW}\nDATA ascii\n{rows()}", newline="\r\n")


def ply(form, order=""):
    header = (
        f"ply\nformat {form} 1.0\ncomment é\nelement vertex {FEW}\nproperty ushort ring\n"
        "property double x\nproperty double y\nproperty float z\n"
        "element face 1\nproperty list uchar int vertex_indices\nend_header\n"
    )
    types = ",".join(order + kind for kind in ("u2", "f8", "f8", "f4"))
    records = np.rec.fromarrays([RING[:FEW], *POINTS[:FEW].T], dtype=types)
    body = records.tobytes() + bytes(13) if order else f"{rows()}3 0 1 2\n".encode()
    return lambda path: path.write_bytes(header.encode() + body)


WRITERS = {
    **{f"{name}.pcd": by_pypcd(name) for name in ("ascii", "binary", "binary_compressed")},
    "padded.pcd": padded,
    "old.pcd": old_pcd,
    "ascii.ply": ply("ascii"),
    "little.ply": ply("binary_little_endian", "<"),
    "big.ply": ply("binary_big_endian", ">"),
}


@pytest.mark.parametrize("name", WRITERS)
def test_each_form_gives_the_points_and_rings(tmp_path, name):
    WRITERS[name](tmp_path / name)
    sweep = load_sweep(tmp_path / name)
    np.testing.assert_allclose(sweep.points, POINTS[:FEW], atol=1e-6)
    assert sweep.points.dtype == np.float32 and sweep.ring.tolist() == RING[:FEW].tolist()


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize(("count", "words"), [(4_000_000, "claims|not unpack"), (10**10, "limit")])
def test_a_header_that_claims_too_much_is_refused(tmp_path, name, count, words):
    WRITERS[name](path := tmp_path / name)
    word = b"POINTS %d" if name.endswith("pcd") else b"vertex %d"
    path.write_bytes(path.read_bytes().replace(word % FEW, word % count))
    with pytest.raises(InputError, match=words):
        load_sweep(path)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", WRITERS)
def test_random_damage_raises_nothing_but_input_errors(tmp_path, name):
    WRITERS[name](path := tmp_path / name)
    whole, random, usable = path.read_bytes(), np.random.default_rng(0), 0
    for trial in range(150):
        data = bytearray(whole)
        data[random.integers(300)] = random.choice([*b"0123456789 \n-_", random.integers(256)])
        path.write_bytes(data[: random.integers(len(data))] if trial % 5 == 0 else data)
        with contextlib.suppress(InputError):
            usable += load_sweep(path).points.shape[1] == 3
    assert 0 < usable < 150


@pytest.mark.parametrize(
    ("width", "kind"),
    [(3, "float32"), (4, "float32"), (5, "float32"), (6, "float32"), (4, "float64")],
)
@pytest.mark.parametrize("has_second_returns", [False, True])
def test_a_bin_is_read_as_it_was_written_and_that_is_said(
    tmp_path, width, kind, has_second_returns
):
    values = VALUES[:, :width].astype(kind)
    if has_second_returns:
        values = np.c_[values, np.zeros_like(values)].reshape(-1, width)
    values.tofile(tmp_path / "a.bin")
    notes = Notes()
    sweep = load_sweep(tmp_path / "a.bin", notes=notes)
    np.testing.assert_array_equal(sweep.points, values[:, :3])
    assert f"{width} {kind} values a point" in notes.messages[0]
    assert "--values-per-point" in notes.messages[0]


def test_a_given_layout_holds(tmp_path):
    np.c_[VALUES, VALUES].astype("<f4").tofile(tmp_path / "a.bin")
    notes = Notes()
    sweep = load_sweep(tmp_path / "a.bin", SweepFileConfig(values_per_point=12), notes)
    assert (sweep.points == POINTS).all() and not notes.messages


def test_other_bytes_are_no_sweep(tmp_path):
    (tmp_path / "a.bin").write_bytes(np.random.default_rng(0).bytes(16_000))
    with pytest.raises(InputError, match=r"make no sense.*--encoding"):
        load_sweep(tmp_path / "a.bin")


@pytest.mark.parametrize(("unit", "scale"), [("mm", 1000), ("cm", 100)])
def test_another_unit_is_refused_by_name_until_it_is_given(tmp_path, unit, scale):
    (VALUES[:, :4] * scale).astype("<f4").tofile(tmp_path / "a.bin")
    np.save(tmp_path / "a.npy", POINTS * scale)
    for path in tmp_path.iterdir():
        with pytest.raises(InputError, match=r"millimetres.*--length-unit"):
            load_sweep(path)
        sweep = load_sweep(path, SweepFileConfig(length_unit=unit))
        np.testing.assert_allclose(sweep.points, POINTS, rtol=1e-6)


@pytest.mark.parametrize("folder", ["lidar", "lidar/images", "camera"])
def test_images_pair_with_sweeps_by_name(tmp_path, folder):
    sweeps = [tmp_path / "lidar" / name for name in ("a.pcd", "b.pcd.bin", "c.ply")]
    images = [tmp_path / folder / name for name in ("a.JPG", "b.png")]
    for image in (*images, tmp_path / "depth/a.png"):
        image.parent.mkdir(exist_ok=True, parents=True)
        Image.new("L", (1, 1)).save(image)
    notes = Notes()
    assert images_of(sweeps, notes) == dict(zip(sweeps, images, strict=False))
    assert notes.messages == ["1 sweep(s) have no image of the same name"]


@pytest.mark.parametrize("name", ["avenue", "vlp16", "xt16"])
def test_real_pcd_files_equal_open3ds_reading_and_its_ply(real_data, tmp_path, name):
    open3d = pytest.importorskip("open3d")
    cloud = open3d.io.read_point_cloud(str(path := real_data / f"loose/{name}.pcd"))
    open3d.io.write_point_cloud(str(tmp_path / "a.ply"), cloud)
    for each in (path, tmp_path / "a.ply"):
        np.testing.assert_array_equal(load_sweep(each).points, np.asarray(cloud.points))
