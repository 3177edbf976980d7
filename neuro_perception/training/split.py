"""Divides a recording's sweeps between training and validation."""

from collections.abc import Iterable

from tqdm import tqdm

from neuro_perception.depth.rings import RingSweep, sort_into_rings
from neuro_perception.errors import InputError
from neuro_perception.sensors.sweep import Sweep


def split_sweeps(
    sweeps: Iterable[Sweep], most: int, most_held: int
) -> tuple[list[RingSweep], list[RingSweep]]:
    """Those to train on, and each sensor's last, up to a fifth. Long input is thinned evenly."""
    kept: list[RingSweep] = []
    every = 1
    for index, sweep in enumerate(tqdm(sweeps, "reading", unit=" sweeps", disable=None)):
        if index % every == 0 and (rings := sort_into_rings(sweep)):
            kept.append(rings)
            if len(kept) > most:
                kept, every = kept[::2], 2 * every
    if len(kept) < 2:
        raise InputError(f"training needs 2 sweeps of 1,000 returns or more, and found {len(kept)}")
    held: list[RingSweep] = []
    for sensor in dict.fromkeys(sweep.sensor for sweep in kept):
        own = [sweep for sweep in kept if sweep.sensor == sensor]
        held += own[len(own) - min(most_held, len(own) // 5) :]
    held = held or kept[-1:]
    return [sweep for sweep in kept if sweep not in held], held
