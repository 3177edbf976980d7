"""The figures of `event_ingest`, and what has gone wrong with its data since the last report."""

import time

from neuro_perception.events.filter.ingest import NoiseReport
from neuro_perception.notes import Notes
from neuro_perception.sensors.events import DAMAGE, Tally, describe_damage

_COUNTS = ("packets", "events_in", "events_out", "shed", "triggers", "strays", "time_resets")


class EventStatistics:
    """One thread counts while another reports: no key is ever added, and none is reset."""

    def __init__(self) -> None:
        self.tally = Tally(dict.fromkeys((*_COUNTS, "size_changes", *DAMAGE), 0))
        self._before, self._reported_at = self.tally.copy(), time.monotonic()

    def report(self, noise: NoiseReport | None, notes: Notes) -> dict[str, str]:
        """Note the troubles, and return the values for the diagnostics."""
        counts, now = self.tally.copy(), time.monotonic()
        new, seconds = counts - self._before, now - self._reported_at
        figures = {
            "input_rate": new["events_in"] / seconds,
            "output_rate": new["events_out"] / seconds,
        }
        if noise:
            figures |= {
                "background_hz": noise.background_hz,
                "half_life_ms": noise.half_life_us / 1e3,
            }
        self._before, self._reported_at = counts, now
        values = {name: f"{value:.2f}" for name, value in figures.items()}
        values["hot_pixels"] = str(int(noise.hot_pixels) if noise else 0)
        troubles = {
            "shed": f"{new['shed']:,} events were shed, as they came faster than max_rate",
            "time_resets": "time jumped back",
            "size_changes": "the sensor's size changed, so the filter calibrates again",
        }
        for text in (*(text for key, text in troubles.items() if new[key]), *describe_damage(new)):
            notes.remark(text)
        return values | {key: str(count) for key, count in counts.items()}
