"""A site's own sentences, from a text file."""

from pathlib import Path

from seesay_models.errors import ModelError
from seesay_models.memory.bank import Entry
from seesay_models.text.phrases import as_sentence, phrase_of
from seesay_models.text.typed import read_typed

MAX_SENTENCES = 2_000
MAX_SENTENCE_CHARACTERS = 200


def vocabulary_entries(path: Path) -> list[Entry]:
    """One sentence a line. Blank lines and those that begin with # are passed over."""
    sentences = []
    for number, line in enumerate(read_typed(path).splitlines(), 1):
        words = " ".join(line.split()).rstrip(". ")
        if len(words) > MAX_SENTENCE_CHARACTERS:
            raise ModelError(
                f"Line {number} of {path} is over {MAX_SENTENCE_CHARACTERS} characters: one sentence a line."
            )
        if words and not words.startswith("#"):
            sentences.append(as_sentence(words))
    if not 0 < len(set(sentences)) <= MAX_SENTENCES:
        raise ModelError(
            f"The vocabulary {path} has {len(set(sentences))} sentences, and needs 1 to {MAX_SENTENCES:,}."
        )
    return [Entry(sentence, phrase_of(sentence), is_sites=True) for sentence in dict.fromkeys(sentences)]
