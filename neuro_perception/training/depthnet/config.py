"""Settings of DepthNet's training. Importing them needs no torch."""

from dataclasses import dataclass

from neuro_perception.settings import setting
from neuro_perception.training.config import RunConfig


@dataclass(frozen=True, kw_only=True)
class DepthNetConfig(RunConfig):
    """How DepthNet is trained. The defaults are the published recipe."""

    network: str = setting("depthnet", "Which of the two.", choices=("depthnet", "depthnet-ds"))
    recipe: str = setting(
        "published",
        "published is masked MSE and Adam, its rate halved each epoch. short is MAE plus half "
        "RMSE and Muon, its rate falling to zero, and needs far fewer steps.",
        choices=("published", "short"),
    )
    epochs: int = setting(6, "Passes over the training frames.", limits=(1, 10**4))
    steps: int = setting(
        0, "Steps in all, shared among the epochs; 0 for one crop a frame.", limits=(0, 10**7)
    )
    batch: int = setting(4, "Crops in a step, in each process.", limits=(1, 256))
    learning_rate: float = setting(1e-4, "The first, or the peak.", limits=(1e-7, 1.0))
    crop: tuple[int, int] = setting((256, 1216), "Rows and columns of a crop.", limits=(32, 4096))
    int8_cost: float = setting(
        0.01,
        "Layers stay in 16 bits where 8 would raise RMSE or MAE by more than this share in all.",
        limits=(0.0, 1000.0),
    )
    quantiser_images: int = setting(
        24, "Training images that ranges and that cost are measured on.", limits=(1, 1000)
    )
    validation_sweeps: int = setting(
        10, "The last sweeps, at most a fifth, are scored and not trained on.", limits=(1, 1000)
    )
    max_sweeps: int = setting(
        1000, "Longer input is thinned evenly to this many sweeps (2 MB each).", limits=(2, 10**6)
    )
