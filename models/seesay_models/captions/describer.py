"""What one look shows: the decoder proposes, the memory retrieves, and the detector and the motion have a say."""

import math
from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import softmax
from torch import Tensor

from seesay_models.boundaries.lane import Observation
from seesay_models.captions.contest import Candidate, Source, verdict, weighed
from seesay_models.captions.look import Look
from seesay_models.decoder.decoder import Decoder
from seesay_models.memory.bank import Entry, MemoryBank
from seesay_models.memory.embedder import Embedder
from seesay_models.objects.detector import Detector
from seesay_models.objects.rectifier import recounted, rectified
from seesay_models.objects.tracks import Sightings
from seesay_models.phrases import Subject, cleaned, gist, neutral, phrase_of, sentence_of, subject_of
from seesay_models.picture import WHOLE_PICTURE, crop, key_frame
from seesay_models.sights import Sight
from seesay_models.stances import bare, loosely_placed, setting_of

RETRIEVED_DRAFTS = 3
MIN_DRAFT_PROBABILITY = 0.1
MIN_STATEMENT_PROBABILITY = 1e-3
MIN_BELIEF = 0.01
# The decoder's phrase weighs as much as the whole memory when it fits as well as the memory's best. It names the
# setting too, which makes it fit better whoever does what, so its lead counts only so far.
MAX_LEAD_LOGITS, LOGITS_PER_NAT = 2.0, 2.5
# A token's mean log probability under the decoder: for its own phrases, and the least that backs a draft.
USUAL_LOG_PROB, BACKING_LOG_PROB = -0.9, -1.5
# Learned phrases suit their scene whatever is happening in it.
LEARNED_WEIGHT = 0.2
STALE_WEIGHT = 0.4
CLOTHES = (
    "dark clothes",
    "white clothes",
    "a grey top",
    "a red top",
    "a blue top",
    "a green top",
    "a yellow top",
    "a striped top",
    "a brown coat",
)
WEARING = [f"a person wearing {clothes}" for clothes in CLOTHES]
# The seed bank holds this in every kind of place, which the decoder's own setting has to match.
ANYWHERE = "A person is standing."
SETTING_LOGITS = 0.5
# A proposal no longer holds when its margin has fallen by this much.
FAILED_CHECK_LOGITS = 2.0


@dataclass(frozen=True, eq=False)
class Proposal:
    """What the decoder made of one view."""

    seen: Observation
    picture: Tensor
    phrase: str | None
    margin: float
    log_probs: dict[str, float]
    """A token's mean, for its phrase and for the drafts that it scored."""


@dataclass(frozen=True)
class Description:
    phrase: str
    sentence: str
    confidence: float
    subjects: dict[Subject | None, float]
    """The probabilities for who is in the picture."""
    source: Source = "seed"
    heading: str | None = None
    clothes: tuple[float, ...] = ()
    """The probabilities of CLOTHES, where there is one person."""


class Describer:
    """One stream's use of the decoder and the rectifier. A stream without a name teaches the memory nothing."""

    def __init__(
        self, decoder: Decoder, embedder: Embedder, detector: Detector, bank: MemoryBank, stream: str | None
    ) -> None:
        self._decoder, self._embedder, self._detector = decoder, embedder, detector
        self._bank, self._stream = bank, stream
        self._patches = decoder.new_patch_cache()
        self._last_written = ""

    @property
    def encoded_exactly(self) -> bool:
        """Whether the last proposal for a whole picture recomputed every patch."""
        return self._patches.recomputed_share == 1

    def propose(self, look: Look, *, exact: bool = False, close: bool = False) -> Proposal:
        """The decoder on the whole picture, or on the look's own view of it."""
        likeliest = weighed(self._retrieved(look), look.cues)[:RETRIEVED_DRAFTS]
        drafts = [one.phrase for one in likeliest if one.weight >= MIN_DRAFT_PROBABILITY]
        drafts += [entry.phrase for entry in look.recall.learned] + [self._last_written] * bool(self._last_written)
        pixels = look.seen.picture.pixels
        if close:
            picture = self._decoder.new_patch_cache().encode(np.ascontiguousarray(crop(pixels, look.view)))
        else:
            picture = self._patches.encode(pixels, exact=exact)
        own, scored = self._decoder.write(picture, drafts)
        self._last_written, phrase = own.text, cleaned(neutral(own.text))
        log_probs = {draft.text: draft.mean_log_prob for draft in scored}
        if phrase is None:
            return Proposal(look.seen, picture, None, 0, log_probs)
        return Proposal(look.seen, picture, phrase, self.margin(phrase, look), log_probs | {phrase: own.mean_log_prob})

    def holds(self, proposal: Proposal, look: Look) -> bool:
        if proposal.phrase is None or proposal.seen is look.seen:
            return True
        return self.margin(proposal.phrase, look) > min(proposal.margin, MAX_LEAD_LOGITS) - FAILED_CHECK_LOGITS

    def describe(
        self, look: Look, proposals: list[Proposal], sightings: Sightings, standing: Description | None
    ) -> Description | None:
        """None when no candidate can be believed."""
        proposals = [proposal for proposal in proposals if self.holds(proposal, look)]
        log_probs = {phrase: score for proposal in proposals for phrase, score in proposal.log_probs.items()}

        def is_backed(phrase: str) -> bool:
            return look.cues.backs(phrase) or log_probs.get(look.cues.reconciled(phrase), -math.inf) >= BACKING_LOG_PROB

        candidates = [replace(one, is_backed=is_backed(one.phrase)) for one in self._retrieved(look)]
        candidates += [
            Candidate(entry.phrase, LEARNED_WEIGHT * self._weight(entry.phrase, look), "learned", is_backed=True)
            for entry in look.recall.learned
            if log_probs.get(entry.phrase, -math.inf) >= BACKING_LOG_PROB
        ]
        for proposal in proposals:
            if phrase := proposal.phrase:
                weight = self._weight(phrase, look) * math.exp(proposal.log_probs[phrase] - USUAL_LOG_PROB)
                weight *= 1 if proposal.seen is look.seen else STALE_WEIGHT
                candidates.append(Candidate(phrase, weight, "decoder", is_backed=True))
        said = standing.phrase if standing else None
        outcome = verdict(weighed(candidates, look.cues, said), look.cues, said)
        winner = outcome.winner
        if winner is None:
            return None
        is_of_scene = look.view == WHOLE_PICTURE or (look.is_alone and winner.source == "decoder")
        if not (subject_of(winner.phrase) or winner.source == "site" or is_of_scene):
            return None  # a close view of nobody says nothing about the scene
        phrase = winner.phrase if winner.source == "site" else self.rectify(winner.phrase, look, sightings)
        sentence = winner.sentence if phrase == winner.phrase and winner.sentence else sentence_of(phrase)
        confidence = winner.weight * look.cues.credence(phrase)
        new = Description(phrase, sentence, round(confidence, 2), outcome.subjects, winner.source)
        new = self._in_the_old_words(new, standing, look) if standing else new
        return replace(new, heading=look.cues.heading, clothes=self._clothes(look))

    def sight(self, look: Look, description: Description | None) -> Sight:
        beliefs: defaultdict[str, float] = defaultdict(float)
        for candidate in weighed(self._retrieved(look), look.cues):
            beliefs[candidate.phrase] += candidate.weight
        likely = {phrase: round(chance, 3) for phrase, chance in beliefs.items() if chance >= MIN_BELIEF}
        made = (description.phrase, description.confidence) if description else ("", 0.0)
        picture, recall = look.seen.picture, look.recall
        return Sight(picture.t_s, recall.fused, recall.best_logit, likely, *made, key_frame(picture.pixels))

    def rectify(self, phrase: str, look: Look, sightings: Sightings) -> str:
        if look.searched == WHOLE_PICTURE or subject_of(phrase) == "person":
            phrase = recounted(phrase, look.detections)
        phrase = loosely_placed(phrase)
        shorter, setting = setting_of(phrase)
        # A setting is the decoder's weakest guess, so it is not added to another place.
        if setting and (shorter != bare(shorter) or not self._is_likeliest(setting, look)):
            phrase = shorter
        return rectified(phrase, lambda text: self.margin(text, look), sightings, self._detector.names, look.cues.actor)

    def margin(self, phrase: str, look: Look) -> float:
        return look.recall.margin(self._embedder.phrase(phrase))

    def learn(self, description: Description) -> None:
        """Only what the decoder wrote unaided, so that a learned caption which wins gains nothing by it."""
        if self._stream is not None and description.source == "decoder":
            entry = Entry(description.sentence, description.phrase)
            self._bank.learn(self._stream, entry, self._embedder.phrase(description.phrase))

    def _in_the_old_words(self, new: Description, old: Description, look: Look) -> Description:
        """A new wording of the same thing replaces the old only if it adds a place or fits much better."""
        if (
            new.phrase == old.phrase
            or old.phrase == bare(old.phrase)
            or gist(new.phrase) != gist(old.phrase)
            or new.source == "site"
        ):
            return new
        if self.margin(new.phrase, look) > self.margin(old.phrase, look) + FAILED_CHECK_LOGITS:
            return new
        return replace(old, confidence=new.confidence, subjects=new.subjects)

    def _clothes(self, look: Look) -> tuple[float, ...]:
        if look.cues.actors != 1 or not look.cues.is_sure:
            return ()
        return tuple(softmax([self.margin(phrase, look) for phrase in WEARING]).tolist())

    def _is_likeliest(self, setting: str, look: Look) -> bool:
        best = max(map(look.recall.margin, self._bank.vectors_of(ANYWHERE)), default=-math.inf)
        return self.margin(f"{phrase_of(ANYWHERE)} {setting}", look) >= best - SETTING_LOGITS

    def _weight(self, phrase: str, look: Look) -> float:
        return math.exp(min(self.margin(phrase, look), MAX_LEAD_LOGITS) / LOGITS_PER_NAT)

    def _retrieved(self, look: Look) -> list[Candidate]:
        return [
            Candidate(entry.phrase, probability, "site" if entry.is_sites else "seed", sentence=entry.statement)
            for entry, probability in look.recall.statements.items()
            if probability >= MIN_STATEMENT_PROBABILITY
        ]
