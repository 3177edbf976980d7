"""The images that go with sweep files: those of the same name."""

import os
import re
from pathlib import Path

from neuro_perception.notes import Notes
from neuro_perception.recordings.folders import files_in

_SUFFIXES = (".png", ".jpg", ".jpeg")
_FOLDER = re.compile(r"image|img|cam|rgb|colou?r|photo|picture|jpe?g|png", re.IGNORECASE)


def images_of(sweeps: list[Path], notes: Notes) -> dict[Path, Path]:
    """Those beside the sweeps; or else those of one folder of images, in or beside theirs."""
    home = Path(os.path.abspath(sweeps[0])).parent  # noqa: PTH100 - keeps symlinks
    found = {home: pairs} if (pairs := _pairs(sweeps, home)) else {}
    for folder in () if found else sorted({*home.glob("[!.]*"), *home.parent.glob("[!.]*")}):
        is_candidate = _FOLDER.search(folder.name) and os.access(folder, os.R_OK | os.X_OK)
        if is_candidate and (pairs := _pairs(sweeps, folder)):
            found[folder] = pairs
    if len(found) > 1:
        listed = ", ".join(map(str, found))
        notes.remark(f"using no image, as several folders have them; keep one of {listed}")
        return {}
    pairs = next(iter(found.values()), {})
    if 0 < len(pairs) < len(sweeps):
        notes.remark(f"{len(sweeps) - len(pairs):,} sweep(s) have no image of the same name")
    return pairs


def _pairs(sweeps: list[Path], folder: Path) -> dict[Path, Path]:
    images = {image.stem: image for image in files_in(folder, *_SUFFIXES)}
    stems = {sweep: sweep.stem.removesuffix(".pcd") for sweep in sweeps}
    return {sweep: images[stem] for sweep, stem in stems.items() if stem in images}
