import pytest

from seesay_models.memory.concepts import Place
from seesay_models.picture import Region
from seesay_models.zones import Zone
from tests.models.staged import Figure, Shot, car, final, person, walk

EMPTY = [Shot()]
PARCEL = Region(0.2, 0.6, 0.1, 0.15)
STREET = Place([], "on a street", "along a street")
DRIVEWAY = Zone("label", ((0, 0), (0.6, 0), (0.6, 1), (0, 1)), "driveway")
DOOR = Zone("label", ((0.6, 0), (1, 0), (1, 1), (0.6, 1)), "the door")


@pytest.mark.parametrize(
    ("count", "who"), [(1, "A person is"), (2, "Two people are"), (4, "Several people are"), (9, "Many people are")]
)
def test_those_who_walk_are_counted(count, who):
    caption = final(walk(*(0.07 * place for place in range(count)), steps=3))
    assert (caption.text, caption.facts.counts) == (f"{who} walking.", {"person": count})


def test_neither_one_miss_nor_a_doubtful_figure_changes_the_count():
    shots = walk(0, 0.3, beside=[person(0.9, score=0.55)])
    del shots[2].figures[0]
    assert final(shots).facts.counts == {"person": 2}


def test_one_who_walks_past_others_is_told_apart_from_them():
    caption = final(walk(0, beside=[person(0.7), person(0.8), person(0.9)]))
    assert (caption.text, caption.facts.counts) == ("A person is walking, with others nearby.", {"person": 4})


def test_of_two_people_the_one_who_stands_is_not_said_to_walk():
    assert final(walk(0, beside=[person(0.9)])).text == "A person is walking, with another nearby."


def test_the_motion_decides_between_verbs_that_look_alike():
    assert final([Shot([person(0.4, stirs=True)])] * 4).text == "A person is standing."
    assert final(walk(0.1, shows=("sitting",))).text == "A person is walking."
    assert final([Shot([car(0.4)])] * 4).text == "A car is parked."
    assert final(walk(0, figure=car, pace=0.25), place=STREET).text == "A car is driving along a street."


def test_someone_arrives_only_where_nobody_was():
    assert final(walk(0), before=EMPTY).text == "A person walked into view."
    assert "arriving" not in final(walk(0.2), before=[Shot([person(0.2)])]).facts.tags


def test_someone_who_stops_is_told_as_they_are_now():
    shots = walk(0) + [Shot([person(0.55)])] * 2
    assert final(shots).text == "A person was walking and is now standing."
    assert final(shots, before=EMPTY).text == "A person walked into view and is now standing."


def test_someone_walks_out_of_view():
    caption = final(walk(0.45) + EMPTY)
    assert caption.text == "A person walked out of view." and "leaving" in caption.facts.tags


def test_someone_who_was_there_before_the_event_and_is_gone_by_its_first_frame_has_left():
    assert final(EMPTY, before=[Shot([person(0.92)])] * 2).text == "A person left."


def test_nobody_leaves_because_the_detector_loses_them_or_the_camera_turns_away():
    lost = [*walk(0.1), Shot([person(0.7, 0.15)], undetected=True)]
    panned = [*walk(0.1), Shot(everything_moves=True)]
    assert ["leaving" in final(shots).facts.tags for shots in (lost, panned)] == [False, False]


def test_a_car_arrives_and_parks():
    caption = final([*walk(0, figure=car, pace=0.2), Shot([car(0.65)])], before=EMPTY)
    assert caption.text == "A car drove into view and stopped."
    assert {"arriving", "parking"} <= caption.facts.tags.keys()


def test_a_car_that_was_parked_drives_off_and_one_that_passes_does_not():
    drive = walk(0.2, figure=car, pace=0.2) + EMPTY
    assert final(drive, before=[Shot([car(0.1)])] * 5).text == "A car drove off."
    assert final(drive, before=EMPTY).text == "A car drove past."


def test_a_car_that_passes_parked_ones_is_the_only_one_that_drives():
    caption = final(walk(0, figure=car, pace=0.25, beside=[car(0.1, y=0.1), car(0.5, y=0.1)]))
    assert (caption.text, caption.facts.counts) == ("A car is driving.", {"vehicle": 3})


def test_someone_gets_out_of_a_car():
    parked = Shot([car(0.3)])
    shots = walk(0.4, beside=parked.figures)
    shots[0].shows = ("car door",)
    assert final(shots, before=[parked]).text == "A person got out of a car and is walking."


def test_a_car_that_someone_has_got_out_of_is_no_longer_driving():
    shots = [*walk(0, figure=car, pace=0.1), Shot([car(0.35)]), *walk(0.45, beside=[car(0.35)], shows=("car door",))]
    text = final(shots, before=EMPTY).text
    assert "is driving" not in text and "got out of a car" in text


def test_someone_gets_into_a_car_only_if_its_door_is_seen():
    parked = Shot([car(0.5)])
    shots = [*walk(0.1, beside=parked.figures), parked]
    assert "getting in" not in final(shots).facts.tags
    shots[-2].shows = ("car door",)
    assert final(shots).text == "A person was walking and got into a car."


@pytest.mark.parametrize(
    ("was", "now", "tag", "alone", "by_someone"),
    [
        (None, PARCEL, "thing left", "A box has appeared.", "put down a box"),
        (PARCEL, None, "thing taken", "A box has gone.", "took a box"),
    ],
)
def test_a_thing_is_left_or_taken(was, now, tag, alone, by_someone):
    before, after = [Shot(thing=was)], [Shot(thing=now)]
    assert final(after, before=before).text == alone
    caption = final(walk(0.3, thing=now) + after, before=before)
    assert caption.text == f"A person came into view, {by_someone} and left." and tag in caption.facts.tags


def test_named_zones_say_where_people_walk_and_wait():
    shots = walk(0, 0.1, steps=5, pace=0.13) + [Shot([person(0.62), person(0.72)])] * 2
    caption = final(shots, zones=(DRIVEWAY, DOOR), place=STREET)
    assert caption.text == "Two people walked along the driveway and are now standing at the door."


def test_a_zone_that_is_someones_takes_no_article():
    assert (
        final(walk(0), zones=(DRIVEWAY._replace(name="Anna's path"),)).text == "A person is walking along Anna's path."
    )


def test_each_object_has_its_track_and_the_zones_that_it_stands_in():
    caption = final([Shot([person(0.1), car(0.7)])] * 2, zones=(DRIVEWAY, DOOR))
    objects = [(one.track_id, one.name, one.zones) for one in caption.facts.objects]
    assert objects == [(0, "person", ("driveway",)), (1, "car", ("the door",))]


def test_an_animal_is_named():
    def dog(x, pace):
        return Figure("dog", Region(x, 0.6, 0.12, 0.12), (pace, 0))

    assert final(walk(0, figure=dog)).text == "A dog is moving about."
