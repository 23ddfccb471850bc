"""One stream's use of the decoder. SmolVLM2 is shown one frame, with what the memory has retrieved as drafts."""

import math
from collections.abc import Sequence
from typing import Protocol, cast

from torch import Tensor

from seesay_models.boundaries.decode_points import NEAR_S
from seesay_models.boundaries.lane import Observation
from seesay_models.captions.caption import Caption, Findings, caption_event
from seesay_models.captions.evidence import Evidence
from seesay_models.captions.from_decoder import Written, is_stale, trust_in
from seesay_models.captions.motion import OpenMotion
from seesay_models.captions.scene import CLOSE_UP_AREA, Camera
from seesay_models.captions.views import SMALL_VIEW_AREA, visible_part
from seesay_models.decoder.decoder import Answer, Prompt
from seesay_models.decoder.patches import View
from seesay_models.decoder.smolvlm import SmolVlmDecoder
from seesay_models.memory.bank import Entry
from seesay_models.memory.concepts import Rank
from seesay_models.picture import crop
from seesay_models.records import LIKELY
from seesay_models.scene.names import KINDS
from seesay_models.text.phrases import phrase_of, subject_of

RETRIEVED_DRAFTS, MIN_DRAFT_PROBABILITY = 3, 0.1
# A token's mean log probability, at which the decoder backs a draft.
BACKING_LOG_PROB = -1.2
SURE = 0.7


def is_plain(caption: Caption, frame: Evidence) -> bool:
    """Whether the decoder has nothing to add: to an incident, or to people and cars that pass a security camera."""
    main = caption.main
    if main is None:
        return False
    is_passing = main.rank >= Rank.TRAVEL and main.probability >= SURE and not main.sentence
    return main.rank == Rank.INCIDENT or (is_passing and trust_in(frame) < LIKELY)


def is_watched_scene(caption: Caption, frame: Evidence) -> bool:
    """Whole figures before a fixed camera, of which the other sources have told. The decoder seldom does better."""
    is_distant = all(track.box.area < CLOSE_UP_AREA for track in frame.tracks if track.name in KINDS)
    is_of_figures = bool(caption.main and caption.main.kind) and not (frame.camera_moves or frame.is_edit)
    return is_distant and (is_of_figures or trust_in(frame) < LIKELY)


class Writer(Protocol):
    def is_needed(self, motion: OpenMotion, caption: Caption, is_last: bool) -> bool:
        """Whether the decoder is to be asked at the motion's newest frame."""

    def views(self, seen: Observation, motion: OpenMotion, caption: Caption) -> list[View]: ...

    def prompt(self, pictures: Sequence[Tensor], motion: OpenMotion, caption: Caption) -> Prompt: ...

    def sentences(self, answer: Answer, frame: Evidence) -> list[Written]: ...

    def caption(self, findings: Findings, written: Sequence[Written], shown: Sequence[Evidence]) -> Caption:
        """With the decoder's sentences that still suit most of the frames `shown`."""

    def final(self, findings: Findings, written: Sequence[Written]) -> Caption: ...

    def learn(self, caption: Caption, written: list[Written]) -> None: ...


def still_suiting(written: Sequence[Written], shown: Sequence[Evidence], camera: Camera) -> list[Written]:
    embed = camera.models.embedder.phrase
    return [one for one in written if sum(is_stale(one, frame, embed) for frame in shown) <= len(shown) / 2]


class FrameWriter:
    def __init__(self, camera: Camera) -> None:
        self._camera, self._decoder = camera, cast(SmolVlmDecoder, camera.models.decoder)
        self._patches = self._decoder.new_patch_cache()
        self._last_written: list[str] = []
        self.written_s = -math.inf

    def is_needed(self, motion: OpenMotion, caption: Caption, is_last: bool) -> bool:
        frame, pace = motion.frames[-1], self._camera.models.pace
        if is_plain(caption, frame):
            return False
        if is_watched_scene(caption, frame):
            has_lasted = frame.t_s + NEAR_S - motion.first_s >= 2 * pace.rewrite_s
            return has_lasted and frame.t_s + NEAR_S - self.written_s >= pace.watched_rewrite_s
        if not motion.written:
            return True
        is_outdated = is_stale(motion.written[0], frame, self._camera.models.embedder.phrase)
        is_due = motion.is_due_a_rewrite(pace.rewrite_s)
        return (is_due and (is_outdated or caption.confidence < LIKELY)) or (is_outdated and frame.at_rest)

    def views(self, seen: Observation, motion: OpenMotion, caption: Caption) -> list[View]:
        return [self.view(seen, motion.frames[-1])]

    def view(self, seen: Observation, frame: Evidence) -> View:
        """Small figures, and one of two events, get a close view. Stale patches would remember what has gone."""
        is_small = frame.view.area <= SMALL_VIEW_AREA and trust_in(frame) < LIKELY and frame.scores["person"] > 0
        if is_small or not frame.is_alone:
            return View(self._decoder.new_patch_cache(), crop(seen.picture.pixels, frame.view))
        is_exact = frame.at_rest and frame.scores["person"] < 0
        return View(self._patches, crop(seen.picture.pixels, visible_part(seen)), is_exact)

    def prompt(self, pictures: Sequence[Tensor], motion: OpenMotion, caption: Caption) -> Prompt:
        return Prompt(pictures[0], _retrieved(motion.frames[-1]) + self._last_written)

    def sentences(self, answer: Answer, frame: Evidence) -> list[Written]:
        """The decoder's own, then the retrieved ones that it backs."""
        (own, scored), self.written_s = answer, frame.t_s
        self._last_written = [own.text] * bool(own.text)
        backed = [one.text for one in scored[: len(_retrieved(frame))] if one.mean_log_prob >= BACKING_LOG_PROB]
        texts = [own.text or "?", *backed * (trust_in(frame) < LIKELY)]
        return [Written(text, frame) for text in dict.fromkeys(texts)]

    def caption(self, findings: Findings, written: Sequence[Written], shown: Sequence[Evidence]) -> Caption:
        return caption_event(findings, still_suiting(written, shown, self._camera), self._camera.models)

    def final(self, findings: Findings, written: Sequence[Written]) -> Caption:
        with_people = [frame for frame in findings.frames if frame.scores["person"] > 0]
        return self.caption(findings, written, with_people or findings.frames)

    def learn(self, caption: Caption, written: list[Written]) -> None:
        """Only what the decoder wrote unaided, so that a learned caption which wins gains nothing by it."""
        camera, main = self._camera, caption.main
        if camera.stream and written and main and main.probability >= SURE and caption.text == f"{written[0].text}.":
            phrase = phrase_of(caption.text)
            camera.models.bank.learn(camera.stream, Entry(caption.text, phrase), camera.models.embedder.phrase(phrase))


def _retrieved(frame: Evidence) -> list[str]:
    likely = [entry for entry, chance in frame.recall.statements.items() if chance >= MIN_DRAFT_PROBABILITY]
    entries = [entry for entry in likely if subject_of(entry.phrase)][:RETRIEVED_DRAFTS] + frame.recall.learned
    return [entry.statement.rstrip(".") for entry in entries]
