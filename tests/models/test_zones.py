from dataclasses import replace

import numpy as np
import pytest

from benchmarks.rig.generated import filmed, two_movers
from seesay_models.boundaries.freezes import FreezeWatch
from seesay_models.zones import Zone, blurred_outside
from tests.media import street, timed

LEFT = ((0, 0), (0.4, 0), (0.4, 1), (0, 1))


@pytest.mark.parametrize(("mode", "is_left"), [("watch", True), ("ignore", False)])
def test_only_motion_that_is_watched_starts_an_event(models, mode, is_left):
    lane, zones = models.lanes.frame_lane(), (Zone(mode, LEFT),)
    spans = {
        span.number: span
        for picture in two_movers(street())
        for span in lane.observe(replace(picture, zones=zones)).spans
    }
    assert [span.region.centre[0] < 0.5 for number, span in spans.items() if number] == [is_left]


def test_the_models_see_no_detail_in_an_ignored_zone():
    seen = blurred_outside(street(), (Zone("ignore", LEFT),))
    assert (
        np.array_equal(seen[:, 260:], street()[:, 260:])
        and np.abs(np.diff(seen[:, :250].astype(int), axis=1)).max() < 5
    )


def test_a_repeated_picture_is_frozen_and_a_still_scene_is_not():
    def states(pictures):
        return list(map(FreezeWatch().is_frozen, list(pictures)[::7]))

    assert states(timed([street()] * 120))[-1]
    assert not any(states(filmed([street()] * 120, noise_levels=3)))
