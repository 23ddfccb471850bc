import itertools

import numpy as np
import pytest

from seesay_models.captions.scene import LONG_TAKE_S, Camera, Scene
from seesay_models.picture import WHOLE_PICTURE, Region
from seesay_models.scene.background import Background
from seesay_models.scene.tracks import MOST_MISSES, Tracker, prominences
from tests.media import man_in_car
from tests.models.staged import ROOM, Figure, Script, Shot, car, person, walk

PARCEL = Region(0.2, 0.6, 0.1, 0.15)


def tracked(shots):
    """The tracks after each shot."""
    tracker = Tracker(itertools.count())
    return [
        tracker.update(shot.observed(t_s), [figure.detection for figure in shot.figures if not shot.undetected])
        for t_s, shot in enumerate(shots)
    ]


def numbers(shots):
    return [[track.number for track in tracks] for tracks in tracked(shots)]


def test_the_detector_finds_the_man_and_places_him_in_the_whole_picture(models):
    for view in (WHOLE_PICTURE, Region(0.1, 0, 0.8, 1)):
        man = next(one for one in models.detector.detect([(man_in_car(), view)])[0] if one.name == "person")
        assert man.score > 0.9 and man.box.centre == pytest.approx((0.5, 0.6), abs=0.2)


def test_a_hazard_after_a_long_stillness_counts_as_much_as_after_a_short_one():
    def score_after(still_s):
        script, vector = Script(), np.ones(1, np.float32)
        scene = Scene(Camera(script))
        for t_s, script.shot in ((0, Shot()), (still_s, Shot(shows=("smoke",)))):
            scene.note_whole(script.shot.observed(t_s), vector, script.scores(vector))
        return scene.in_context(script.scores(vector), still_s, [])["smoke"]

    assert score_after(3600) == pytest.approx(score_after(5))


def test_a_camera_is_a_fixed_one_again_some_time_after_a_cut():
    script, vector = Script(), np.ones(1, np.float32)
    camera, scores = Camera(script), []
    for _ in range(2):
        scene = Scene(camera)
        scene.note_whole(Shot().observed(0), vector, script.scores(vector))
        scores.append([scene.in_context(script.scores(vector), t_s, [])["surveillance"] for t_s in (0, LONG_TAKE_S)])
    assert scores[1][0] < scores[0][0] and scores[1][1] == scores[0][1]
    assert scene.is_edit(1) and not scene.is_edit(LONG_TAKE_S)


def test_a_track_outlives_a_miss_and_keeps_its_number():
    shots = walk(0.05, steps=5, pace=0.1)
    shots[2].undetected = True
    assert numbers(shots) == [[0]] * 5
    assert tracked(shots)[-1][0].presence == 4 / 5


def test_a_track_ends_once_it_has_been_missed_too_often_and_its_number_is_not_used_again():
    shots = [*walk(0.1, steps=2), *[Shot()] * (MOST_MISSES + 1), *walk(0.1, steps=1)]
    assert numbers(shots)[-3:] == [[0], [], [1]]


def test_two_who_pass_each_other_keep_their_numbers():
    shots = [Shot([person(0.2 + 0.15 * step, 0.15), person(0.65 - 0.15 * step, -0.15)]) for step in range(4)]
    assert {track.number: round(track.box.x, 2) for track in tracked(shots)[-1]} == {0: 0.65, 1: 0.2}


def test_a_track_never_passes_to_another_kind_and_goes_by_its_commonest_name():
    box = car(0.4).box
    *_, (vehicle, dog) = tracked([Shot([Figure(name, box)]) for name in ("car", "car", "truck", "dog")])
    assert (vehicle.number, vehicle.name, dog.number, dog.name) == (0, "car", 1, "dog")


def test_a_parked_car_that_the_detector_loses_is_known_for_as_long_as_its_place_looks_the_same():
    parked = [Shot([car(0.4)])] * 2 + [Shot([car(0.4)], undetected=True)] * 10
    assert numbers(parked)[-1] == [0]
    assert numbers(parked + [Shot()] * (MOST_MISSES + 1))[-1] == []


def test_an_arm_that_is_raised_is_no_step():
    reaching = Figure("person", person(0.4).box._replace(w=0.15), stirs=True)
    assert tracked([Shot([person(0.4)]), Shot([reaching])])[-1][0].step == 0
    assert tracked(walk(0.4, steps=2))[-1][0].step > 0.5


def test_prominence_is_area_times_the_union_of_presence_and_movement():
    dogs = [Figure("dog", Region(0.1 * step, 0, 0.2, 0.1), (0.1, 0)) for step in range(4)]
    frames = tracked([Shot([dog] + [car(0.6)] * (step >= 2)) for step, dog in enumerate(dogs)])
    assert prominences(frames) == pytest.approx({0: 0.02, 1: 0.04 * 0.5})


def test_the_background_shows_where_a_thing_was_left_and_that_it_was_taken():
    background, with_parcel = Background(), Shot(thing=PARCEL).observed(0).picture.pixels
    first, left, same, taken = (background.update(pixels, []) for pixels in (ROOM, with_parcel, with_parcel, ROOM))
    assert first is None and same is None
    assert (left.is_new, taken.is_new) == (True, False)
    assert left.box == taken.box == pytest.approx(PARCEL, abs=0.02)


def test_neither_a_change_of_light_nor_someone_who_comes_and_goes_is_a_thing():
    background, figure = Background(), person(0.4)
    views = [(ROOM, []), (Shot([figure]).observed(0).picture.pixels, [figure.box]), (ROOM, []), (ROOM // 2, [])]
    assert [background.update(*view) for view in views] == [None] * 4
