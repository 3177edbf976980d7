"""Which of many topics holds a camera's pictures."""

import re
from collections.abc import Mapping

from neuro_perception.messages.picture import IMAGE_TYPE, PICTURE_TYPES, geometry_of

_OTHER_IMAGES = re.compile(r"depth(?!_?cam)|(range|signal|reflec|nearir)_image")


def picture_topics(
    types: Mapping[str, str], info_topic: str, geometry: str, *, is_only_camera: bool
) -> list[str]:
    """Those beside a `CameraInfo` topic, or else those of the only camera; the best first."""
    places = {name: _place(name) for name in types if is_picture_topic(types, name)}
    own = [name for name in places if info_topic and places[name] == _place(info_topic)]
    if not own and is_only_camera and len(set(places.values())) == 1:
        own = list(places)

    def rank(name: str) -> tuple[bool, bool, bool, str]:
        return geometry_of(name) != geometry, "color" not in name, types[name] != IMAGE_TYPE, name

    return sorted(own, key=rank)


def is_picture_topic(types: Mapping[str, str], name: str) -> bool:
    """Depth, and an Ouster's own panoramas, have the same type as a camera's pictures."""
    return types[name] in PICTURE_TYPES and not _OTHER_IMAGES.search(name.lower())


def _place(topic: str) -> str:
    return topic.removesuffix("/compressed").rpartition("/")[0].strip("/")
