"""One stream's use of a decoder other than SmolVLM2. It is briefed on the event so far, and believed."""

from collections.abc import Sequence

from torch import Tensor

from seesay_models.boundaries.lane import Observation
from seesay_models.captions.briefing import Briefing
from seesay_models.captions.caption import Caption, Findings, caption_event
from seesay_models.captions.description import Description
from seesay_models.captions.evidence import Evidence
from seesay_models.captions.from_decoder import Written, margin
from seesay_models.captions.motion import OpenMotion
from seesay_models.captions.scene import Camera
from seesay_models.captions.writer import still_suiting
from seesay_models.decoder.decoder import Answer, Prompt
from seesay_models.decoder.patches import View
from seesay_models.models import Models
from seesay_models.picture import pixels_of
from seesay_models.records import UNRELATED_LOGITS

LEAST_REWRITE_S = 2.0


def briefing_of(frames: Sequence[Evidence], caption: Caption) -> Briefing:
    return Briefing.of([*map(caption.record, frames)], caption.text, caption.facts, caption.key_s)


def views_of(briefing: Briefing, models: Models) -> list[View]:
    return [View(None, pixels_of(jpeg)) for jpeg in briefing.within(models.decoder.most_pictures).jpegs]


def prompt_of(briefing: Briefing, pictures: Sequence[Tensor]) -> Prompt:
    return Prompt(pictures[0], further=pictures[1:], question=briefing.within(len(pictures)).asking_what_happens())


def verified(answer: str, frames: Sequence[Evidence], models: Models) -> Description | None:
    """None if, to the memory, it has nothing to do with any of the frames."""
    description, embed = Description.of(answer), models.embedder.phrase
    fits = description and any(margin(description.text, [frame], embed) > UNRELATED_LOGITS for frame in frames)
    return description if fits else None


class EventWriter:
    def __init__(self, camera: Camera) -> None:
        self._camera, self._models = camera, camera.models

    def is_needed(self, motion: OpenMotion, caption: Caption, is_last: bool) -> bool:
        """At first, at each new incident and at the end, and now and then between."""
        has_new_incident = bool(motion.event and caption.incidents - motion.event.incidents.keys())
        is_due = motion.is_due_a_rewrite(max(LEAST_REWRITE_S, self._models.pace.rewrite_s))
        return not motion.written or has_new_incident or is_last or motion.frames[-1].at_rest or is_due

    def views(self, seen: Observation, motion: OpenMotion, caption: Caption) -> list[View]:
        return views_of(self._briefing(motion), self._models)

    def prompt(self, pictures: Sequence[Tensor], motion: OpenMotion, caption: Caption) -> Prompt:
        return prompt_of(self._briefing(motion), pictures)

    def sentences(self, answer: Answer, frame: Evidence) -> list[Written]:
        return [Written(answer.own.text, frame)]

    def caption(self, findings: Findings, written: Sequence[Written], shown: Sequence[Evidence]) -> Caption:
        return self.final(findings, still_suiting(written, shown, self._camera))

    def final(self, findings: Findings, written: Sequence[Written]) -> Caption:
        caption = caption_event(findings, [], self._models)
        return caption.described(verified(written[0].text, findings.frames, self._models)) if written else caption

    def learn(self, caption: Caption, written: list[Written]) -> None:
        """Nothing, since learned captions serve as drafts, and this decoder scores none."""

    def _briefing(self, motion: OpenMotion) -> Briefing:
        """Its draft is never the decoder's own earlier sentence, which it would only repeat."""
        frames = list(motion.frames)
        return frames[-1].once(motion.span.number, lambda: briefing_of(frames, self.final(Findings.of(frames), [])))
