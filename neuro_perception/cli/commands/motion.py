"""`neuro-perception motion`."""

import argparse
import math
from collections.abc import Iterator
from typing import Any

from neuro_perception.cli.event_input import EventInput, add_command, seconds
from neuro_perception.cli.options import add_settings, settings_from
from neuro_perception.events.motion.detector import MotionConfig, MotionDetector, Sighting

COLUMNS = (
    *("time_s", "label", "id", "x", "y", "width", "height", "vx", "vy", "confidence"),
    *("bearing_x", "bearing_y", "bearing_z", "time_to_contact_s"),
)


def add_parser(subparsers: Any) -> None:
    """Register the command."""
    parser = add_command(
        subparsers,
        "motion",
        "find the moving and looming objects in an event recording",
        "Run the motion node's pipeline over a recording, and write one row for each object in "
        "each 10 ms. A bag's IMU, odometry, CameraInfo and static transforms are used.",
    )
    add_settings(parser, MotionConfig)
    for flag, kind in (("imu", "Imu"), ("odom", "Odometry"), ("camera-info", "CameraInfo")):
        text = f"The {kind} topic, if a bag has several; none to do without."
        parser.add_argument(f"--{flag}-topic", metavar="TOPIC", help=text)
    parser.set_defaults(run=_motion)


def _motion(args: argparse.Namespace) -> int:
    from neuro_perception.recordings.bags.files import is_bag

    config = settings_from(args, MotionConfig)
    detector, source, feed = MotionDetector(config), EventInput(args), None
    if is_bag(args.input):
        from neuro_perception.recordings.events.vehicle import BagVehicle

        topics = source.stream.name, args.imu_topic, args.odom_topic, args.camera_info_topic
        feed = BagVehicle(args.input, detector, config.camera_frame, *topics, notes=source.notes)
    ids: set[int] = set()

    def rows(sightings: list[Sighting]) -> Iterator[tuple[str, ...]]:
        for sighting in sightings:
            for thing in sighting.objects:
                ids.add(thing.id)
                looms = thing.time_to_contact < math.inf
                pixels = thing.x, thing.y, thing.width, thing.height, thing.vx, thing.vy
                yield (
                    *(seconds(sighting.time_us), "looming" if looms else "moving", str(thing.id)),
                    *(f"{value:.1f}" for value in pixels),
                    *(f"{value:.3f}" for value in (thing.confidence, *thing.bearing)),
                    f"{thing.time_to_contact:.3f}" if looms else "",
                )

    def every_row() -> Iterator[tuple[str, ...]]:
        for batch in source.batches():
            if feed:
                feed.until(int(batch.events["t"][-1]))
            yield from rows(detector.process(batch))
        yield from rows(detector.advance(source.end_us))
        if feed:
            feed.close()

    status = source.finish(COLUMNS, every_row())
    print(f"Wrote {args.out}: {len(ids)} object(s)")
    return status
