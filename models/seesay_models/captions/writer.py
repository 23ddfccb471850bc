"""One stream's use of the decoder, with what the memory has retrieved as drafts."""

import numpy as np
from torch import Tensor

from seesay_models.boundaries.lane import Observation
from seesay_models.captions.analysis import Camera, Evidence, visible_part
from seesay_models.captions.caption import Caption
from seesay_models.captions.from_decoder import Written, trust_in
from seesay_models.decoder.decoder import Decoder
from seesay_models.memory.bank import Entry
from seesay_models.memory.concepts import Rank
from seesay_models.phrases import phrase_of, subject_of
from seesay_models.picture import crop
from seesay_models.records import LIKELY

RETRIEVED_DRAFTS, MIN_DRAFT_PROBABILITY = 3, 0.1
# A token's mean log probability, at which the decoder backs a draft.
BACKING_LOG_PROB = -1.2
SMALL_VIEW_AREA = 0.35
SURE = 0.7


def is_plain(caption: Caption, frame: Evidence) -> bool:
    """Whether the decoder has nothing to add: to an incident, or to people and cars that pass a security camera."""
    main = caption.main
    if main is None:
        return False
    is_passing = main.rank >= Rank.TRAVEL and main.probability >= SURE and not main.sentence
    return main.rank == Rank.INCIDENT or (is_passing and trust_in(frame) < LIKELY)


class Writer:
    def __init__(self, decoder: Decoder, camera: Camera) -> None:
        self._decoder, self._camera = decoder, camera
        self._patches = decoder.new_patch_cache()
        self._last_written: list[str] = []

    def encode(self, seen: Observation, frame: Evidence, *, exact: bool = False) -> Tensor:
        """Small figures, and one of two events, get a close view. Stale patches would remember what has gone."""
        is_small = frame.view.area <= SMALL_VIEW_AREA and trust_in(frame) < LIKELY and frame.scores["person"] > 0
        if is_small or not frame.is_alone:
            return self._decoder.new_patch_cache().encode(np.ascontiguousarray(crop(seen.picture.pixels, frame.view)))
        pixels = np.ascontiguousarray(crop(seen.picture.pixels, visible_part(seen)))
        return self._patches.encode(pixels, exact=exact or (frame.at_rest and frame.scores["person"] < 0))

    def write(self, seen: Observation, frame: Evidence) -> list[Written]:
        """Its own sentence, then the drafts that it backs."""
        likely = [entry for entry, chance in frame.recall.statements.items() if chance >= MIN_DRAFT_PROBABILITY]
        retrieved = [entry for entry in likely if subject_of(entry.phrase)][:RETRIEVED_DRAFTS] + frame.recall.learned
        drafts = [entry.statement.rstrip(".") for entry in retrieved]
        own, scored = self._decoder.write(self.encode(seen, frame), drafts + self._last_written)
        self._last_written = [own.text] * bool(own.text)
        backed = [one.text for one in scored[: len(drafts)] if one.mean_log_prob >= BACKING_LOG_PROB]
        texts = [own.text or "?", *backed * (trust_in(frame) < LIKELY)]
        return [Written(text, frame) for text in dict.fromkeys(texts)]

    def learn(self, caption: Caption, written: list[Written]) -> None:
        """Only what the decoder wrote unaided, so that a learned caption which wins gains nothing by it."""
        camera, main = self._camera, caption.main
        if camera.stream and written and main and main.probability >= SURE and caption.text == f"{written[0].text}.":
            phrase = phrase_of(caption.text)
            camera.bank.learn(camera.stream, Entry(caption.text, phrase), camera.embedder.phrase(phrase))
