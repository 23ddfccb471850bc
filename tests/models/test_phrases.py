import pytest
from hypothesis import given
from hypothesis import strategies as st

from seesay_models.memory.seed import seed_entries
from seesay_models.text.phrases import cleaned, phrase_of, sentence_of, subject_of, without_action


@pytest.mark.parametrize(
    ("written", "sentence"),
    [
        ("a man standing in a room", "A man is standing in a room."),
        ("a man and a woman sitting at a table", "A man and a woman are sitting at a table."),
        ("a group of people walking down a hallway", "A group of people are walking down a hallway."),
        ("three plastic bottles placed on a table", "Three plastic bottles are placed on a table."),
        ("a street scene with a man riding a horse", "A man is riding a horse."),
        (
            "a parking lot with several cars parked in it",
            "There is a parking lot with several cars parked in it.",
        ),
        ("a tall building at night", "There is a tall building at night."),
        ("a black and white photo of a dog running", "A dog is running."),
        ("a man standing on a bike, possibly in a", "A man is standing on a bike."),
        ("a young boy laying on his side", "A young boy is lying on his side."),
        ("a man standing in front of a traditional Japanese gate", "A man is standing."),
        ("a man driving a car with a man in the back", "A man is driving a car."),
        ("a stage with a band performing on it", "A band is performing."),
        ("a man lying on the floor, wearing a blue shirt", "A man is lying on the floor."),
        ("a woman speaking at the Paris conference of 2019", "A woman is speaking."),
    ],
)
def test_the_decoders_phrase_becomes_a_whole_sentence_without_guesswork(written, sentence):
    assert sentence_of(cleaned(written)) == sentence


@pytest.mark.parametrize("written", ["", "a", "a large, ornate, ornate, ornate, ornate", "<b>", "John Smith"])
def test_an_unfit_phrase_is_dropped(written):
    assert cleaned(written) is None


@pytest.mark.parametrize(
    ("phrase", "subject"),
    [
        ("two people talking", "person"),
        ("a red car driving", "vehicle"),
        ("an empty car park", None),
        ("a store with a person", None),
    ],
)
def test_the_subject_is_the_head_of_the_phrase(phrase, subject):
    assert subject_of(phrase) == subject


def test_an_action_is_weighed_against_the_same_subject_in_the_same_place():
    assert without_action("a man is slicing an onion in a kitchen") == "a man in a kitchen"


def test_a_seed_statement_about_someone_survives_the_round_trip():
    statements = {entry.statement for entry in seed_entries() if subject_of(entry.phrase) == "person"}
    assert {sentence_of(phrase_of(statement)) for statement in statements} == statements


@given(
    st.text()
    | st.lists(
        st.sampled_from(["a", "the", "two", "man", "is", "of", "with", "in", "and", ",", "sitting", ".", "cars"])
    ).map(" ".join)
)
def test_whatever_the_decoder_writes_is_dropped_or_becomes_a_plain_sentence(written):
    if phrase := cleaned(written):
        sentence = sentence_of(phrase)
        assert sentence.endswith(".") and not set(sentence) & set("<>&\n")
