"""The steps of gradient descent: on a CPU or a GPU, in one process or many, and resumable."""

import copy
import dataclasses
import os
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import torch
from torch import distributed, nn
from torch.optim import Optimizer
from tqdm import tqdm

from neuro_perception.errors import InputError
from neuro_perception.runtime.processes import reuse_large_blocks
from neuro_perception.training.checkpoint import is_unfinished, resume_checkpoint, save_checkpoint
from neuro_perception.training.config import RunConfig

_CHECKPOINT_EVERY = 250
# What a run can change when it resumes.
_FREE_SETTINGS = "threads", "device", "precision", "quantised_steps", "keep"


class Zeros:
    """The weights that are exactly zero now. A tensor of nothing but zeros is only untrained."""

    def __init__(self, parameters: Iterable[torch.Tensor]) -> None:
        masks = ((each, each.detach() != 0) for each in parameters if each.dim() > 1)
        self._masks = [(each, mask) for each, mask in masks if mask.any() and not mask.all()]

    def drop_gradients(self) -> None:
        """Call before the optimiser's step."""
        for weights, mask in self._masks:
            if weights.grad is not None:
                weights.grad.mul_(mask)

    def restore(self) -> None:
        """Call after it: Muon moves weights that have no gradient."""
        for weights, mask in self._masks:
            weights.data.mul_(mask)


class Run:
    """One process's part in a training run. Under `torchrun`, each draws a batch of its own."""

    def __init__(self, config: RunConfig) -> None:
        self._config = config
        self.rank, self.processes = _variable("RANK", 0), _variable("WORLD_SIZE", 1)
        self.device = torch_device(config.device)
        by_name = {"auto": has_bfloat16(self.device), "bfloat16": True, "float32": False}
        self._is_mixed = by_name[config.precision]

    def alone(self) -> "Run":
        """For what the first process does after the others have left."""
        run = copy.copy(self)
        run.processes = 1
        return run

    def random(self, step: int) -> np.random.Generator:
        """A step's own random numbers, so that a resumed run draws the same batches."""
        return np.random.default_rng([self._config.seed, self.rank, step])

    def mixed_precision(self) -> torch.autocast:
        """For the network's forward pass. bfloat16 has float32's range, so no loss is scaled."""
        return torch.autocast(self.device.type, torch.bfloat16, self._is_mixed)

    def fit(
        self,
        network: nn.Module,
        optimisers: Sequence[Optimizer],
        loss_at: Callable[[int], torch.Tensor],
        steps: int,
        rate_at: Callable[[int], float],
        checkpoint: Path | None = None,
        resume: bool = False,
        seconds: float | None = None,
    ) -> int:
        """Train a network that is on `device`, and return the steps taken. Pruned weights stay 0.

        `rate_at` scales each optimiser's own rate. With `seconds`, the schedule follows the clock
        wherever that is ahead of the steps.
        """
        settings = dataclasses.asdict(self._config)
        settings = {key: value for key, value in settings.items() if key not in _FREE_SETTINGS}
        done = 0
        if checkpoint and resume:
            done = resume_checkpoint(checkpoint, network, optimisers, settings)
        elif checkpoint and is_unfinished(checkpoint):
            raise InputError(f"{checkpoint} holds an unfinished run: --resume it, or remove it")

        def keep() -> None:
            if checkpoint and self.rank == 0:
                unfinished = optimisers if done < steps else ()
                save_checkpoint(network, checkpoint, done, unfinished, settings)

        keep()  # Finds an unwritable folder now, not after an hour.
        network.train()
        zeros = Zeros(network.parameters())
        groups = [(group, group["lr"]) for each in optimisers for group in each.param_groups]
        began, average, hidden = time.monotonic(), None, self.rank > 0 or None
        progress = tqdm(range(done, steps), "training", steps, initial=done, disable=hidden)
        for step in progress:
            place = (
                max(step, int(steps * (time.monotonic() - began) / seconds)) if seconds else step
            )
            if place >= steps:
                break
            network.zero_grad()
            torch.autograd.backward(loss := loss_at(step))
            self._average_gradients(network)
            zeros.drop_gradients()
            if not torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0).isfinite():
                raise InputError("training diverged: lower the learning rate")
            for group, peak in groups:
                group["lr"] = peak * rate_at(place)
            for optimiser in optimisers:
                optimiser.step()
            zeros.restore()
            average = loss.item() if average is None else 0.99 * average + 0.01 * loss.item()
            progress.set_postfix(loss=f"{average:.3f}", refresh=False)
            if (done := step + 1) % _CHECKPOINT_EVERY == 0 or done == steps:
                keep()
        network.eval()
        return done

    def _average_gradients(self, network: nn.Module) -> None:
        """One exchange a step: these networks are too small for overlapping it to pay."""
        if self.processes > 1:
            gradients = [each.grad for each in network.parameters() if each.grad is not None]
            joined = torch.cat([each.flatten() for each in gradients]) / self.processes
            distributed.all_reduce(joined)
            parts = torch.split(joined, [each.numel() for each in gradients])
            for gradient, part in zip(gradients, parts, strict=True):
                gradient.copy_(part.view(gradient.shape))


@contextmanager
def training_run(config: RunConfig) -> Iterator[Run]:
    """Seed torch and join the other processes, if any. Only rank 0 should write files."""
    run = Run(config)
    reuse_large_blocks()  # Page faults would take a quarter of a step.
    torch.set_num_threads(config.threads)
    torch.manual_seed(config.seed)  # The same first weights in every process.
    if run.processes > 1:
        distributed.init_process_group("nccl" if run.device.type == "cuda" else "gloo")
    try:
        yield run
    finally:
        if run.processes > 1:
            distributed.destroy_process_group()


def trapezium(steps: int) -> Callable[[int], float]:
    """A short warm-up, a plateau, then a straight line down to zero."""
    return lambda step: min((step + 1) / 50, 1, (steps - step) / (0.7 * steps))


def _variable(name: str, default: int) -> int:
    value = os.environ.get(name, "")
    return int(value) if value.isdigit() and "TORCHELASTIC_RUN_ID" in os.environ else default


def has_bfloat16(device: torch.device) -> bool:
    """In hardware: emulating it is slower than float32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    features = Path("/proc/cpuinfo")
    return features.exists() and "avx512_bf16" in features.read_text()


def torch_device(name: str) -> torch.device:
    """The one that a config names."""
    if name == "cpu" or (name == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    index = _variable("LOCAL_RANK", 0)
    if index >= torch.cuda.device_count():
        raise InputError(f"torch finds no GPU number {index}: use --device cpu")
    torch.cuda.set_device(index)
    return torch.device("cuda", index)
