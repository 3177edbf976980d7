"""What a file may leave unsaid: its layout and its units."""

from dataclasses import dataclass

from neuro_perception.errors import InputError
from neuro_perception.settings import Settings, setting

AUTO = "auto"
EVENT_ENCODINGS = AUTO, "evt2", "evt3", "dvs128", "davis", "nmnist"
TIME_UNITS = AUTO, "s", "ms", "us", "ns"


@dataclass(frozen=True, kw_only=True)
class EventFileConfig(Settings):
    """How to read an event file."""

    encoding: str = setting(
        AUTO,
        "Of an event file whose header names none: Prophesee's words, jAER's records of a DVS128 "
        "or a DAVIS, or N-MNIST's.",
        choices=EVENT_ENCODINGS,
    )
    time_unit: str = setting(
        AUTO,
        "Of the times in a text, NumPy or HDF5 event file.",
        choices=TIME_UNITS,
    )
    columns: str = setting(
        "",
        "The columns of such a file in their order, as in x,y,t,p. Any other name skips one.",
    )


@dataclass(frozen=True, kw_only=True)
class SweepFileConfig(Settings):
    """How to read sweep files."""

    values_per_point: int = setting(
        0, "In a .bin sweep, x, y and z first; 0 tells it from the values.", limits=(0, 16)
    )
    value_type: str = setting(
        AUTO, "Of the values in a .bin sweep.", choices=(AUTO, "float32", "float64")
    )
    length_unit: str = setting(
        AUTO,
        "Of the points in sweep files. With auto they must make sense as metres.",
        choices=(AUTO, "m", "cm", "mm"),
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.values_per_point in (1, 2):
            raise InputError(f"values_per_point must be 3 or more, not {self.values_per_point}")
