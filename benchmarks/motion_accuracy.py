"""The motion pipeline on the simulator's test split, with an IMU and odometry and without."""

import argparse
import json

import numpy as np
from motion_scores import ObjectScore, alerts, filtered, first_warning, sightings

from neuro_perception.events.motion.detector import MotionConfig
from neuro_perception.simulation.motion_clips import flight_clip, turning_clip

FLIGHT_S = 3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--split", default="test", choices=["validation", "test"])
    parser.add_argument("--turns", type=int, default=150, help="clips of a turning camera")
    parser.add_argument("--balls", type=int, default=80)
    parser.add_argument("--minutes", type=int, default=3, help="of flight with no ball")
    args, config, ways = parser.parse_args(), MotionConfig(), {"imu": True, "events": False}
    scores = {way: ObjectScore() for way in ways}
    warnings, false = {way: [] for way in ways}, dict.fromkeys(ways, 0)
    flights = range(args.balls, args.balls + args.minutes * 60 // FLIGHT_S)
    for kind, numbers in (("turn", range(args.turns)), ("ball", range(args.balls)), ("", flights)):
        for number in numbers:
            if kind == "turn":
                clip = turning_clip(args.split, number)
            else:
                clip = flight_clip(args.split, number, bool(kind), 1.0 if kind else FLIGHT_S)
            batches = filtered(clip)
            for way, with_imu in ways.items():
                found = sightings(clip, batches, config, with_imu)
                if kind == "turn":
                    scores[way].add(clip, found)
                elif kind == "ball":
                    warnings[way].append(first_warning(clip, found) or (0.0, np.nan))
                else:
                    false[way] += alerts(found)
    results = {}
    for way in ways:
        true_s, reported_s = np.array(warnings[way]).T
        results[way] = scores[way].summary() | {
            "flagged_200_ms_before": float(np.mean(true_s > 0.1999)),
            "median_warning_ms": 1e3 * float(np.median(true_s)),
            "median_contact_error_ms": 1e3 * float(np.nanmedian(np.abs(reported_s - true_s))),
            "false_alerts_a_minute": false[way] / max(args.minutes, 1),
        }
    print(json.dumps(results, indent=2))


if __name__ == "__main__":
    main()
