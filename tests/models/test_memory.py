import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from seesay_models.errors import ModelError
from seesay_models.memory.bank import CAPACITY, Entry, MemoryBank
from seesay_models.memory.concepts import CONCEPTS, Rank, concept_texts
from seesay_models.memory.seed import SHIPPED_CONCEPTS, SHIPPED_VECTORS, seed_entries, seed_texts, tag_of
from seesay_models.memory.vocabulary import vocabulary_entries
from seesay_models.options import EMBEDDER
from tests.media import man_in_car, street

AXES = np.eye(16, dtype=np.float32)


def entry(name):
    return Entry(f"{name}.", str(name))


def small_bank(**limits):
    return MemoryBank([entry("walking"), entry("sitting")], 112 * AXES[:2], **limits)


def knows(bank, stream, number):
    return entry(number) in bank.recall(AXES[number], stream).learned


def test_the_shipped_vectors_are_of_todays_seed_sentences(models):
    entries, shipped = seed_entries(), np.load(SHIPPED_VECTORS)
    assert shipped["tag"] == tag_of(EMBEDDER, seed_texts(entries)), "run `make seed`"
    assert shipped["vectors"][100] @ models.embedder.phrase(entries[100].phrase) > 0.99 * models.embedder.logit_scale
    assert len(entries) < CAPACITY / 2


def test_the_shipped_vectors_are_of_todays_concepts():
    assert np.load(SHIPPED_CONCEPTS)["tag"] == tag_of(EMBEDDER, concept_texts()), "run `make seed`"


def test_each_concept_is_scored_by_itself_and_an_ordinary_picture_shows_no_incident(models):
    man, road = (models.concepts.scores(models.embedder.picture(pixels)) for pixels in (man_in_car(), street()))
    assert all(man[name] > road[name] for name in ("person", "sitting")) and road["animal"] < 0
    assert all(max(man[name], road[name]) < 0 for name, one in CONCEPTS.items() if one.rank == Rank.INCIDENT)


def test_a_real_picture_recalls_what_it_shows(models):
    assert "car" in next(iter(models.bank.recall(models.embedder.picture(man_in_car())).statements)).phrase


def test_the_fused_vector_leans_towards_what_was_retrieved():
    picture = (0.12 * AXES[0] + 0.05 * AXES[1] + 0.99 * AXES[2]).astype(np.float32)
    recall = small_bank().recall(picture)
    assert next(iter(recall.statements)) == entry("walking")
    assert recall.fused[0] > picture[0] and recall.fused[1] < picture[1]


def test_what_a_stream_learns_is_its_own_and_does_not_move_the_ranking():
    bank = small_bank()
    before = bank.recall(AXES[5], "door")
    bank.learn("door", entry(5), AXES[5])
    assert knows(bank, "door", 5)
    assert not knows(bank, "yard", 5) and not knows(bank, None, 5)
    assert bank.recall(AXES[5], "door").statements == before.statements


def test_the_least_used_goes_first_and_among_equals_the_least_recent():
    bank = small_bank(quota=3)
    for number in (2, 2, 2, 3, 4, 5):
        bank.learn("door", entry(number), AXES[number])
    assert [number for number in range(2, 6) if knows(bank, "door", number)] == [2, 4, 5]


@given(st.lists(st.tuples(st.sampled_from("abc"), st.integers(2, 15))))
def test_the_bank_stays_within_its_capacity_and_keeps_every_shared_entry(lessons):
    bank = small_bank(capacity=8, quota=4)
    for stream, number in lessons:
        bank.learn(stream, entry(number), AXES[number])
        assert len(bank) <= 8
        assert knows(bank, stream, number)
    assert [next(iter(bank.recall(axis).statements)) for axis in AXES[:2]] == [entry("walking"), entry("sitting")]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_vocabulary_reads_the_same_however_it_was_saved(tmp_path, encoding):
    typed = (
        "# Bay 3\r\na forklift is  lifting a pallet\r\n\r\nThe café is empty.\r\nA forklift is lifting a pallet.\r\n"
    )
    (tmp_path / "site.txt").write_bytes(typed.encode(encoding))
    statements = [entry.statement for entry in vocabulary_entries(tmp_path / "site.txt")]
    assert statements == ["A forklift is lifting a pallet.", "The café is empty."]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "cannot be read"),
        (b"# nothing", "0 sentences"),
        (b"ok\n" + b"word " * 50, "Line 2"),
        (b"PK\3\4\0\0a", "plain text"),
    ],
)
def test_a_vocabulary_that_cannot_be_used_says_why(tmp_path, content, cause):
    if content:
        (tmp_path / "site.txt").write_bytes(content)
    with pytest.raises(ModelError, match=cause):
        vocabulary_entries(tmp_path / "site.txt")
