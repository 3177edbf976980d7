"""The guidance scorer's training, from the simulator to the file."""

import numpy as np

from neuro_perception import DepthConfig
from neuro_perception.depth.completion.guidance.reference import SCORER_FILE, Surroundings, moved
from neuro_perception.depth.completion.model import SHIPPED_MODEL
from neuro_perception.depth.completion.runner import DepthRunner
from neuro_perception.training.guidance import main
from neuro_perception.training.guidance_examples import scene_examples


def test_the_written_scorer_lowers_the_error_that_it_was_trained_on(tmp_path):
    out = tmp_path / "guidance.safetensors"
    main(["--model", str(SHIPPED_MODEL), "--out", str(out), "--scenes", "1", "--steps", "300"])
    examples = zip(*scene_examples(0, DepthRunner(DepthConfig())), strict=True)
    *fields, truth = (np.concatenate(parts, axis=-1) for parts in examples)
    evidence = Surroundings(*fields)
    guided = moved(evidence, SCORER_FILE.load(out))
    assert np.abs(guided - truth).mean() < 0.97 * np.abs(evidence.depth - truth).mean()
