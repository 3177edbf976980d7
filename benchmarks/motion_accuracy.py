"""The motion pipeline on the simulator's test split, with an IMU and odometry and without."""

import argparse
import json
from collections.abc import Iterable, Iterator

import numpy as np
from motion_scores import ObjectScore, alerts, filtered, first_warning, sightings

from neuro_perception.events.motion.detector import MotionConfig, Sighting
from neuro_perception.simulation.motion_clips import (
    MotionClip,
    flight_clip,
    turning_clip,
    walker_clip,
)

FLIGHT_S = 3
WAYS = {"imu": True, "events": False}


def object_figures(clips: Iterable[MotionClip]) -> dict[str, object]:
    scores = {way: ObjectScore() for way in WAYS}
    for clip in clips:
        for way, found in each_way(clip):
            scores[way].add(clip, found)
    return {way: score.summary() for way, score in scores.items()}


def warning_figures(clips: Iterable[MotionClip]) -> dict[str, object]:
    warnings = {way: [] for way in WAYS}
    for clip in clips:
        for way, found in each_way(clip):
            warnings[way].append(first_warning(clip, found) or (0.0, np.nan))
    figures = {}
    for way in WAYS:
        true_s, reported_s = np.array(warnings[way]).T
        figures[way] = {
            "flagged_200_ms_before": f"{np.sum(true_s > 0.1999)} of {len(true_s)}",
            "median_warning_ms": 1e3 * float(np.median(true_s)),
            "median_contact_error_ms": 1e3 * float(np.nanmedian(np.abs(reported_s - true_s))),
        }
    return figures


def false_alerts(clips: Iterable[MotionClip]) -> dict[str, int]:
    counts = dict.fromkeys(WAYS, 0)
    for clip in clips:
        for way, found in each_way(clip):
            counts[way] += alerts(found)
    return counts


def each_way(clip: MotionClip) -> Iterator[tuple[str, list[Sighting]]]:
    batches = filtered(clip)
    for way, with_imu in WAYS.items():
        yield way, sightings(clip, batches, MotionConfig(), with_imu)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--split", default="test", choices=["validation", "test"])
    parser.add_argument("--turns", type=int, default=150, help="clips of a turning camera")
    parser.add_argument("--balls", type=int, default=80)
    parser.add_argument("--others", type=int, default=20, help="clips of each other kind")
    parser.add_argument("--minutes", type=int, default=3, help="of flight that hits nothing")
    args = parser.parse_args()
    split, others = args.split, range(args.others)
    flights = range(args.balls, args.balls + args.minutes * 60 // FLIGHT_S)
    for name, score, clips in (
        ("turning", object_figures, (turning_clip(split, n) for n in range(args.turns))),
        ("walker, still", object_figures, (walker_clip(split, 2 * n) for n in others)),
        ("walker, panning", object_figures, (walker_clip(split, 2 * n + 1) for n in others)),
        ("ball", warning_figures, (flight_clip(split, n, True) for n in range(args.balls))),
        ("pole", warning_figures, (flight_clip(split, n, False, into="pole") for n in others)),
        ("wall", warning_figures, (flight_clip(split, n, False, into="wall") for n in others)),
        ("false alerts", false_alerts, (flight_clip(split, n, False, FLIGHT_S) for n in flights)),
    ):
        print(json.dumps({name: score(clips)}), flush=True)


if __name__ == "__main__":
    main()
