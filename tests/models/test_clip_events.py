import gc
import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.rig.generated import with_figure
from seesay_models.clips.partition import LONGEST_S, PartitionOptions, partition
from seesay_models.clips.proposals import WINDOW_S, passages
from seesay_models.clips.survey import FOLLOWING, SurveyFrame, survey
from seesay_models.picture import Picture
from tests.media import man_in_car, street, timed


def divided(levels, cuts=()):
    """At five moments a second."""
    signals = np.array(levels, float)[:, None]
    is_cut = np.isin(np.arange(len(levels)), cuts)
    return partition(np.arange(len(levels) + 1) / 5, signals, is_cut, PartitionOptions())


def proposed(pictures, end_s, models):
    moments = survey(pictures, lambda: end_s, models.lanes.frame_lane(FOLLOWING))
    return [one for passage in passages(moments, lambda: end_s, PartitionOptions()) for one in passage]


def test_an_event_ends_where_things_change_and_is_surer_for_it():
    found = divided([-1] * 35 + [1] * 65)
    assert [(start, end) for start, end, _ in found] == [(0, 35), (35, 100)]
    assert min(confidence for *_, confidence in found) > max(confidence for *_, confidence in divided([0] * 300))


def test_steady_activity_is_divided_into_usual_lengths():
    assert all(5 <= (end - start) / 5 <= LONGEST_S and confidence > 0 for start, end, confidence in divided([0] * 425))


def test_a_cut_divides_what_looks_alike():
    assert [start for start, *_ in divided([0] * 60)] == [0]
    assert [start for start, *_ in divided([0] * 60, cuts=[25])] == [0, 25]


def test_both_directions_count_alike():
    levels = np.repeat(np.random.default_rng(0).normal(size=6), [20, 45, 30, 60, 15, 40])
    mirrored = [(len(levels) - end, len(levels) - start, sure) for start, end, sure in divided(levels[::-1])]
    assert np.array(divided(levels)) == pytest.approx(np.array(mirrored[::-1]), abs=0.02)


@given(st.lists(st.tuples(st.floats(0.04, 50), st.floats(-3, 3), st.booleans()), min_size=1, max_size=40))
def test_every_moment_is_in_one_event_however_unevenly_they_come(moments):
    steps_s, levels, cuts = map(np.array, zip(*moments, strict=True))
    found = partition(np.append(0, steps_s.cumsum()), levels[:, None], cuts, PartitionOptions())
    assert [row for start, end, _ in found for row in range(start, end)] == list(range(len(moments)))
    assert all(0 <= confidence <= 1 for *_, confidence in found)


def test_each_slide_is_an_event_from_its_cut_to_the_next(models):
    found = proposed(timed([street()] * 122 + [man_in_car()] * 118), 16, models)
    assert [(one.start_s, one.end_s, one.is_still) for one in found] == [(0, 122 / 15, True), (122 / 15, 16, True)]


def test_a_screen_recordings_held_pictures_last_as_long_as_they_are_shown(models):
    pictures = [Picture(0, street()), Picture(10, street()), Picture(10.1, man_in_car()), Picture(400, street())]
    found = proposed(pictures, 420, models)
    assert [(one.start_s, one.end_s) for one in found] == [(0, 10.1), (10.1, 400), (400, 420)]


def test_a_gap_in_a_recording_is_no_part_of_the_event_before_it(models):
    scene, times_s = street(), [start_s + step / 5 for start_s in (0, 3600) for step in range(20)]
    found = proposed([Picture(t_s, with_figure(scene, int(40 + 90 * (t_s % 3600)))) for t_s in times_s], 3604, models)
    assert sum(one.end_s - one.start_s for one in found) == pytest.approx(8, abs=1.5)


def test_stillness_after_an_event_is_skipped(models):
    scene = street()
    pictures = [with_figure(scene, int(40 + 90 * np.clip(t_s - 8, 0, 4))) for t_s in np.arange(0, 30, 0.2)]
    opening, walk = proposed(timed(pictures, 5), 30, models)
    assert opening.is_still and (walk.start_s, walk.end_s) == pytest.approx((8, 12), abs=0.7)
    assert walk.at_rest.picture.t_s > 12


def test_a_long_recording_is_covered_once_and_only_a_window_of_it_is_held(models):
    seen = next(survey(timed([street()]), lambda: 1, models.lanes.frame_lane(FOLLOWING))).seen
    random, times_s, held = np.random.default_rng(0), [], []
    moments = (
        SurveyFrame(t_s, random.normal(size=4), random.random(), {0: 1.0}, 0, seen) for t_s in np.arange(0, 600, 0.5)
    )
    for passage in passages(moments, lambda: 600, PartitionOptions()):
        times_s += [(one.start_s, one.end_s) for one in passage]
        held.append(sum(type(thing) is SurveyFrame for thing in gc.get_objects()))
    assert (times_s[0][0], times_s[-1][1]) == (0, 600) and max(held) < 3 * WINDOW_S
    assert all(first[1] == second[0] <= first[0] + LONGEST_S for first, second in itertools.pairwise(times_s))
