from dataclasses import replace

import pytest

from seesay_models.captions.caption import Findings, caption_event
from seesay_models.memory.bank import Entry
from seesay_models.picture import Region
from seesay_models.zones import Zone
from tests.models.staged import EMPTY_ROOM, SOMEONE, Figure, Script, Shot, fall, final, person, walk

LOW = Figure("person", Region(0.4, 0.72, 0.17, 0.1))


def slowly(onto):
    """Someone lies down over six seconds."""
    boxes = [
        Region(0.45 - 0.008 * step, 0.5 + 0.035 * step, 0.06 + 0.018 * step, 0.3 - 0.033 * step) for step in range(7)
    ]
    return [Shot([Figure("person", box, (0, 0.02))], (onto,) * (box.h < 0.18)) for box in boxes]


def test_someone_who_goes_down_suddenly_fell():
    caption = final(fall())
    assert (caption.text, caption.topic) == ("A person fell and is lying on the floor.", "person fall")
    assert caption.key_s >= 1


def test_someone_who_lies_down_slowly_or_was_down_already_did_not_fall():
    for shots in (slowly("down"), [Shot([LOW], ("down",))] * 3):
        caption = final(shots)
        assert caption.text == "A person is lying on the floor." and "fall" not in caption.facts.tags


@pytest.mark.parametrize("shows", [("lying",), ("lying", "down")])
def test_lying_in_bed_is_no_incident_even_if_the_bed_looks_like_a_floor(shows):
    caption = final([Shot([LOW], shows)] * 3)
    assert caption.text == "A person is lying down." and not caption.facts.tags.keys() & {"fall", "down"}


@pytest.mark.parametrize("shows", ["down", "lying"])
def test_someone_who_lies_still_is_not_tagged_as_standing(shows):
    assert final([Shot([LOW], (shows,))] * 3).facts.tags.keys() == {shows}


@pytest.mark.parametrize(("suddenness", "has_fallen"), [(2.0, False), (2.9, True)])
def test_someone_who_barely_looks_down_fell_only_if_they_went_down_hard(suddenness, has_fallen):
    *before, last = Script().evidence([Shot([person(0.45, stirs=True)])] * 2)
    findings = Findings.of([*before, replace(last, scores=last.scores | {"down": -1.4}, suddenness=suddenness)])
    assert ("fall" in caption_event(findings, [], Script()).facts.tags) == has_fallen


def test_going_to_bed_is_no_fall():
    caption = final(slowly("lying"))
    assert caption.topic == "person lying" and not caption.facts.tags.keys() & {"fall", "down"}


def test_sitting_down_quickly_is_no_fall():
    caption = final(fall(onto="sitting"))
    assert (caption.text, [*caption.facts.tags]) == ("A person is sitting.", ["sitting"])


def test_a_fall_is_still_told_after_they_have_got_up_and_walked_on():
    caption = final(fall() + walk(0.45))
    assert caption.text == "A person fell and was lying on the floor."


def test_someone_who_stays_down_is_told_before_those_who_walk_past():
    caption = final(walk(0, 0.1, beside=[LOW._replace(box=LOW.box._replace(x=0.8))], shows=("down",)))
    assert (caption.text, caption.facts.counts) == ("A person is lying on the floor.", {"person": 3})


def test_a_fire_comes_before_whoever_walks_by_and_smoke_goes_without_saying():
    caption = final(walk(0, shows=("fire", "smoke")))
    assert caption.text == "A fire is burning, and a person is walking."
    assert next(iter(caption.facts.tags)) == "fire" and "smoke" in caption.facts.tags


def test_a_fight_comes_before_an_activity_and_takes_people():
    shows = ("fighting", "parcel")
    assert final([Shot([person(0.4, stirs=True), person(0.48, stirs=True)], shows)] * 3).text == (
        "Two people are fighting."
    )
    assert "fighting" not in final([Shot(shows=shows)] * 3).facts.tags


def test_an_activity_comes_before_travel_and_needs_the_motion_that_goes_with_it():
    assert final(walk(0, shows=("cycling",))).text == "A person is riding a bicycle."
    assert final(walk(0, pace=0.3, shows=("running",))).text == "A person is running."
    assert final([Shot([person(0.4)], ("cycling", "running"))] * 3).text == "A person is standing."


@pytest.mark.parametrize("sentence", ["A resident is lying in the aisle!", "A worker runs the press."])
def test_a_sites_sentence_is_never_reworded(sentence):
    assert final(walk(0, recalls=Entry(sentence, sentence.lower(), is_sites=True))).text == sentence


def test_a_sites_sentence_does_not_hide_an_incident():
    site = Entry("A resident is doing yoga.", "a resident doing yoga", is_sites=True)
    assert final([replace(shot, recalls=site) for shot in fall()]).topic == "person fall"


def test_an_empty_scene_is_described_but_never_by_someone_who_is_only_recalled():
    assert final([Shot()]).text == "The room is empty."
    assert final([Shot(recalls=SOMEONE)]).text == "Nobody is to be seen."


def test_a_room_with_someone_in_it_is_not_called_empty():
    assert final([Shot([person(0.4, stirs=True)], recalls=EMPTY_ROOM)]).text == "A person is in view."


def test_the_blur_of_a_mask_is_not_described():
    shots = [Shot(recalls=Entry("The picture is blurred.", "a blurred picture"))]
    assert final(shots).text == "The picture is blurred."
    assert "blur" not in final(shots, zones=(Zone("ignore", ((0, 0), (0.8, 0), (0.8, 1), (0, 1))),)).text


def test_saying_only_that_someone_is_there_has_less_confidence():
    vague = final([Shot([person(0.4)], everything_moves=True)] * 3)
    assert vague.text == "A person is in view." and 0 < vague.confidence < final(walk(0)).confidence <= 1
