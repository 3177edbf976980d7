"""The model card's baseline, by SciPy, so that no code of ours decides it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.interpolate import LinearNDInterpolator


def qhull_triangulated(sparse: NDArray[Any], wanted: NDArray[np.bool_]) -> NDArray[Any]:
    """As `triangulated`. Where four returns lie on a circle, it may take the other diagonal."""
    pixels, depth = np.nonzero(sparse), np.zeros(sparse.shape)
    inverse = LinearNDInterpolator(np.transpose(pixels), 1 / sparse[pixels], fill_value=np.inf)
    depth[wanted] = 1 / inverse(*np.nonzero(wanted))
    return depth
