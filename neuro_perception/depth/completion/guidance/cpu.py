"""Guidance on the C library, with the same bits as the reference."""

import numpy as np

from neuro_perception.depth.completion.guidance.picture import Rgb
from neuro_perception.depth.completion.guidance.reference import CIRCLES, SCORER_FILE, SURE, Pattern
from neuro_perception.depth.completion.scorer import Scorer
from neuro_perception.depth.completion.stages import Image
from neuro_perception.runtime.native import Processor, address, library


def guide_struct(height: int, width: int, pattern: Pattern, scorer: Scorer) -> bytes:
    """`np_guide_settings`."""
    fields = [
        np.array([width, height], np.int32),
        np.asarray(pattern.offsets, np.int32).reshape(CIRCLES, 8, 2),
        np.array([SURE, pattern.fineness, pattern.noise], np.float32),
        *(
            np.asarray(a, np.float32).reshape(s)
            for a, s in zip(scorer, SCORER_FILE.shapes, strict=True)
        ),
    ]
    return b"".join(field.tobytes() for field in fields)


def guide(
    depth: Image,
    confidence: Image,
    picture: Rgb,
    pattern: Pattern,
    scorer: Scorer,
    processor: Processor,
) -> Image:
    """See the reference."""
    height, width = size = depth.shape
    guided = np.empty(size, np.float32)
    library().np_guide(
        processor.isa,
        guide_struct(height, width, pattern, scorer),
        address(depth, np.float32, size),
        address(confidence, np.float32, size),
        address(picture, np.uint8, (*size, 3)),
        guided.ctypes.data,
    )
    return guided
