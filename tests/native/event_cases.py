"""Seeded fuzz for the event code: random bytes, damaged streams, and words picked to hurt."""

import functools
from dataclasses import dataclass

import numpy as np

from neuro_perception.events.decoding.packets import Timeline
from neuro_perception.events.decoding.words import WORD_BYTES, WordDecoder, decoder_state
from neuro_perception.events.filter.config import IngestConfig
from neuro_perception.events.filter.ingest import NoiseFilter, Orientation, noise_struct
from neuro_perception.sensors.events import Tally
from neuro_perception.simulation.events import evt3_words, moving_discs


@dataclass
class EventCase:
    encoding: str
    size: tuple
    config: IngestConfig
    packets: list

    def job(self):
        orientation = Orientation(self.size, self.config)
        return [
            np.array([2, 1, len(self.packets)], np.int32),
            np.array(decoder_state(self.encoding, self.size), np.int64),
            noise_struct(orientation.size, self.config),
            orientation.map,
            *(b"\0" + packet for packet in self.packets),
        ]

    def run(self):
        decoder, timeline = WordDecoder(self.encoding, self.size, Tally()), Timeline(Tally())
        orientation = Orientation(self.size, self.config)
        noise, results = NoiseFilter(orientation.size, self.config), []
        for packet in self.packets:
            events, decoder.rest = decoder.decode(packet), b""
            timeline.order(events)
            results.append(noise.filter(orientation.apply(events)).tobytes())
        return results


def stream(rng, kind, size):
    if kind == 0:
        return rng.integers(1 << 16, size=3000)
    if kind == 1:  # Addresses at the sensor's edges, full vectors, and time that leaps.
        values = [0, 1, *size, size[0] - 1, size[1] - 1, 0xFF, 0x7FF, 0x800, 0xFFF]
        return rng.choice([0, 1, 2, 3, 4, 4, 5, 5, 6, 8], 3000) << 12 | rng.choice(values, 3000)
    if kind == 2:  # As many events as words can hold.
        return np.r_[0x8000, 0x6000, 0x2000, 0, np.tile([0x3000, *[0x4FFF, 0x5FFF] * 40], 20)]
    words = evt3_words(moving_discs((64, 48), 0.3, 1, rng))
    words[rng.integers(len(words), size=10)] = rng.integers(1 << 16, size=10)
    return words


@functools.cache
def event_cases():
    rng, cases = np.random.default_rng(4), []
    sizes = [(1, 1), (2, 1), (7, 9), (64, 48), (2048, 3), (5, 2048), (347, 261)]
    for index in range(420):
        size, encoding = sizes[index % 7], list(WORD_BYTES)[index % 3]
        config = IngestConfig(
            roi=(size[0] // 3, 0, 0, 0) if index % 5 == 0 else (0, 0, 0, 0),
            flip_x=bool(rng.integers(2)),
            rotation_deg=rng.choice([0, 90, 180, 270]),
            min_support=rng.choice([0, 0.5, 2]),
            max_half_life_s=rng.choice([0.004, 0.25]),
            refractory_s=rng.choice([0, 0, 0.001]),
            hot_pixel_hz=rng.choice([0, 1, 1e4]),
        )
        data = stream(rng, index % 4, size).astype("<u2").view(np.uint8)
        packets = np.split(
            data, np.sort(2 * rng.integers(len(data) // 2, size=3)) + index % 11 // 10
        )
        cases.append(EventCase(encoding, size, config, [part.tobytes() for part in packets]))
    return cases
