"""`cpu_kernel` and `fpga_offload`, each in its process, with a real server."""

import json
import subprocess
import sys
from pathlib import Path

from boards import MoodyDevice, serving
from diagnostic_msgs.msg import DiagnosticStatus
from std_msgs.msg import UInt8MultiArray

from neuro_perception import DepthCompleter, DepthConfig
from neuro_perception.demo.harness import NodeProcess
from neuro_perception.depth.obstacles.lone import Company
from neuro_perception.nodes.common.input_topic import STATIC_QOS
from neuro_perception.nodes.config import node_command
from neuro_perception.offload.link import frames
from neuro_perception.simulation.street import CAMERA, LIDAR_TO_CAMERA

SOAK = Path(__file__).resolve().parents[2] / "benchmarks/board_soak.py"


def test_a_short_soak_loses_and_changes_nothing():
    command = [sys.executable, SOAK, "--link", "loopback", "--lockstep", "--sweeps", "10"]
    command += ["--faults", "5", "-p", "deadline_s:=0.5", "-p", "steady_s:=0"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert done.stdout, done.stderr  # Its exit status also judges the time.
    result = json.loads(done.stdout)
    assert [result[name] for name in ("lost", "repeated", "out_of_order", "different")] == [0] * 4
    assert len(result["faults"]) == 5
    assert result["served_by_board"] > 0 and result["fallbacks"] > 0


def test_the_pair_says_who_serves_and_why(vehicle, tmp_path):
    def depth_of(model):
        completer = DepthCompleter(DepthConfig(model=model, scale=0.25))
        points = Company(vehicle.sweep).returns().points
        return completer.complete(points, CAMERA, LIDAR_TO_CAMERA).depth.tobytes()

    def next_depth():
        return vehicle.output(vehicle.send()).data.tobytes()

    def wait_for_status(serving, phrase):
        def matches():
            return (
                statuses
                and statuses[-1].values[0].value == serving
                and phrase in statuses[-1].message
            )

        vehicle.wait_for(matches, f"{serving}: {phrase}")

    settings = "scale:=0.25", "deadline_s:=30", "steady_s:=0", "check_every:=1"
    kernel = vehicle.start_node(*(word for s in settings for word in ("-p", s)), name="cpu_kernel")
    vehicle.publish_calibration()
    vehicle.start_lidar()
    vehicle.listen("image")
    statuses = []
    vehicle.node.create_subscription(
        DiagnosticStatus, "offload/status", statuses.append, STATIC_QOS
    )
    wait_for_status("cpu", "no depth has been asked for")
    assert next_depth() == depth_of("pruned")
    wait_for_status("cpu", "no fpga_offload node listens")

    namespace = "--ros-args", "-r", f"__ns:={vehicle.namespace}"
    offload = NodeProcess(tmp_path / "offload.log", [*node_command("fpga_offload"), *namespace])
    vehicle.callback(offload.stop)
    vehicle.name = "fpga_offload"
    vehicle.wait_for(lambda: "fpga_offload" in vehicle.statuses, "its report")
    assert "no board is named" in vehicle.statuses["fpga_offload"].message
    device = MoodyDevice()
    address = vehicle.enter_context(serving(device))
    assert vehicle.set_parameters(board=address).successful
    assert "cannot read" in vehicle.set_parameters(secret_file="absent").reason
    wait_for_status("board", "steady")
    assert next_depth() == depth_of("")

    # Both topics hold ordinary messages, and junk on them harms nobody.
    replies = []
    vehicle.node.create_subscription(UInt8MultiArray, "offload/reply", replies.append, 20)
    requests = vehicle.node.create_publisher(UInt8MultiArray, "offload/request", 5)

    def greet():
        for data in (b"", b"junk", frames.encode(frames.Ticket(1, 2, 30_000), "hello")):
            requests.publish(UInt8MultiArray(data=data))
        vehicle.spin_for(0.1)
        return replies

    reply = frames.decode(vehicle.wait_for(greet, "a reply")[0].data.tobytes())
    assert reply.fields["device"] == device.description

    # A burst waits behind a slow answer, and comes out whole and in order.
    device.mood = lambda _: "stuck"
    stamps = [vehicle.send() for _ in range(4)]
    vehicle.wait_for(device.is_stuck.is_set, "the board to be asked")
    device.released.set()
    vehicle.output(stamps[-1])
    assert list(vehicle.heard["image"])[-4:] == stamps

    device.mood = lambda _: "wrong"
    next_depth()
    wait_for_status("cpu", "differs from the CPU's")
    assert next_depth() == depth_of("pruned")
    vehicle.wait_for(lambda: vehicle.values("cpu_kernel")["fallbacks"] == "1", "the report")
    assert "the CPU serves: the board's answer differs" in vehicle.statuses["cpu_kernel"].message
    manual = (SOAK.parents[1] / "docs/how-to/offload.md").read_text()
    manual += (SOAK.parents[1] / "docs/reference/depth-node.md").read_text()
    for name in (*vehicle.values("cpu_kernel"), *vehicle.values("fpga_offload")):
        assert f"`{name}`" in manual

    vehicle.name, device.mood = "cpu_kernel", lambda _: None
    assert "no such file" in vehicle.set_parameters(board_model="absent").reason
    assert vehicle.set_parameters(board_model="simulation", in_flight=1).successful
    vehicle.stream_until(lambda: statuses[-1].values[0].value == "board", "the new model")
    assert next_depth() == depth_of("simulation")
    assert (offload.stop(), kernel.stop()) == (0, 0)
    assert "Traceback" not in offload.log() + kernel.log()
