"""`select` and `render`, which are only ever used together."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from seesay_models.captions.claims import Claim
from seesay_models.captions.render import render, statement_of
from seesay_models.captions.select import select
from seesay_models.memory.concepts import CONCEPTS, Rank

# All that tracks and concepts can claim, as (kind, tag): (rank, action).
DOINGS = {
    **{(one.subject or "", name): (one.rank, one.says) for name, one in CONCEPTS.items() if one.says},
    **{(kind, kind): (Rank.SCENE, "") for kind in ("person", "vehicle", "animal")},
    **{(kind, "arriving"): (Rank.CHANGE, "came into view") for kind in ("person", "vehicle", "animal")},
    **{(kind, "leaving"): (Rank.CHANGE, "left") for kind in ("person", "vehicle", "animal")},
    ("person", "walking"): (Rank.TRAVEL, "walking"),
    ("person", "standing"): (Rank.POSTURE, "standing"),
    ("person", "fall"): (Rank.INCIDENT, "fell"),
    ("person", "getting in"): (Rank.CHANGE, "got into a car"),
    ("person", "getting out"): (Rank.CHANGE, "got out of a car"),
    ("person", "thing left"): (Rank.CHANGE, "put down a box"),
    ("vehicle", "driving"): (Rank.TRAVEL, "driving"),
    ("vehicle", "parked"): (Rank.SCENE, "parked"),
    ("vehicle", "parking"): (Rank.CHANGE, "stopped"),
    ("animal", "moving"): (Rank.TRAVEL, "moving about"),
    ("", "thing taken"): (Rank.CHANGE, "a box has gone"),
}
NOUNS = {"person": "person", "vehicle": "bus", "animal": "elephant", "": ""}


def claim(tag, probability=0.9, kind=None, **others):
    kind = next(one for one, name in DOINGS if name == tag) if kind is None else kind
    rank, action = DOINGS[kind, tag]
    return Claim(tag, probability, rank, 0, kind, NOUNS[kind], action=action, **others)


def told(*claims):
    return render(select(claims), {})


@pytest.mark.parametrize(
    ("claims", "sentence"),
    [
        ([claim("person")], "A person is in view."),
        ([claim("animal", place="in a yard")], "An elephant is in a yard."),
        ([claim("driving", count=2, place="along a street")], "Two buses are driving along a street."),
        ([claim("fire", place="in a shop")], "A fire is burning in a shop."),
        ([claim("fire"), claim("fighting", 0.8, count=3)], "A fire is burning, and two or three people are fighting."),
        ([claim("walking"), claim("arriving")], "A person walked into view."),
        ([claim("parcel"), claim("leaving")], "A person was carrying a box and left."),
        ([claim("walking", share=1), claim("driving", share=0.5)], "A person is walking while a bus is driving."),
        ([claim("walking", share=1), claim("driving", share=0.01)], "A person is walking."),
    ],
)
def test_claims_read_as_one_sentence(claims, sentence):
    assert told(*claims) == sentence


def test_someone_who_comes_and_goes_is_not_left_in_view():
    assert told(claim("walking"), claim("arriving"), claim("leaving")) == "A person walked past."


def test_an_incident_comes_before_an_activity_before_travel_before_a_posture_however_sure_those_are():
    tags = ["fighting", "parcel", "walking", "sitting", "standing", "person"]
    claims = [claim(tag, 0.55 + 0.08 * place) for place, tag in enumerate(tags)]
    assert [select(claims[place:])[0].tag for place in range(len(tags))] == tags


def test_what_is_not_likely_is_not_said():
    assert told(claim("fire", 0.45), claim("running", 0.45), claim("walking")) == "A person is walking."
    assert select([claim("walking", 0.45)]) == []


def test_a_rule_reads_a_change_with_its_tag():
    assert statement_of(claim("parking")) == "a bus stopped parking"
    assert statement_of(claim("walking", count=2, place="along the drive")) == "two people walking along the drive"


@st.composite
def claim_sets(draw):
    claims = []
    for kind, tag in draw(st.lists(st.sampled_from(sorted(DOINGS)), min_size=1, max_size=8, unique=True)):
        rank = DOINGS[kind, tag][0]
        has_place = rank != Rank.CHANGE and tag != "fall"
        others = {
            "count": draw(st.sampled_from([1, 1, 2, 9])) if kind and tag != "fall" else 1,
            "place": draw(st.sampled_from(["", "in a shop", "at the gate"])) * has_place,
            "is_over": (rank == Rank.INCIDENT or tag == "walking") and draw(st.booleans()),
            "share": draw(st.sampled_from([0, 1])),
        }
        claims.append(claim(tag, draw(st.sampled_from([0.9, 0.6, 0.3])), kind, **others))
    return claims


@settings(max_examples=400)
@given(claim_sets())
def test_any_claims_end_in_silence_or_in_a_well_formed_sentence_that_has_every_incident(claims):
    incidents = {one.tag for one in claims if one.rank == Rank.INCIDENT and one.probability > 0.5}
    chosen = select(claims)
    assert incidents - ({"smoke"} if "fire" in incidents else set()) <= {one.tag for one in chosen}
    if chosen:
        sentence = render(chosen, {"person": 3}).lower()
        assert re.fullmatch(r"[a-z]+(,? [a-z]+)+\.", sentence) and render(chosen, {})[0].isupper()
        assert re.search(
            r"\b(is|are|was|were|has|fell|came|got|put|walked|ran|rode|drove|moved|left|stopped)\b", sentence
        )
        assert not re.search(r"\b(\w+) \1\b|\b(a|an|and|while|is|are|was|were|now)[.,]|\ba [aeiou]", sentence)
        assert not re.search(r"(people|buses|elephants) (is|was)\b|(person|bus|elephant) (are|were)\b", sentence)
