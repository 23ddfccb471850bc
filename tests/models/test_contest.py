import pytest
from hypothesis import given
from hypothesis import strategies as st

from seesay_models.captions.contest import Candidate, verdict, weighed
from seesay_models.captions.cues import Cues
from seesay_models.memory.seed import seed_entries
from seesay_models.phrases import sentence_of

UPRIGHT = {"actors": 1, "is_sure": True, "shape": 3.0}


def winner(cues, own=None, **retrieved):
    """Each keyword is what a person is doing, with its weight."""
    candidates = [
        Candidate(f"a person {doing.replace('_', ' ')}", weight, "seed") for doing, weight in retrieved.items()
    ]
    candidates += [Candidate(*own, "decoder", is_backed=True)] if own else []
    return verdict(weighed(candidates, cues), cues).winner


def test_a_retrieved_statement_can_beat_the_decoders_own_and_lose_to_it():
    assert winner(Cues(), ("a person doing yoga", 0.2), lying_on_the_floor=1).phrase == "a person lying on the floor"
    assert winner(Cues(), ("a person doing yoga", 2), lying_on_the_floor=1).phrase == "a person doing yoga"


def test_an_upright_figure_that_travels_is_walking_whatever_the_scenery_suggests():
    said = winner(Cues(**UPRIGHT, person_travels=True), lying_on_a_bed=0.9, standing_at_a_table=0.1)
    assert said.phrase == "a person walking near a table"


def test_when_unsure_less_is_said_and_with_more_confidence_than_a_guess():
    cues = Cues(**UPRIGHT, person_travels=False)
    assert winner(cues, washing_dishes=0.5, dancing=0.2, standing=0.3).phrase == "a person standing"
    vague = winner(Cues(), washing_dishes=0.6, ironing=0.4)
    assert (vague.phrase, vague.weight) == ("a person in view", 1)


def test_two_places_that_fit_alike_are_both_left_unsaid():
    assert winner(Cues(), lying_on_a_bed=0.5, lying_on_a_sofa=0.5).phrase == "a person lying down"


@pytest.mark.parametrize("who", ["a resident", "a worker"])
@pytest.mark.parametrize("doings", [("lying in the aisle", "lying in bed"), ("running the press", "running the saw")])
def test_a_sites_sentence_is_never_reworded(who, doings):
    candidates = [Candidate(f"{who} {doing}", 0.5, "site", sentence=f"{doing}!") for doing in doings]
    cues = Cues(actors=1, shape=1.5, person_travels=False, may_run=False)
    assert verdict(weighed(candidates, cues), cues).winner.sentence == f"{doings[0]}!"


@given(
    st.lists(st.tuples(st.sampled_from(sorted({entry.phrase for entry in seed_entries()})), st.floats(1e-3, 1))),
    st.builds(
        Cues,
        actors=st.integers(0, 2),
        person_travels=st.none() | st.booleans(),
        vehicle_travels=st.none() | st.booleans(),
    ),
)
def test_any_contest_ends_in_silence_or_in_a_sentence_with_a_probability(retrieved, cues):
    outcome = verdict(weighed([Candidate(*pair, "seed") for pair in retrieved], cues), cues)
    assert outcome.winner is None or (0 < outcome.winner.weight <= 1 + 1e-9 and sentence_of(outcome.winner.phrase))
