"""A board on its own, fed with packets made here from the sensors' manuals."""

import contextlib
import re
import signal
import socket
import struct

import cv2
import numpy as np
import pytest
import yaml
from boards import board_command, until

from neuro_perception.cli.main import main
from neuro_perception.errors import InputError
from neuro_perception.offload.standalone.config import StandaloneConfig
from neuro_perception.offload.standalone.station import Receiver, RollingFolder
from neuro_perception.offload.standalone.velodyne import SweepDecoder

FORWARD = np.array([[0, -1, 0, 0], [0, 0, -1, 0], [1, 0, 0, 0], [0, 0, 0, 1]], float)
VLP_16 = np.radians([-15, 1, -13, 3, -11, 5, -9, 7, -7, 9, -5, 11, -3, 13, -1, 15])
HDL_64E = np.radians(np.linspace(8, -16, 64))
WALL_M = 10.0


def block(bank, azimuth_deg, elevations):
    """Returns from a wall across the x axis, and none from behind."""
    along = np.cos(np.radians(azimuth_deg)) * np.cos(elevations)
    returns = np.zeros(32, [("distance", "<u2"), ("intensity", "u1")])
    returns["distance"] = np.where(along > 0.5, WALL_M / 0.002 / along.clip(0.5), 0)
    return struct.pack("<HH", bank, round(azimuth_deg * 100) % 36000) + returns.tobytes()


def turn(model):
    """One turn's packets, from just behind the sensor."""
    if model == "vlp-16":  # Two firings to a block.
        blocks = [block(0xEEFF, a, np.tile(VLP_16, 2)) for a in np.arange(-179.9, 180, 0.5)]
    else:
        banks = (0xEEFF, HDL_64E[:32]), (0xDDFF, HDL_64E[32:])
        blocks = [block(b, a, e) for a in np.arange(-179.9, 180, 1.0) for b, e in banks]
    tail = struct.pack("<IBB", 0, 0x37, 0x22)
    return [b"".join(blocks[at : at + 12]) + tail for at in range(0, len(blocks), 12)]


def lasers_file(folder, elevations=HDL_64E, encoding="utf-8"):
    lasers = [
        {"laser_id": index, "rot_correction": 0.0, "vert_correction": float(angle)}
        for index, angle in enumerate(elevations)
    ]
    text = yaml.safe_dump({"distance_resolution": 0.002, "lasers": lasers})
    (path := folder / "lasers.yaml").write_bytes(text.replace("\n", "\r\n").encode(encoding))
    return str(path)


def decoder_for(model, folder, pose=FORWARD, **file):
    lasers = "" if model == "vlp-16" else lasers_file(folder, **file)
    return SweepDecoder(StandaloneConfig(velodyne=model, lasers=lasers), pose)


def sweeps_of(decoder, packets, start_s=0.0):
    found = (decoder.add(each, start_s + n * 1e-4, n) for n, each in enumerate(packets))
    return [sweep for sweep in found if sweep]


@pytest.mark.parametrize("model", ["vlp-16", "hdl-64e-s1", "hdl-64e-s2", "hdl-64e-s3"])
def test_packets_become_whole_sweeps_of_the_wall(tmp_path, model):
    packets, decoder = turn(model), decoder_for(model, tmp_path, encoding="utf-16")
    for start_s in (0.0, 5.0):  # Each stream begins and ends in front of the camera.
        sweeps = sweeps_of(decoder, (packets * 4)[len(packets) // 2 : -len(packets) // 2], start_s)
        assert len(sweeps) == 2
        for sweep in sweeps:
            np.testing.assert_allclose(sweep.points[:, 0], WALL_M, rtol=0.04)
            assert sweep.points[:, 1].min() < -15 and sweep.points[:, 1].max() > 15


@pytest.mark.parametrize(("axis", "azimuth_deg"), [((1, 0, 0), 180), ((0, 1, 0), 90)])
def test_a_turn_is_cut_behind_the_camera(tmp_path, axis, azimuth_deg):
    pose, packets = np.eye(4), turn("vlp-16") * 4
    pose[2, :3] = axis
    last = packets[sweeps_of(decoder_for("vlp-16", tmp_path, pose), packets)[0].stamp_ns]
    assert struct.unpack_from("<H", last, 1102)[0] / 100 == pytest.approx(azimuth_deg, abs=7)


def test_foreign_packets_are_refused(tmp_path):
    good, decoder = turn("vlp-16")[0], decoder_for("vlp-16", tmp_path)
    for packet in (b"", bytes(512), bytes(1206), good[:2] + b"\xff\xff" + good[4:]):
        with pytest.raises(InputError, match="a packet is"):
            decoder.add(packet, 0, 0)
    with pytest.raises(InputError, match="not a vlp-16's"):
        decoder.add(turn("hdl-64e-s2")[0], 0, 0)
    with pytest.raises(InputError, match="not a hdl-64e-s2's"):
        decoder_for("hdl-64e-s2", tmp_path).add(good, 0, 0)
    with pytest.raises(InputError, match="not a vlp-16's"):  # An HDL-32E's.
        sweeps_of(decoder, [each[:-1] + b"\x21" for each in turn("vlp-16") * 2])
    assert sweeps_of(decoder, turn("vlp-16") * 3)


def test_an_unusable_laser_table_is_refused(tmp_path):
    with pytest.raises(InputError, match="lasers 0 to 63"):
        decoder_for("hdl-64e-s2", tmp_path, elevations=VLP_16)
    with pytest.raises(InputError, match=r"vert_correction is '\.nan'"):
        decoder_for("hdl-64e-s2", tmp_path, elevations=HDL_64E * np.nan)
    (path := tmp_path / "db.xml").write_text("<boost_serialization/>")
    with pytest.raises(InputError, match="not a Velodyne calibration"):
        SweepDecoder(StandaloneConfig(lasers=str(path)), FORWARD)


def test_a_second_lidar_is_not_mixed_in(monkeypatch):
    monkeypatch.setattr("neuro_perception.offload.standalone.station.SILENCE_S", 1e6)
    with contextlib.closing(Receiver("127.0.0.1", 0)) as receiver:
        for source in ("127.0.0.1", "127.0.0.2"):
            with socket.socket(type=socket.SOCK_DGRAM) as lidar:
                lidar.bind((source, 0))
                lidar.sendto(b"data", ("127.0.0.1", int(receiver.address.split(":")[1])))
        assert until(receiver.receive) == b"data"
        receiver.follow_sender()
        with pytest.raises(InputError, match=r"127\.0\.0\.2 sends here too"):
            until(receiver.receive)
        assert receiver.dropped() == 0


def test_the_folder_keeps_the_newest_across_runs_and_spares_other_files(tmp_path):
    (tmp_path / "depth").mkdir()
    (tmp_path / "depth/mine.png").touch()
    for stamps in ((500, 600, 700), (1,)):  # The clock has jumped back.
        folder = RollingFolder(tmp_path, keep=2)
        for stamp in stamps:
            folder.write(stamp, b"depth", b"confidence")
    newest = ["sweep-0000000002-700.png", "sweep-0000000003-1.png"]
    assert sorted(path.name for path in (tmp_path / "confidence").iterdir()) == newest
    assert sorted(path.name for path in (tmp_path / "depth").iterdir()) == ["mine.png", *newest]


def station_flags(folder):
    (folder / "camera.yaml").write_text("width: 96\nheight: 48\nk: [90,0,48, 0,90,24, 0,0,1]")
    flags = "--velodyne", "vlp-16", "--udp-port", 0, "--out", folder / "out"
    flags += "--camera", folder / "camera.yaml", "--lidar-to-camera", *FORWARD.ravel()
    return list(map(str, flags))


def test_the_command_turns_packets_into_depth_and_outlives_junk(tmp_path):
    def send_and_count():
        for packet in (b"junk", *packets):
            lidar.sendto(packet, ("127.0.0.1", int(address.split(":")[1])))
        return any((tmp_path / "out/depth").glob("sweep-00000000[1-9]*"))

    packets = turn("vlp-16")
    with (
        board_command(tmp_path, *station_flags(tmp_path), "--keep", 3) as (board, address),
        socket.socket(type=socket.SOCK_DGRAM) as lidar,
    ):
        until(send_and_count)
        assert board.stop(signal.SIGTERM) == 0
    images = sorted((tmp_path / "out/depth").iterdir())
    assert len(images) == 3
    depth = cv2.imread(str(images[-1]), cv2.IMREAD_UNCHANGED) / 256
    np.testing.assert_allclose(depth[8:40, 8:88], WALL_M, rtol=0.03)
    assert re.search(r"Wrote (\S+) depth images .*, \1 of them from the accelerator", board.log())
    assert "ignoring packets" in board.log()


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--velodyne", "hdl-64e-s3"], "give it with --lasers"),
        (["--crop", "0", "0", "500", "9"], "crop"),
        (["--port", "1"], "--port is for the server"),
        (["--lasers", "absent.yaml"], "cannot read absent.yaml"),
    ],
)
def test_the_command_refuses_bad_settings_at_once(tmp_path, capsys, flags, cause):
    assert main(["board", "--bus", "cpu", *station_flags(tmp_path), *flags]) == 1
    assert cause in capsys.readouterr().err
