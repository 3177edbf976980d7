"""The odd cases. Those of the drivers are in tests/recordings/test_bag_motion.py."""

import numpy as np
import pytest

from neuro_perception.errors import InputError
from neuro_perception.messages.point_cloud import point_times

NOW_S = 1_700_000_000
SWEEP = np.linspace(0, 0.1, 20_000)


def read(values, stamp_s=NOW_S):
    return point_times("time", values, np.ones((len(values), 3), np.float32), round(stamp_s * 1e9))


@pytest.mark.parametrize(
    ("values", "stamp_s", "span"),
    [
        (SWEEP + 0.1, 0.1, (0, 0.1)),  # Just after a boot, absolute
        (SWEEP.astype("f4"), 0.1, (0, 0.1)),  # and relative.
        ((SWEEP + 900).astype("f4"), 900, (0, 0.1)),
        (SWEEP[8000:12_000].astype("f4"), NOW_S, (0.04, 0.06)),  # One sector.
        ((SWEEP[:50] * 1e9).astype("u4"), NOW_S, (0, 0.00025)),
        ((SWEEP[:50] + NOW_S) * 1e9, NOW_S, (0, 0.00025)),
        (np.append(SWEEP, [np.nan, np.inf]), NOW_S, (0, 0.1)),
    ],
)
def test_the_unit_and_the_origin_are_found(values, stamp_s, span):
    assert read(values, stamp_s).span == pytest.approx(span, abs=5e-5)


@pytest.mark.parametrize("values", [0 * SWEEP, np.nan * SWEEP, (SWEEP + NOW_S).astype("f4")])
def test_times_that_do_not_vary_are_none(values):
    assert read(values) is None


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        (SWEEP + NOW_S + 37, r"\+37.0 s from the cloud's stamp"),
        (SWEEP + 900, "on another clock"),
        (SWEEP * 10, "in no unit is one sweep"),  # Shares of a turn.
        (np.append(SWEEP, 1e30), "in no unit is one sweep"),
    ],
)
def test_times_that_make_no_sense_are_refused(values, cause):
    with pytest.raises(InputError, match=cause):
        read(values)
