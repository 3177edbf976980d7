"""What the early-step loss, the rate penalty, separable layers and quantisation each do.

Trains on four fifths of N-MNIST's Train, stretched to 50 steps, and scores the other fifth.
"""

import argparse
import copy
import dataclasses
from pathlib import Path

import numpy as np
import torch

from neuro_perception.notes import Notes
from neuro_perception.training.spiking import digits
from neuro_perception.training.spiking.batches import stacked
from neuro_perception.training.spiking.config import SpikingConfig
from neuro_perception.training.spiking.examples import Example
from neuro_perception.training.spiking.network import SpikingNetwork

STEPS, EARLY_STEP = 50, 20


def float_score(network: SpikingNetwork, examples: list[Example]) -> digits.DigitScore:
    clips = [
        (
            np.repeat(np.arange(STEPS, dtype=np.int32), np.diff(each.starts)),
            each.indices.astype(np.int32),
            each.counts.astype(np.float32),
        )
        for each in examples
    ]
    with torch.no_grad():
        frames = stacked(clips, STEPS, network.input_shape)
        logits, rates, _ = network(frames, network.rest(len(clips)))
    labels = np.array([digits.LABELS.index(each.label) for each in examples])
    right = (logits.cumsum(dim=1).argmax(dim=2).numpy() == labels[:, None]).mean(axis=0)
    sizes = [np.prod(layer.neurons) for layer in network.layers]
    return digits.DigitScore(right, float(np.average(rates.numpy(), weights=sizes)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="N-MNIST, with Train inside")
    parser.add_argument("--steps", type=int, default=300, help="of each training (default: 300)")
    args = parser.parse_args()
    train, held_out = next(
        digits.folds(digits.read_digits(args.folder / "Train", Notes(), STEPS), 5)
    )
    plain = SpikingConfig(
        steps=args.steps, quantised_steps=0, learning_rate=0.01, early_loss=False, rate_penalty=0
    )
    early = dataclasses.replace(plain, early_loss=True)
    sparse = dataclasses.replace(early, rate_penalty=3.0)

    def row(name: str, network: SpikingNetwork, bits: int | None) -> None:
        graph = network.export(bits or 8)
        score = digits.score_digits(graph, held_out) if bits else float_score(network, held_out)
        weights = [each.synapses.rows.numel() for each in network.layers]
        shares = *score.right[[EARLY_STEP - 1, STEPS - 1]], score.firing_rate
        cells = [name, *(f"{share:.1%}" for share in shares), f"{sum(weights[:-1]):,}"]
        print(f"| {' | '.join(cells)} |", flush=True)

    print("| Network | Right at step 20 | At step 50 | Firing | Convolution weights |")
    print("|---|---|---|---|---|")
    row("Loss at the last step, float", digits.train_digits(train, plain), None)
    row("Early-step loss, float", digits.train_digits(train, early), None)
    network = digits.train_digits(train, sparse)
    row("The same with a rate penalty of 3, float", network, None)
    for bits in (8, 4):
        row(f"That one, {bits}-bit after training", network, bits)
    aware = dataclasses.replace(
        sparse, steps=0, quantised_steps=args.steps // 5, weight_bits=4, learning_rate=0.002
    )
    row(
        "That one, trained on in 4-bit",
        digits.train_digits(train, aware, copy.deepcopy(network)),
        4,
    )
    separable = dataclasses.replace(sparse, separable=True)
    row("As the third, separable, float", digits.train_digits(train, separable), None)


if __name__ == "__main__":
    main()
