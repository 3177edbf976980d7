"""The first release's gesture model, whose crop had no path."""

from pathlib import Path

import numpy as np

from neuro_perception.events.gestures.focus import CROP_SHAPE, PATH
from neuro_perception.events.gestures.model import load_gesture_graph
from neuro_perception.runtime.model_file import load_model
from neuro_perception.runtime.native import Processor
from neuro_perception.runtime.spiking.cpu import SpikingSession
from neuro_perception.simulation.gesture_clips import make_clip
from neuro_perception.training.spiking.scoring import share_right
from neuro_perception.training.spiking.simulated import example_of

MODEL = Path(__file__).with_name("gesture.safetensors")


def test_it_gives_the_sums_that_its_own_crop_gives():
    example = example_of(make_clip("validation", 3, "circle", "close", (128, 128)))
    loaded = load_gesture_graph(str(MODEL))
    own, wider = (SpikingSession(each, Processor()) for each in (load_model(MODEL).graph, loaded))
    for step in range(len(example)):
        indices, counts = example.spikes(step)
        place, channel = np.divmod(indices, CROP_SHAPE[2])
        known = channel < PATH
        sums = own.step(((place * PATH + channel)[known], counts[known]))
        assert np.array_equal(sums, wider.step((indices, counts)))
    assert (example.indices % CROP_SHAPE[2] >= PATH).sum() > 500
    assert share_right(loaded, [example])["circle"] == 1
