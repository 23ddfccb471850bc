import pytest

from seesay_models.memory.concepts import Place
from seesay_models.picture import Region
from tests.models.staged import Figure, Shot, car, fall, final, person, walk

SKATEBOARD = Figure("skateboard", Region(0.38, 0.8, 0.1, 0.04))
STANDING = [Shot([person(0.4)])] * 3


def edited(written, shots=STANDING, **fits):
    """On footage that is not a security camera's, where the decoder holds unless it is refuted."""
    return final(shots, written=written, is_edited=True, fits=fits).text


@pytest.mark.parametrize(
    "sentence",
    ["A man is slicing an onion in a kitchen", "A woman is standing next to a car", "A boy is trying to lift a bottle"],
)
def test_a_sentence_whose_claims_hold_is_kept_word_for_word(sentence):
    assert edited(sentence, [Shot([person(0.4), car(0.5)])] * 3) == f"{sentence}."


def test_a_phrase_gets_its_verb():
    assert edited("A man slicing an onion") == "A man is slicing an onion."


def test_an_object_goes_only_if_neither_model_supports_it():
    written = "A man is standing on a skateboard"
    assert edited(written) == "A man is standing."
    assert edited(written, skateboard=4) == f"{written}."
    assert edited(written, [Shot([person(0.4), SKATEBOARD])] * 3) == f"{written}."


def test_a_number_that_the_tracks_dispute_is_left_out():
    two = [Shot([person(0.3), person(0.5)])] * 3
    assert edited("Two men are talking", two) == "Two men are talking."
    assert edited("Three men are talking", two) == "Men are talking."


def test_one_man_is_not_left_in_the_plural():
    assert edited("Two men are talking") == "A person is talking."


def test_someone_whom_no_other_model_sees_is_not_told():
    assert edited("A man is dancing", [Shot()] * 3) == "The room is empty."


def test_a_verb_that_the_tracks_refute_is_not_told():
    assert edited("A car is driving down a road", [Shot([car(0.4)])] * 3) == "A car is parked."
    assert edited("A man is lying on a bed", walk(0)) == "A person is walking."


def test_a_sentence_that_fits_far_worse_than_the_memorys_is_not_told():
    assert edited("A man is juggling", juggling=-20) == "A person is standing."


@pytest.mark.parametrize("written", ["A man is standing by a fire", "A man is lying on the floor", "A man is fighting"])
def test_the_decoder_alone_raises_no_incident(written):
    assert edited(written) == "A person is standing."


def test_the_decoder_does_not_talk_an_incident_away():
    assert edited("A man is doing yoga", fall(), yoga=20) == "A person fell and is lying on the floor."


def test_on_a_security_camera_it_adds_only_an_action_that_the_memory_bears_out():
    def told(**fits):
        shop = Place([], "in a shop")
        return final(STANDING, written="A woman is mopping the floor in a kitchen", place=shop, fits=fits).text

    assert told(mopping=10) == "A person is mopping the floor in a shop."
    assert told() == "A person is standing in a shop."
