import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from seesay_models.captions.briefing import Briefing
from seesay_models.captions.description import Description
from seesay_models.captions.queries import says
from seesay_models.picture import WHOLE_PICTURE
from seesay_models.records import Facts, FrameRecord, Tracked


@pytest.mark.parametrize(
    ("text", "tags"),
    [
        ("An elderly shopper slips and falls to the floor.", "fall"),
        ("A car hits a cyclist, who falls onto the road.", "fall"),
        ("A woman is lying face down on the kitchen floor.", "down"),
        ("A man is lying on a sofa while a dog is running.", "lying running"),
        ("Two men are punching each other.", "fighting punching"),
        ("A fight breaks out at the bar.", "fighting"),
        ("Firefighters are fighting a fire.", "fire tackling"),
        ("Thick smoke fills a room with two men in it.", "smoke"),
        ("A man is smoking by a fire hydrant.", "smoking"),
        ("Snow is falling on a parked car.", ""),
        ("A man falls asleep.", ""),
        ("A woman is walking, and there is no fire or smoke.", "walking"),
    ],
)
def test_an_answer_is_parsed_into_tags(text, tags):
    assert Description.of(text).tags == tuple(tags.split())


NOTHING_HAPPENS = """A man walks through falling snow.
A woman is raking fallen leaves on a fall day.
A man drops a box, which falls to the floor.
A man sits down rather than falling.
A woman walks past a bag lying on the ground.
A man stands next to a dog lying on the floor.
A man is laying tiles on the floor.
A person walks down the hall, with no signs of fire, smoke, or falls.
There is no sign of a fall, fire, or smoke.
A red fire-truck drives past a fire hose cabinet.
A sign reads "FIRE".
Two men smoke outside during a smoke break.
A man is punching a code into the keypad.
The footage shows two dogs fighting."""
INCIDENT_RULES = {
    "fall": "a person falls",
    "down": "a person lying on the floor",
    "fire": "fire",
    "fighting": "people fighting",
}


@pytest.mark.parametrize("text", NOTHING_HAPPENS.splitlines())
def test_an_incidents_word_alone_is_no_incident(text):
    said = Description.of(text)
    assert not {*said.tags} & {*INCIDENT_RULES, "smoke"}
    assert not [phrase for phrase in INCIDENT_RULES.values() for claim in said.claims if says(claim, phrase)]


@pytest.mark.parametrize(
    ("text", "tag"),
    [
        ("A man with no shirt falls to the floor.", "fall"),
        ("A man without a helmet falls off a ladder.", "fall"),
        ("A man walks for a moment before collapsing.", "fall"),
        ("A car hits a pedestrian who falls to the ground.", "fall"),
        ("A woman takes a fall on the stairs.", "fall"),
        ("A man who is not moving is lying face-down on the carpet.", "down"),
        ("A figure lies motionless on the ground.", "down"),
        ("A nurse walks up to a man lying on the floor.", "down"),
        ("A car is on fire at the roadside.", "fire"),
        ("A man punches another man.", "fighting"),
    ],
)
def test_an_incident_is_found_in_other_words(text, tag):
    said = Description.of(text)
    assert tag in said.tags and any(says(claim, INCIDENT_RULES[tag]) for claim in said.claims)


def test_a_rule_reads_each_clause_by_itself():
    claims = Description.of("A tall courier is carrying a ladder while a brown dog is running.").claims
    phrases = "a person carrying a ladder", "a brown dog", "a person running", "a dog carrying a ladder"
    assert [any(says(claim, phrase) for claim in claims) for phrase in phrases] == [True, True, False, False]


@given(st.text())
def test_any_answer_gives_one_line_and_plain_tags_or_nothing(answer):
    if description := Description.of(answer):
        assert "\n" not in description.text and all(tag.replace(" ", "").isalpha() for tag in description.tags)


def records(length_s):
    times_s = np.arange(0, length_s + 0.1, 0.5).tolist()
    return [FrameRecord(t_s, np.ones(1), 0, jpeg=b"%g" % t_s, close_view=b"close %g" % t_s) for t_s in times_s]


def test_the_frames_span_the_event_and_the_key_frame_is_the_last_to_go():
    facts = Facts({"walking": 0.9}, (Tracked(1, "person", WHOLE_PICTURE, ("drive",)),), {"person": 2})
    briefing = Briefing.of(records(20), "Two people are walking.", facts, key_s=9)
    assert briefing.jpegs == [b"2", b"9", b"20", b"close 9"] and briefing.within(1).jpegs == [b"9"]
    question = briefing.asking_what_happens("A farm.")
    assert all(part in question for part in ("0.0, 7.0, 18.0", "close view", "2 people", '"drive"', "A farm."))
    assert "close view" not in briefing.within(2).asking_what_happens()


def test_a_fall_is_shown_from_just_before_it_and_a_summary_shows_it():
    fall = Briefing.of(records(20), "A person fell.", Facts({"fall": 0.9}), key_s=7)
    assert fall.jpegs == [b"5.5", b"7", b"20", b"close 7"]
    walks = [Briefing.of(records(30 + n), "A person is walking.", Facts()) for n in range(20)]
    whole = Briefing.of_events([walks[0], fall, *walks[1:]])
    assert b"7" in whole.jpegs and b"49" in whole.jpegs and whole.incidents == {"fall"}
