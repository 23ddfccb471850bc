from dataclasses import replace

import numpy as np

from seesay_models.boundaries.tracker import Span
from seesay_models.captions.actions import Step
from seesay_models.captions.describer import CLOTHES, Description
from seesay_models.captions.story import Story
from seesay_models.phrases import sentence_of, subject_of
from seesay_models.picture import Region

EMPTY, STANDING, LYING = "an empty room", "a person standing at a table", "a person lying on the floor"
WALKING = "a person walking"
AT_THE_EDGE, IN_THE_MIDDLE = Region(0, 0.2, 0.5, 0.5), Region(0.3, 0.3, 0.3, 0.3)


def seen(phrase, confidence=0.8):
    return Description(phrase, sentence_of(phrase), confidence, {subject_of(phrase): 0.95})


def span_of(start_s, end_s, region=AT_THE_EDGE):
    return Span(0, start_s, end_s, region, region, False, np.zeros(1), end_s=end_s)


def told(before, *phrases, region=AT_THE_EDGE, view_is_fixed=True):
    """The interim captions, then the final one. The phrases are seen two seconds apart."""
    story, span = Story(), span_of(0, 2 * len(phrases), region)
    story.before = before and seen(before)
    texts = []
    for number, phrase in enumerate(phrases):
        story.add(Step(2 * number, seen(phrase), view_is_fixed=view_is_fixed))
        texts.append((telling := story.interim(span)) and telling.text)
    return [*texts, story.final(span).text]


def test_someone_comes_and_goes_and_the_first_glimpse_is_not_believed():
    assert told(EMPTY, LYING, STANDING, STANDING, EMPTY) == [
        "A person comes into view.",
        "A person is standing at a table.",
        "A person is standing at a table.",
        "The person has left.",
        "A person came into view, was standing at a table and left.",
    ]


def test_travel_tells_how_they_came_and_went():
    assert (
        told(EMPTY, WALKING, WALKING, WALKING, STANDING, STANDING)[-1]
        == "A person walked into view and is now standing at a table."
    )
    assert (
        told(None, STANDING, STANDING, WALKING, EMPTY)[-1] == "A person was standing at a table and walked out of view."
    )
    assert told(EMPTY, "a car driving", "a car driving", EMPTY)[-1] == "A car drove through the picture."


def test_those_who_have_left_are_named_by_their_kind():
    assert told("cars driving", EMPTY)[0] == "The vehicles have left."


def test_someone_who_was_there_before_the_event_leaves():
    assert told(STANDING, EMPTY) == ["The person has left.", "A person left."]


def test_a_doubtful_last_sight_does_not_hide_a_departure():
    story = Story()
    heel = replace(seen(STANDING), subjects={None: 0.8, "person": 0.2})
    for t_s, description in enumerate((seen(STANDING), heel, seen(EMPTY))):
        story.add(Step(t_s, description))
    assert story.interim(span_of(0, 6)).text == "The person has left."


def test_a_change_of_stance_is_told_but_not_a_doubtful_one():
    assert told(None, STANDING, LYING)[-1] == "A person was standing at a table and is now lying on the floor."
    story = Story()
    for t_s, description in enumerate((seen(STANDING), seen(STANDING), seen(LYING, 0.45))):
        story.add(Step(t_s, description))
    assert story.final(span_of(0, 3)).text == "A person is standing at a table."


def test_clothes_and_heading_are_told_only_when_the_looks_agree():
    def final(*particulars):
        story = Story()
        for t_s, (clothes, heading) in enumerate(particulars):
            chances = tuple(float(one == clothes) for one in CLOTHES)
            story.add(Step(t_s, replace(seen(WALKING), clothes=chances, heading=heading)))
        return story.final(span_of(0, 2)).text

    assert final(("a red top", "left"), ("a red top", "left")) == "A person in a red top is walking to the left."
    assert final(("a red top", "left"), ("a blue top", "right")) == "A person is walking."


def test_what_was_seen_after_a_turn_belongs_to_the_next_event():
    story = Story()
    for t_s, phrase in enumerate((WALKING, WALKING, WALKING, STANDING, STANDING)):
        story.add(Step(t_s, seen(phrase)))
    assert story.final(replace(span_of(0, 2.5), is_taken_over=True)).text == "A person is walking."
    assert story.final(span_of(2.5, 5)).text == "A person is standing at a table."


def test_nobody_leaves_through_the_middle_of_the_picture_or_when_the_camera_turns_away():
    for texts in (
        told(STANDING, EMPTY, region=IN_THE_MIDDLE),
        told(None, STANDING, EMPTY, view_is_fixed=False),
        told("a car parked", EMPTY),
    ):
        assert not any("left" in text for text in texts)


def test_an_unchanged_empty_scene_is_not_described_again():
    assert told(EMPTY, EMPTY)[0] is None
