"""Settings of depth training. Importing them needs no torch."""

from dataclasses import dataclass

from neuro_perception.settings import Settings, setting


@dataclass(frozen=True, kw_only=True)
class TorchConfig(Settings):
    """Where any network is trained."""

    seed: int = setting(0, "Seed of the weights and the batches.", limits=(0, 2**31 - 1))
    threads: int = setting(1, "Threads that torch uses.", limits=(1, 256))
    device: str = setting(
        "auto", "auto takes a GPU if there is one.", choices=("auto", "cpu", "cuda")
    )


@dataclass(frozen=True, kw_only=True)
class RunConfig(TorchConfig):
    """Where and how any depth network is trained."""

    precision: str = setting(
        "auto",
        "Of the float network's products. auto is bfloat16 on a processor that has it.",
        choices=("auto", "float32", "bfloat16"),
    )


@dataclass(frozen=True, kw_only=True)
class TrainingConfig(RunConfig):
    """How the default depth network is trained."""

    steps: int = setting(12_000, "Steps in float.", limits=(0, 10**7))
    quantised_steps: int = setting(300, "Quantisation-aware steps after.", limits=(0, 10**7))
    keep: float = setting(
        0.0,
        "With --start-from: the share of its weights in the result, which then forgets less.",
        limits=(0.0, 1.0),
    )
    batch: int = setting(4, "Crops in a step, in each process.", limits=(1, 256))
    learning_rate: float = setting(6e-3, "The peak, in float.", limits=(1e-6, 1.0))
    rmse_weight: float = setting(
        0.5,
        "Of RMSE beside MAE in the loss. More trades sharp edges for fewer large errors.",
        limits=(0.0, 10.0),
    )
    simulated: float = setting(
        0.5, "The share of crops from the simulator; all, with no input.", limits=(0.0, 1.0)
    )
    jitter_share: float = setting(
        0.2, "The share of crops whose input is miscalibrated.", limits=(0.0, 1.0)
    )
    jitter_deg: float = setting(
        0.05,
        "Their rotation error about each axis, as a standard deviation (degrees). Each degree "
        "comes with 0.1 m along each axis.",
        limits=(0.0, 5.0),
    )
    jitter_px: float = setting(0.5, "Their shift in the image (pixels).", limits=(0.0, 50.0))
    jitter_ms: float = setting(
        2.0, "Their time offset (ms), at up to 15 m/s and 20 degrees a second.", limits=(0.0, 200.0)
    )
    validation_sweeps: int = setting(
        10, "The last sweeps, at most a fifth, are scored and not trained on.", limits=(1, 1000)
    )
    max_sweeps: int = setting(
        1000, "Longer input is thinned evenly to this many sweeps (2 MB each).", limits=(2, 10**6)
    )


@dataclass(frozen=True, kw_only=True)
class AdaptationConfig(RunConfig):
    """How a depth model is fine-tuned."""

    model: str = setting(
        "", "To start from: a file with its float weights beside it, `free`, or the default."
    )
    minutes: float = setting(10.0, "About how long to take.", limits=(0.01, 1440.0))
