"""A place that rays can be cast into."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from neuro_perception.errors import InputError
from neuro_perception.sensors.transforms import Matrix, turn_matrix
from neuro_perception.simulation.scenes import places
from neuro_perception.simulation.scenes.mesh import Surface

SPLITS = "train", "validation", "test"
KINDS = "street", "wood", "room", "aerial"
_KIND_ODDS = 0.72, 0.08, 0.12, 0.08


class Hits(NamedTuple):
    """Where rays end. One that hits nothing has an infinite reach, and the rest means nothing."""

    reach: NDArray[np.float32]  # In multiples of the ray's direction.
    normal: NDArray[np.float32]
    part: NDArray[np.int32]  # An index into the scene's `colours` and `surfaces`.


class Scene:
    """The same split and number always give the same place. No two splits share one."""

    def __init__(self, split: str, number: int, kind: str | None = None) -> None:
        rng = np.random.default_rng([SPLITS.index(split), number])
        drawn = str(rng.choice(KINDS, p=_KIND_ODDS))
        self.kind = kind or drawn
        mesh = {"wood": places.wood, "room": places.room}.get(self.kind, places.street)(rng)
        pieces, colours, surfaces = zip(*mesh.parts, strict=True)
        self.colours, self.surfaces = np.array(colours, np.float32), np.array(surfaces)
        self._parts = np.repeat(np.arange(len(pieces), dtype=np.int32), [len(p) for p in pieces])
        self._waves = rng.normal(0, 0.025, (2, 3)).astype(np.float32)
        self._swell = np.float32(0 if self.kind == "room" else rng.exponential(0.3))
        corners = np.concatenate(pieces).reshape(-1, 3)
        corners[:, 2] += self._ground_height(corners[:, :2])
        self._open3d = _open3d()
        self._caster = self._open3d.t.geometry.RaycastingScene(nthreads=1)
        indices = np.arange(len(corners), dtype=np.uint32).reshape(-1, 3)
        self._caster.add_triangles(*map(self._open3d.core.Tensor.from_numpy, (corners, indices)))

    def _ground_height(self, xy: NDArray[Any]) -> NDArray[Any]:
        heights: NDArray[Any] = np.sin(xy @ self._waves) @ np.full(3, self._swell)
        return heights

    def viewpoint(self, rng: np.random.Generator) -> Matrix:
        """A pose in the place for a sensor with x forward and z up, on a vehicle or a drone."""
        at = rng.uniform((-places.PATH_M, -0.8, 1.5), (places.PATH_M, 0.8, 2.1))
        tilt = rng.normal(0, 0.7, 3)
        if self.kind == "room":
            at, tilt = rng.uniform((-0.2, -0.2, 0.25), (0.2, 0.2, 1.7)), 4 * tilt
        elif self.kind == "aerial":
            at[2], tilt = rng.uniform(12, 40), rng.uniform((-8, 20, 0), (8, 85, 0))
        elif rng.random() < 0.2:
            at[2] = rng.uniform(0.4, 2.8)
        at[2] += self._ground_height(at[:2])
        return turn_matrix((0, 0, rng.uniform(-180, 180)), at) @ turn_matrix(tilt)

    def cast(self, origins: NDArray[Any], directions: NDArray[Any]) -> Hits:
        """The first surface along each of N x 3 directions, from one origin or from N."""
        rays = np.empty((len(directions), 6), np.float32)
        rays[:, :3], rays[:, 3:] = origins, directions
        found = self._caster.cast_rays(self._open3d.core.Tensor.from_numpy(rays), nthreads=1)
        parts = self._parts.take(found["primitive_ids"].numpy(), mode="clip")
        return Hits(found["t_hit"].numpy(), found["primitive_normals"].numpy(), parts)

    def past_glass(self, origin: NDArray[Any], rays: NDArray[Any], hits: Hits) -> NDArray[Any]:
        """The reach of rays that go in at one window and out at another."""
        reach, through = hits.reach.copy(), np.flatnonzero(self.is_of(hits, Surface.GLASS))
        for _ in range(2):
            reach[through] += 0.01 / np.linalg.norm(rays[through], axis=1)
            behind = self.cast(origin + rays[through] * reach[through, None], rays[through])
            reach[through] += behind.reach
            through = through[self.is_of(behind, Surface.GLASS)]
        return reach

    def is_of(self, hits: Hits, surface: Surface) -> NDArray[np.bool_]:
        """Which rays end on such a surface."""
        return np.asarray((self.surfaces[hits.part] == surface) & np.isfinite(hits.reach))


def _open3d() -> Any:
    """Imported late, since it takes a second and only the `train` extra has it."""
    try:
        import open3d
    except ModuleNotFoundError:
        raise
    except (ImportError, OSError) as error:
        raise InputError(
            f"Open3D does not load ({error}): install libgl1, libegl1 and libusb-1.0-0"
        ) from error
    return open3d
