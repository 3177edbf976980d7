"""Settings of depth training. Importing them needs no torch."""

from dataclasses import dataclass

from neuro_perception.settings import Settings, setting


@dataclass(frozen=True, kw_only=True)
class TrainingConfig(Settings):
    """How the depth network is trained."""

    steps: int = setting(12_000, "Steps in float.", limits=(0, 10**7))
    quantised_steps: int = setting(1_000, "Quantisation-aware steps after.", limits=(0, 10**7))
    batch: int = setting(4, "Crops in a step.", limits=(1, 256))
    learning_rate: float = setting(6e-3, "The peak, in float.", limits=(1e-6, 1.0))
    rmse_weight: float = setting(
        0.35,
        "Of RMSE beside MAE in the loss. More trades sharp edges for fewer large errors.",
        limits=(0.0, 10.0),
    )
    jitter_deg: float = setting(
        0.05,
        "Calibration jitter: the standard deviation of the input's rotation error in a fifth of "
        "the crops (degrees). Each degree comes with 0.1 m of offset.",
        limits=(0.0, 5.0),
    )
    validation_sweeps: int = setting(
        10, "The last sweeps, at most a fifth, are scored and not trained on.", limits=(1, 1000)
    )
    max_sweeps: int = setting(
        1000, "Longer input is thinned evenly to this many sweeps (2 MB each).", limits=(2, 10**6)
    )
    seed: int = setting(0, "Seed of the weights and the crops.", limits=(0, 2**31 - 1))
    threads: int = setting(1, "Threads that torch uses.", limits=(1, 256))
