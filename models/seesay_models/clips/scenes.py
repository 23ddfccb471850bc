"""Captions edited, hand-held and close-up footage, where the decoder sees enough to write the sentence itself."""

import re
from dataclasses import dataclass
from operator import itemgetter

import numpy as np
from scipy.special import expit

from seesay_models.captions.contest import MIN_ACTION
from seesay_models.captions.describer import LOGITS_PER_NAT
from seesay_models.clips.told import Wording
from seesay_models.decoder.joint import JointDecoder, Likelihood, Reading
from seesay_models.memory.bank import Recall
from seesay_models.memory.embedder import Embedder
from seesay_models.objects.detector import Detection
from seesay_models.objects.names import PEOPLE, mention, word_for
from seesay_models.objects.rectifier import recounted, rectified
from seesay_models.objects.tracks import Sightings
from seesay_models.phrases import as_sentence, cleaned, phrase_of, sentence_of, subject_of, uncapitalized, with_article
from seesay_models.picture import Pixels
from seesay_models.sights import Vector

# A pass gives the frame that it meets first this many times the weight of each of the event's others.
FIRST_FRAME_WEIGHT = 2.0
# The neighbouring event's share rises to this as its cosine to the event goes from the first figure to the second.
NEIGHBOUR_SHARE, UNRELATED, RELATED = 0.3, 0.6, 0.8
# Asked what is happening in a title or a blank picture, the decoder invents someone. The memory knows these better.
OF_THE_SCREEN = re.compile(r"on the screen|picture is (dark|blank)|a scene from")
MIN_SCREEN, DISBELIEVED_LOGITS = 0.2, -4.0
LACKS_VERB = re.compile(r"(an?|two|three) \w+ \w+ing (an?|the|on|in) (?!.*\b(is|are)\b)")


@dataclass(frozen=True, eq=False)
class KeyFrame:
    pixels: Pixels
    detections: list[Detection]
    vector: Vector
    recall: Recall
    reading: Reading


@dataclass(frozen=True, eq=False)
class Scene:
    frames: list[KeyFrame]
    sightings: Sightings


class SceneWriter:
    def __init__(self, decoder: JointDecoder, embedder: Embedder, names: frozenset[str]) -> None:
        self._decoder, self._embedder, self._names = decoder, embedder, names

    def both_ways(self, scene: Scene, before: KeyFrame | None, after: KeyFrame | None) -> tuple[Wording, Wording]:
        """The forward caption and the backward one. Both are then judged on the event's own frames alone."""
        forward, backward = _weights(scene.frames, before), _weights(scene.frames[::-1], after)
        texts = [self.sentence(forward, scene)]
        texts.append(texts[0] if backward == forward else self.sentence(backward, scene))
        first, second = (
            _wording(text, likelihood, self.fit(text, scene.frames))
            for text, likelihood in zip(texts, self.likelihoods(texts, scene.frames), strict=True)
        )
        return first, second

    def sentence(self, weights: dict[Reading, float], scene: Scene) -> str:
        recalled = [hit for frame in scene.frames for hit in frame.recall.statements.items()]
        site, chance = max((hit for hit in recalled if hit[0].is_sites), key=itemgetter(1), default=(None, 0))
        if site and chance >= MIN_ACTION:
            return site.statement
        screens = (hit for hit in recalled if OF_THE_SCREEN.search(hit[0].statement))
        screen, chance = max(screens, key=itemgetter(1), default=(None, 0))
        phrase = written_phrase(self._decoder, weights)
        if phrase is None:
            return max(recalled, key=itemgetter(1))[0].statement
        phrase = recounted(phrase, max((frame.detections for frame in scene.frames), key=len))
        phrase = rectified(phrase, lambda text: self.fit(text, scene.frames), scene.sightings, self._names, None)
        shows_nobody = PEOPLE.isdisjoint(scene.sightings.names)
        if shows_nobody and subject_of(phrase) == "person":
            phrase = self._without_person(phrase, weights, scene)
        if screen and chance >= MIN_SCREEN and shows_nobody and self.fit(phrase, scene.frames) < DISBELIEVED_LOGITS:
            return screen.statement
        return sentence_of(phrase) if LACKS_VERB.match(phrase) else as_sentence(re.sub(r" (is|are)$", "", phrase))

    def _without_person(self, phrase: str, weights: dict[Reading, float], scene: Scene) -> str:
        """The decoder puts a driver in every car and a rider on every bicycle."""
        named = (track.name for track in scene.sightings.tracks() if mention(track.name, phrase))
        if name := next(named, None):
            other = written_phrase(self._decoder, weights, with_article(word_for(name)).capitalize())
            if other and self.fit(other, scene.frames) > self.fit(phrase, scene.frames):
                return other
        return phrase

    def fit(self, text: str, frames: list[KeyFrame]) -> float:
        """How much better than the memory's best it suits the frames, in logits."""
        vector = self._embedder.phrase(phrase_of(text))
        return float(np.mean([frame.recall.margin(vector) for frame in frames]))

    def likelihoods(self, texts: list[str], frames: list[KeyFrame]) -> list[Likelihood]:
        by_frame = [self._decoder.likelihoods(frame.reading, texts) for frame in frames]
        return [Likelihood(*means) for means in np.mean(by_frame, 0).tolist()]


def written_phrase(decoder: JointDecoder, weights: dict[Reading, float], opening: str = "") -> str | None:
    return cleaned(uncapitalized(decoder.write(weights, opening)))


def _wording(text: str, likelihood: Likelihood, fit: float) -> Wording:
    """Its confidence is the mean of the decoder's belief and the memory's."""
    confidence = (likelihood.mean_probability + float(expit(fit / LOGITS_PER_NAT))) / 2
    return Wording(text, confidence, likelihood.mean_probability, likelihood.mean_entropy, fit)


def _weights(frames: list[KeyFrame], neighbour: KeyFrame | None) -> dict[Reading, float]:
    """A small decoder copies a neighbour's caption that it is shown as text, so it is shown the neighbour's frame."""
    weights = {frame.reading: 1.0 for frame in frames} | {frames[0].reading: FIRST_FRAME_WEIGHT}
    likeness = 0 if neighbour is None else float(neighbour.vector @ frames[0].vector)
    if neighbour and (share := float(np.interp(likeness, (UNRELATED, RELATED), (0, NEIGHBOUR_SHARE)))):
        weights[neighbour.reading] = sum(weights.values()) * share / (1 - share)
    return weights
