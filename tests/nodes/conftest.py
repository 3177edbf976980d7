import itertools
from collections import defaultdict

import pytest
from rcl_interfaces.srv import GetParameters, SetParametersAtomically
from rclpy.parameter import Parameter, parameter_value_to_python
from sensor_msgs.msg import CameraInfo, Image, PointCloud2

from neuro_perception.demo.harness import Harness, cloud_message, private_ros, time_message
from neuro_perception.messages.fields import stamp_ns
from neuro_perception.nodes.common.versions import knows_rclpy, rclpy_version
from neuro_perception.simulation.street import Street

OUTPUTS = {
    "image": Image,
    "camera_info": CameraInfo,
    "confidence": Image,
    "points": PointCloud2,
    "sweep": PointCloud2,
}


class Vehicle(Harness):
    """A harness that keeps what it hears, by output and stamp."""

    name = "depth_completion"

    def __init__(self, folder, sweep):
        super().__init__(folder)
        self.sweep = sweep
        self.heard = defaultdict(dict)
        self.lidar = None
        self._stamps = itertools.count(1_000_000_000_000, 100_000_007)

    def start_all(self, *ros_arguments, outputs=("image",)):
        process = self.start_node(*ros_arguments)
        self.publish_calibration()
        self.start_lidar()
        self.listen(*outputs)
        return process

    def start_lidar(self, topic="points", qos=10):
        self.lidar = self.node.create_publisher(PointCloud2, topic, qos)

    def listen(self, *outputs):
        for name in outputs:

            def keep(msg, name=name):
                self.heard[name][stamp_ns(msg.header.stamp)] = msg

            self.node.create_subscription(OUTPUTS[name], f"depth/{name}", keep, 10)
        self.wait_for_subscribed(*outputs)

    def send(self, cloud=None, stamp=None):
        self.wait_for(self.lidar.get_subscription_count, "the node to subscribe")
        cloud = cloud or cloud_message(self.sweep)
        stamp = next(self._stamps) if stamp is None else stamp
        cloud.header.stamp = time_message(stamp)
        self.lidar.publish(cloud)
        return stamp

    def output(self, stamp, name="image"):
        return self.wait_for(lambda: self.heard[name].get(stamp), f"depth/{name}")

    def stream_until(self, condition, what):
        """Send sweeps as a driver does, for cases where some may rightly be lost."""

        def send_and_check():
            self.send()
            self.spin_for(0.1)
            return condition()

        return self.wait_for(send_and_check, what)

    def newest_image(self):
        return self.heard["image"][max(self.heard["image"])]

    def wait_for_report(self, *phrases):
        def matches():
            return self.status and all(phrase in self.status.message for phrase in phrases)

        self.wait_for(matches, f"a report with {phrases}")
        return self.status

    def wait_for_count(self, name, count):
        self.wait_for(lambda: int(self.values().get(name, -1)) >= count, f"{count} {name}")

    def call(self, service_type, name, **fields):
        client = self.node.create_client(service_type, f"{self.name}/{name}")
        self.callback(self.node.destroy_client, client)
        self.wait_for(client.service_is_ready, name)
        future = client.call_async(service_type.Request(**fields))
        self.wait_for(future.done, name)
        return future.result()

    def set_parameters(self, **values):
        changes = [
            Parameter(name, value=value).to_parameter_msg() for name, value in values.items()
        ]
        reply = self.call(SetParametersAtomically, "set_parameters_atomically", parameters=changes)
        return reply.result

    def parameter(self, name):
        reply = self.call(GetParameters, "get_parameters", names=[name])
        return parameter_value_to_python(reply.values[0])


@pytest.fixture(scope="session")
def sweep():
    return Street().sweep(0)


@pytest.fixture
def unknown_rclpy(tmp_path, monkeypatch):
    """The real rclpy under a version that we have never tried, here and in the nodes."""
    (folder := tmp_path / "newer/rclpy-99.0.0.dist-info").mkdir(parents=True)
    (folder / "METADATA").write_text("Name: rclpy\nVersion: 99.0.0\n")
    monkeypatch.syspath_prepend(folder.parent)
    monkeypatch.setenv("PYTHONPATH", str(folder.parent), prepend=":")
    rclpy_version.cache_clear()
    assert not knows_rclpy()
    yield
    rclpy_version.cache_clear()


@pytest.fixture
def vehicle(sweep):
    with private_ros() as folder, Vehicle(folder, sweep) as harness:
        yield harness


@pytest.fixture
def event_harness():
    with private_ros() as folder, Vehicle(folder, None) as harness:
        harness.name = "event_ingest"
        yield harness
