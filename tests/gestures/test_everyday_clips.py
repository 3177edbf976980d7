"""The simulator's whole people, its things that are no hands, and its flawed recordings."""

import dataclasses

import numpy as np
import pytest

from neuro_perception.simulation.body_moves import GESTURE_MOVES, OTHER_MOVES, act
from neuro_perception.simulation.everyday_clips import EVERYDAY_ACTIONS, everyday_clip
from neuro_perception.simulation.gesture_clips import FRAME_S
from neuro_perception.simulation.skeleton import ARMS


def events_of(clip):
    (batch,) = clip.batches()
    return batch.events


@pytest.mark.parametrize("move", [*GESTURE_MOVES, *OTHER_MOVES])
def test_arms_keep_their_length_and_hands_a_human_speed(move):
    for seed in range(3):
        joints = act(move, FRAME_S, np.random.default_rng(seed))[0].joints
        for shoulder in ARMS:
            bones = np.linalg.norm(np.diff(joints[:, shoulder : shoulder + 3], axis=1), axis=2)
            assert bones.min() > 0.2 and bones.max() < 0.37
            assert (
                np.linalg.norm(np.diff(joints[:, shoulder + 2], axis=0), axis=1).max() < 9 * FRAME_S
            )


@pytest.mark.parametrize(("move", "sign"), [("swipe_left", -1), ("swipe_right", 1)])
def test_a_swipe_goes_its_way_with_either_hand(move, sign):
    hands = set()
    for seed in range(8):
        person, hand, (onset, clear, _) = act(move, FRAME_S, np.random.default_rng(seed))
        start, end = person.joints[[round(onset / FRAME_S), round(clear / FRAME_S)], hand, 0]
        assert sign * (end - start) > 0.15
        hands.add(hand)
    assert len(hands) == 2


@pytest.mark.parametrize("action", ["swinging", "shaking", "spinning", "blowing", "vibration"])
def test_a_thing_makes_events_and_is_no_gesture(action):
    clip = everyday_clip("validation", EVERYDAY_ACTIONS.index(action))
    still = dataclasses.replace(
        clip.scene,
        planes=0 * clip.scene.planes + clip.scene.planes[0],
        capsules=0 * clip.scene.capsules + clip.scene.capsules[0],
    )
    assert clip.label == "none"
    assert len(events_of(clip)) > len(events_of(dataclasses.replace(clip, scene=still))) + 200


def test_a_flawed_recording_is_in_order_and_has_its_gap():
    clip = dataclasses.replace(everyday_clip("train", 0), jitter_us=9e3, gaps_us=((5e5, 6e5),))
    t = events_of(clip)["t"]
    assert (np.diff(t) >= 0).all() and not ((t >= 5e5) & (t < 6e5)).any()
    assert np.array_equal(t, events_of(clip)["t"]) and (t > 6e5).sum() > 1000
