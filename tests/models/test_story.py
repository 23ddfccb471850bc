from collections import Counter
from dataclasses import replace

from seesay_models.boundaries.tracker import Span
from seesay_models.captions.describer import Description
from seesay_models.captions.story import Story
from seesay_models.phrases import sentence_of, subject_of
from seesay_models.picture import Region

EMPTY, STANDING, LYING = "an empty room", "a person standing at a table", "a person lying on the floor"
AT_THE_EDGE, IN_THE_MIDDLE = Region(0, 0.2, 0.5, 0.5), Region(0.3, 0.3, 0.3, 0.3)


def seen(phrase):
    return Description(phrase, sentence_of(phrase), 0.6, 0, Counter({subject_of(phrase): 0.95}))


def told(before, *phrases, region=AT_THE_EDGE, view_is_fixed=True):
    """The interim captions, then the final one. The phrases are seen two seconds apart."""
    story, span = Story(), Span(0, 0, 2 * len(phrases), region, region, follows_cut=before is None)
    story.before = before and seen(before)
    texts = []
    for number, phrase in enumerate(phrases):
        story.add(2 * number, seen(phrase), view_is_fixed=view_is_fixed)
        texts.append((telling := story.interim(span)) and telling.text)
    return [*texts, story.final(span).text]


def test_someone_comes_and_goes():
    assert told(EMPTY, LYING, STANDING, STANDING, EMPTY) == [
        "A person comes into view.",
        "A person is standing at a table.",
        "A person is standing at a table.",
        "The person has left.",
        "A person came into view, was standing at a table and left.",
    ]


def test_someone_who_was_there_before_the_event_leaves():
    assert told(STANDING, EMPTY) == ["The person has left.", "A person left."]


def test_a_doubtful_last_sight_does_not_hide_a_departure():
    story, span = Story(), Span(0, 0, 6, AT_THE_EDGE, AT_THE_EDGE, follows_cut=True)
    heel = replace(seen(STANDING), subjects=Counter({None: 0.8, "person": 0.2}))
    for t_s, description in enumerate((seen(STANDING), heel, seen(EMPTY))):
        story.add(t_s, description, view_is_fixed=True)
    assert story.interim(span).text == "The person has left."


def test_a_change_of_posture_is_told():
    assert told(None, STANDING, LYING)[-1] == "A person was standing and is now lying on the floor."


def test_nobody_leaves_through_the_middle_of_the_picture_or_when_the_camera_turns_away():
    for texts in (
        told(STANDING, EMPTY, region=IN_THE_MIDDLE),
        told(None, STANDING, EMPTY, view_is_fixed=False),
    ):
        assert not any("left" in text for text in texts)


def test_an_unchanged_empty_scene_is_not_described_again():
    assert told(EMPTY, EMPTY) == [None, "Something moves at the left of the picture."]
