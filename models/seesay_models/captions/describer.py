"""What one picture shows: the decoder proposes, and its phrase competes with those that the memory retrieves."""

import math
from collections import Counter
from dataclasses import dataclass

import numpy as np

from seesay_models.decoder.decoder import Decoder, Phrase
from seesay_models.memory.bank import Entry, MemoryBank, Recall
from seesay_models.memory.embedder import Embedder
from seesay_models.phrases import Subject, cleaned, phrase_of, sentence_of, subject_of, verb_of
from seesay_models.picture import Pixels, Region, crop, view_around

RETRIEVED_DRAFTS = 3
MAX_CLOSE_VIEW_AREA = 0.45
# A candidate's score is in SigLIP2's logits; one nat a token of the decoder's is worth this many.
DECODER_WEIGHT = 4.0
# Below these probabilities a retrieved statement is a guess, with the decoder's backing and without.
MIN_BACKED_PROBABILITY, MIN_UNBACKED_PROBABILITY = 0.33, 0.7
# Learned phrases suit their scene whatever is happening in it.
LEARNED_HANDICAP = 2.0
MIN_SUBJECT_PROBABILITY, SURE_SUBJECT_PROBABILITY = 0.7, 0.9
# A caption fails its check when its margin has fallen by this much.
FAILED_CHECK_LOGITS = 2.0
BARE_SUBJECTS: dict[Subject, str] = {
    "person": "a person",
    "hand": "a hand",
    "vehicle": "a vehicle",
    "animal": "an animal",
}


@dataclass(frozen=True)
class Description:
    phrase: str
    sentence: str
    confidence: float
    margin: float
    """How well it fitted the picture that it was made from."""
    subjects: Counter[Subject | None]
    """The memory's probabilities for who is in that picture."""
    is_own: bool = False
    """Whether the decoder wrote it unaided."""


class Describer:
    """One stream's use of the models. A stream without a name recalls only shared entries and teaches nothing."""

    def __init__(self, decoder: Decoder, embedder: Embedder, bank: MemoryBank, stream: str | None) -> None:
        self._decoder, self._embedder, self._bank, self._stream = decoder, embedder, bank, stream
        self._patches = decoder.new_patch_cache()
        self._last_written = ""

    @property
    def encoded_exactly(self) -> bool:
        """Whether the last `write` recomputed every patch."""
        return self._patches.recomputed_share == 1

    def recall(self, pixels: Pixels, focus: Region) -> Recall:
        """A small region is looked at closely, so that a figure is not lost in the scenery."""
        view = view_around(focus, pixels)
        seen = crop(pixels, view) if view.area <= MAX_CLOSE_VIEW_AREA else pixels
        return self._bank.recall(self._embedder.picture(np.ascontiguousarray(seen)), self._stream)

    def margin(self, phrase: str, recall: Recall) -> float:
        return recall.margin(self._embedder.phrase(phrase))

    def still_holds(self, description: Description, recall: Recall) -> bool:
        return self.margin(description.phrase, recall) > description.margin - FAILED_CHECK_LOGITS

    def is_sure_of_other_subject(self, subject: Subject | None, recall: Recall) -> bool:
        likeliest, probability = _subjects(recall).most_common(1)[0]
        is_presence_change = (likeliest is None) != (subject is None)
        return is_presence_change and probability >= SURE_SUBJECT_PROBABILITY and self.glance(recall) is not None

    def glance(self, recall: Recall) -> Description | None:
        """What the memory alone is sure of, for when there is no time for the decoder."""
        statement, probability = next(iter(recall.statements.items()))
        if probability >= MIN_UNBACKED_PROBABILITY:
            return self._described(phrase_of(statement), statement, probability / 2, recall)
        subject, probability = _subjects(recall).most_common(1)[0]
        if subject and probability >= MIN_SUBJECT_PROBABILITY:
            phrase = f"{BARE_SUBJECTS[subject]} in view"
            return self._described(phrase, sentence_of(phrase), probability / 2, recall)
        return None

    def write(self, pixels: Pixels, recall: Recall, *, exact: bool) -> Description | None:
        """None when no candidate can be believed."""
        retrieved = [
            Entry(statement, phrase_of(statement), math.log(probability))
            for statement, probability in list(recall.statements.items())[:RETRIEVED_DRAFTS]
            if probability >= MIN_BACKED_PROBABILITY
        ]
        drafts = [entry.phrase for entry in (*retrieved, *recall.learned)]
        picture = self._patches.encode(pixels, exact=exact)
        own, scored = self._decoder.write(picture, [*drafts, self._last_written] if self._last_written else drafts)
        self._last_written = own.text

        candidates: list[tuple[float, Phrase, str, str]] = [
            (entry.log_prior, draft, entry.phrase, entry.statement)
            for entry, draft in zip(retrieved, scored, strict=False)
        ]
        candidates += [
            (self.margin(entry.phrase, recall) - LEARNED_HANDICAP, draft, entry.phrase, entry.statement)
            for entry, draft in zip(recall.learned, scored[len(retrieved) :], strict=False)
        ]
        if phrase := cleaned(own.text):
            candidates.append((self.margin(phrase, recall), own, phrase, sentence_of(phrase)))
        if not candidates:
            return self.glance(recall)
        fit, chosen, phrase, sentence = max(candidates, key=lambda c: c[0] + DECODER_WEIGHT * c[1].mean_log_prob)
        confidence = math.sqrt(math.exp(chosen.mean_log_prob) * _agreement(phrase, fit, recall))
        return self._described(phrase, sentence, confidence, recall, is_own=chosen is own)

    def learn(self, description: Description) -> None:
        if self._stream is not None and description.is_own:
            entry = Entry(description.sentence, description.phrase)
            self._bank.learn(self._stream, entry, self._embedder.phrase(description.phrase))

    def _described(
        self, phrase: str, sentence: str, confidence: float, recall: Recall, is_own: bool = False
    ) -> Description:
        return Description(
            phrase, sentence, round(confidence, 2), self.margin(phrase, recall), _subjects(recall), is_own
        )


def _subjects(recall: Recall) -> Counter[Subject | None]:
    probabilities: Counter[Subject | None] = Counter()
    for statement, probability in recall.statements.items():
        probabilities[subject_of(phrase_of(statement))] += probability  # type: ignore[assignment]
    return probabilities


def _agreement(phrase: str, fit: float, recall: Recall) -> float:
    """From 0 to 1: how well the phrase fits the picture, and how far the memory retrieves its action."""
    verb = verb_of(phrase)
    same_verb = sum(chance for statement, chance in recall.statements.items() if verb_of(phrase_of(statement)) == verb)
    return (1 / (1 + math.exp(-(fit + 3) / 2)) + same_verb) / 2
