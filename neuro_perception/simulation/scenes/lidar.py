"""LiDARs: where their beams point, and what comes back."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray

from neuro_perception.sensors.sweep import Sweep
from neuro_perception.sensors.transforms import Matrix
from neuro_perception.simulation.scenes.mesh import Surface
from neuro_perception.simulation.scenes.scene import Scene

_GOLDEN = (5**0.5 - 1) / 2
_PRISM_TURNS = np.array([[12.16], [-7.77]])  # In a sweep.
_ROSETTE_PITCH = np.radians(0.25)  # Between the lasers.


class Beams(NamedTuple):
    """The shots of one sweep, in the LiDAR's frame."""

    directions: NDArray[np.float32]
    laser: NDArray[np.int32]


@dataclass(frozen=True)
class Lidar:
    """A spinning LiDAR with rings, or a non-repeating one whose lasers also nod up and down."""

    lasers: int = 64
    columns: int = 2000  # Shots of each laser in a sweep.
    elevations_deg: tuple[float, float] = (-24.8, 2.0)
    crowding: float = 0.0  # From 0 to 1: how much closer the rings lie towards the horizon.
    is_repeating: bool = True
    max_range_m: float = 120.0
    noise_m: float = 0.015
    laser_bias_m: float = 0.01  # The spread of each laser's own range error.
    laser_error: float = 0.1  # The spread of each laser's elevation, in ring gaps.
    drop_out: float = 0.02
    table_deg: tuple[float, ...] = ()  # A real sensor's elevations, in place of even ones.
    is_rosette: bool = False  # A non-repeating one that draws petals in a cone around x.

    @classmethod
    def of_table(cls, table_deg: ArrayLike, columns: int, max_range_m: float) -> "Lidar":
        """A spinning one with these elevations, from the lowest up."""
        table = tuple(np.asarray(table_deg, float).tolist())
        spinning = cls(len(table), columns, (table[0], table[-1]), table_deg=table)
        return replace(spinning, max_range_m=max_range_m, laser_error=0.02)

    def beams(self, rng: Generator, heading: float = 0.0, half_angle: float = np.pi) -> Beams:
        """Those within `half_angle` of a heading, in radians. Lasers count from the lowest up."""
        step, (low, high) = 2 * np.pi / self.columns, np.radians(self.elevations_deg)
        shots = np.arange(round(2 * half_angle / step))
        azimuth = heading - half_angle + step * (shots + rng.random((self.lasers, 1)))
        if self.table_deg:
            # A denser LiDAR has its added rings between those of the table.
            places = np.linspace(0, len(self.table_deg) - 1, self.lasers)
            places += rng.normal(0, self.laser_error * places[1], self.lasers)
            table = np.radians(self.table_deg)
            elevation = np.interp(np.sort(places), np.arange(len(table)), table)[:, None]
        elif self.is_rosette:
            # Two prisms turn against each other. The whole cone is shot, whatever the heading.
            shots = np.arange(self.columns)
            first, second = 2 * np.pi * (shots / self.columns * _PRISM_TURNS + rng.random((2, 1)))
            spot = (high - low) / 4 * (np.exp(1j * first) + np.exp(1j * second))
            elevation = spot.imag + _ROSETTE_PITCH * np.arange(self.lasers)[:, None]
            azimuth = np.broadcast_to(spot.real, elevation.shape)
        elif self.is_repeating:
            even = np.linspace(low, high, self.lasers)
            even += rng.normal(0, self.laser_error * (even[1] - even[0]), self.lasers)
            crowded = even * (1 - 0.6 * self.crowding * (1 - np.abs(even) / max(-low, high)))
            elevation = np.sort(crowded)[:, None]
        else:
            # Ten turns a sweep, in which the lasers nod at a rate that never falls into step.
            turns = 10
            azimuth += step * rng.random()
            nod = (azimuth / (2 * np.pi) + shots % turns) * (3 + _GOLDEN) + rng.random()
            share = 0.9 * np.abs(2 * (nod % 1) - 1) + np.linspace(0, 0.1, self.lasers)[:, None]
            elevation = low + (high - low) * share
        level = np.cos(elevation)
        axes = level * np.cos(azimuth), level * np.sin(azimuth), np.sin(elevation)
        directions = np.stack(np.broadcast_arrays(*axes), axis=-1).reshape(-1, 3)
        laser = np.repeat(np.arange(self.lasers, dtype=np.int32), len(shots))
        return Beams(directions.astype(np.float32), laser)

    def sample(self, count: int, rng: Generator) -> Beams:
        """A few shots, anywhere in the field of view."""
        up, around = (
            np.radians(rng.uniform(*self.elevations_deg, count)),
            rng.uniform(0, 2 * np.pi, count),
        )
        if self.is_rosette:
            up, around = 0.7 * np.radians(rng.uniform(*self.elevations_deg, (2, count)))
        directions = np.c_[np.cos(up) * np.cos(around), np.cos(up) * np.sin(around), np.sin(up)]
        return Beams(directions.astype(np.float32), np.zeros(count, np.int32))

    def denser(self, times: int) -> "Lidar":
        """The same with more rings."""
        return replace(self, lasers=times * self.lasers)

    def sweep(
        self, scene: Scene, pose: Matrix, rng: Generator, beams: Beams | None = None
    ) -> Sweep:
        """The returns of a whole sweep, or of some beams, from a LiDAR at rest at `pose`."""
        directions, laser = beams or self.beams(rng)
        ranges = self._ranges(scene, pose[:3, 3], directions @ pose[:3, :3].T, rng)
        ranges += rng.normal(0, self.laser_bias_m, self.lasers)[laser]
        kept = np.isfinite(ranges)
        points = (directions[kept] * ranges[kept, None]).astype(np.float32)
        return Sweep(points, frame_id="lidar", ring=laser[kept] if self.is_repeating else None)

    def _ranges(
        self, scene: Scene, origin: NDArray[Any], rays: NDArray[Any], rng: Generator
    ) -> NDArray[Any]:
        hits = scene.cast(origin, rays)
        ranges = hits.reach.astype(np.float64)
        slant = np.abs(np.einsum("ij,ij->i", hits.normal, rays))
        on_leaf, on_glass = scene.is_of(hits, Surface.LEAF), scene.is_of(hits, Surface.GLASS)
        # An echo fades with range and slant, and dark paint mirrors most of it away.
        shine = np.where(scene.is_of(hits, Surface.GLOSS), 0.25 * slant, 1.0)
        limit = self.max_range_m * (shine * np.where(on_leaf, 0.5, slant)) ** 0.25
        is_lost = ranges > limit * rng.uniform(0.6, 1.3, len(rays))
        is_lost |= rng.random(len(rays)) < np.where(on_glass, 0.45, self.drop_out)
        ranges = np.where(rng.random(len(rays)) < 0.7, scene.past_glass(origin, rays, hits), ranges)
        ranges += rng.normal(0, self.noise_m, len(rays)) + on_leaf * rng.normal(0, 0.03, len(rays))
        return np.where(is_lost | (ranges > self.max_range_m) | (ranges < 0.1), np.nan, ranges)


HDL_64 = Lidar(crowding=0.4)
VLP_16 = Lidar(16, 1800, (-15.0, 15.0), max_range_m=100.0, laser_error=0.01)
OS1_128 = Lidar(128, 1024, (-22.5, 22.5), laser_bias_m=0.003, laser_error=0.02)
MID_360 = Lidar(4, 5000, (-7.0, 52.0), is_repeating=False, max_range_m=60.0, laser_bias_m=0.003)
AVIA = replace(MID_360, lasers=6, columns=4000, elevations_deg=(-35.0, 35.0), is_rosette=True)
# fmt: off
PANDAR_64 = Lidar.of_table(np.r_[-25, -19, -14:-6, -6:2:49j, 3, 5, 8, 11, 15], 1800, 200.0)
PANDAR_40P = Lidar.of_table(np.r_[-25, -19, -14:-6, -6:2:25j, 3, 5, 8, 11, 15], 1800, 200.0)
RUBY_PLUS = Lidar.of_table(
    np.r_[-25, -19.6, -16, -13.6, -11.7, -10.3, -9.2, -8.3, -7.5, -7.1, -6.7:3.8:112j,
          4.2, 4.8, 5.7, 7.2, 10.8, 15],
    1800, 200.0,
)
VLP_32C = Lidar.of_table(
    np.r_[-25, -15.64, -11.31, -8.84, -7.25, -6.15, -5.33, -4.67, -4:1.667:18j,
          2.33, 3.33, 4.67, 7, 10.33, 15],
    1800, 200.0,
)
# fmt: on
HELIOS_32 = Lidar.of_table(np.r_[-55:-10:3, -10, -8:6.67:12j, 9, 11, 13, 15], 1800, 150.0)
UNEVEN = PANDAR_64, PANDAR_40P, RUBY_PLUS, VLP_32C, HELIOS_32


def random_lidar(rng: Generator) -> Lidar:
    """A spinning one of 16 to 128 beams, even or not, or one in five times a non-repeating one."""
    noise, bias, error, lost = rng.uniform((0.004, 0, 0, 0), (0.025, 0.025, 0.15, 0.08)).tolist()
    faults = {"noise_m": noise, "laser_bias_m": bias / 2, "drop_out": lost}
    if rng.random() < 1 / 16:
        return replace(AVIA, lasers=int(rng.choice([6, 12, 24])), max_range_m=150.0, **faults)
    if rng.random() < 1 / 7:
        columns = int(5000 * 2 ** rng.uniform(0, 3))  # Up to eight sweeps, accumulated.
        return Lidar(4, columns, (-30.0, 30.0), 0.0, False, 70.0, noise, bias / 4, 0.0, lost)
    if rng.random() < 0.4:
        return replace(UNEVEN[rng.integers(len(UNEVEN))], **faults)
    lasers = int(rng.choice([16, 32, 64, 128], p=[0.25, 0.45, 0.25, 0.05]))
    span = rng.uniform(24, 32) if rng.random() < 0.55 else rng.uniform(32, min(3 * lasers, 70))
    top = rng.uniform(2, 5) if rng.random() < 0.45 else span * rng.uniform(0.3, 0.5)
    columns, reach = (
        int(rng.choice([1024, 2048, 2048]) * rng.uniform(0.85, 1.1)),
        rng.uniform(80, 160),
    )
    return Lidar(
        lasers, columns, (top - span, top), rng.random(), True, reach, noise, bias, error, lost
    )
