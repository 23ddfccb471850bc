import pytest

from seesay_models.objects.detector import Detection
from seesay_models.objects.rectifier import recounted, rectified
from seesay_models.objects.tracks import Sightings
from seesay_models.picture import WHOLE_PICTURE, Region
from tests.media import man_in_car

ACTOR, BESIDE = Region(0.3, 0.2, 0.15, 0.6), Region(0.46, 0.4, 0.4, 0.4)
NAMES = {"person", "car", "truck", "skateboard", "bottle"}


def sighted(*looks):
    sightings = Sightings()
    for look in looks:
        sightings.add(WHOLE_PICTURE, [Detection(name, 0.95, box) for name, box in look])
    return sightings


def liking(word):
    return lambda phrase: 3.0 * (word in phrase)


def test_the_detector_finds_the_man_and_places_him_in_the_whole_picture(models):
    for view in (WHOLE_PICTURE, Region(0.1, 0, 0.8, 1)):
        man = next(one for one in models.detector(man_in_car(), view) if one.name == "person")
        assert man.score > 0.9 and man.box.centre == pytest.approx((0.5, 0.6), abs=0.2)


def test_prominence_is_area_times_the_union_of_presence_and_movement():
    small = [Region(0.1 * step, 0, 0.2, 0.1) for step in range(4)]
    looks = [[("dog", box)] + [("car", BESIDE)] * (step % 2) for step, box in enumerate(small)]
    car, dog = sighted(*looks).tracks()
    assert (car.name, car.sightings, car.prominence) == ("car", 2, pytest.approx(0.16 * 0.5))
    assert (dog.name, dog.sightings, dog.prominence) == ("dog", 4, pytest.approx(0.02))


def test_an_object_goes_only_if_neither_model_supports_it():
    phrase, nothing, board = "a person standing on a skateboard", sighted([]), sighted([("skateboard", BESIDE)])
    assert rectified(phrase, liking("-"), nothing, NAMES, None) == "a person standing"
    assert rectified(phrase, liking("skateboard"), nothing, NAMES, None) == phrase
    assert rectified(phrase, liking("-"), board, NAMES, None) == phrase


@pytest.mark.parametrize(
    "phrase", ["a person standing next to a car", "a person trying to lift a skateboard", "a couple of trucks driving"]
)
def test_a_seen_object_stays_and_no_cut_leaves_a_fragment(phrase):
    assert rectified(phrase, liking("-"), sighted([("car", BESIDE)]), NAMES, None) == phrase


def test_an_object_is_added_only_if_its_track_persists_and_the_second_model_agrees():
    once, twice = sighted([("car", BESIDE)]), sighted([("car", BESIDE)], [("car", BESIDE)])
    assert rectified("a person walking", liking("car"), twice, NAMES, ACTOR) == "a person walking near a car"
    assert rectified("a person walking", liking("car"), once, NAMES, ACTOR) == "a person walking"
    assert rectified("a person walking", liking("-"), twice, NAMES, ACTOR) == "a person walking"


def test_a_number_that_the_detector_disputes_is_left_out():
    bottles = [Detection("bottle", 0.99, ACTOR)] * 2
    assert recounted("three bottles on a table", bottles) == "bottles on a table"
    assert recounted("two bottles on a table", bottles) == "two bottles on a table"
    assert recounted("two lamps on a table", bottles) == "two lamps on a table"
