"""Checks that the sensors' stamps are on one clock."""

import itertools
import statistics

from neuro_perception.depth.sync.clocks import MAX_SKEW_NS, offset_in_words
from neuro_perception.doctor.chart import FAIL, OK, WARN, Chart
from neuro_perception.messages.camera_info import CAMERA_INFO_TYPE
from neuro_perception.messages.picture import PICTURE_TYPES
from neuro_perception.recordings.survey import Survey

_ONE_CLOCK = (
    "have each driver stamp in ROS time (an Ouster's timestamp_mode is TIME_FROM_ROS_TIME), "
    "or synchronise the sensors by PTP"
)


def examine(
    survey: Survey, chart: Chart, topics: list[str], points: str, image_offset_s: float
) -> None:
    """A topic's lead is its stamps less their arrival, so topics need not come together."""
    leads, found = {}, len(chart.findings)
    for topic in topics:
        stream = survey.streams[topic]
        if stream.type == CAMERA_INFO_TYPE or not stream.times:  # Its stamp is never used.
            continue
        times = [(time, stamp) for time, stamp in stream.times if stamp]
        if 0 < (zeros := len(stream.times) - len(times)) <= len(times):
            text = f"on {topic}, the stamp is 0 in {zeros} of {len(stream.times)} messages"
            chart.add(WARN, "clocks", text, "drivers do that until they have the sensor's time")
        else:
            times = stream.times
        stamps = [stamp for _, stamp in times]
        if len(stamps) > 2 and len(set(stamps)) == 1:
            level = FAIL if topic == points else WARN
            chart.add(level, "clocks", f"the stamps on {topic} stand still", _ONE_CLOCK)
        elif sum(b < a for a, b in itertools.pairwise(stamps)) > 1:  # Once is a bag's loop.
            remedy = "check that only one driver publishes it, and that its clock does not step"
            chart.add(WARN, "clocks", f"the stamps on {topic} go back and forth", remedy)
        else:
            leads[topic] = int(statistics.median(stamp - time for time, stamp in times))
            leads[topic] += round(1e9 * image_offset_s) * (stream.type in PICTURE_TYPES)
    if not leads:
        return
    first, *others = leads
    now_ns = survey.streams[first].times[0][0]
    for topic in others:
        if abs(offset_ns := leads[topic] - leads[first]) > MAX_SKEW_NS:
            stamps_ns = now_ns + leads[topic], now_ns + leads[first]
            text = offset_in_words(offset_ns / 1e9, stamps_ns, topic, first)
            chart.add(FAIL, "clocks", f"{text}, so they cannot be paired", _ONE_CLOCK)
    if survey.is_live and "/clock" in survey.streams:
        chart.config["vehicle"]["use_sim_time"] = True
    elif abs(leads[first]) > MAX_SKEW_NS:
        clock = "this computer's clock" if survey.is_live else "the recorder's clock"
        text = offset_in_words(leads[first] / 1e9, (now_ns + leads[first], now_ns), first, clock)
        chart.add(WARN, "clocks", f"{text}, so moving transforms will not match", _ONE_CLOCK)
    if len(chart.findings) == found:
        chart.add(OK, "clocks", "the stamps are on one clock")
