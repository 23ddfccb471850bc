"""One live decode point on its way through the pipeline."""

from collections.abc import Sequence

from torch import Tensor

from seesay_models.boundaries.decode_points import DecodePoint
from seesay_models.captions.analysis import Analysis
from seesay_models.captions.caption import Caption
from seesay_models.captions.captioner import Captioner
from seesay_models.captions.from_decoder import phrases_in
from seesay_models.decoder.decoder import Answer, Prompt
from seesay_models.decoder.patches import View
from seesay_models.memory.concepts import Rank


class Task(Analysis):
    def __init__(self, captioner: Captioner, point: DecodePoint) -> None:
        self.captioner, self._point, self._event_motion = captioner, point, captioner.begin(point)
        super().__init__(self._event_motion.scene, point.seen, point.span, at_rest=point.at_rest, descent=point.descent)
        self._untold: Caption | None = None
        self._caption_to_better: Caption | None = None
        self._is_written = False
        self._pictures: Sequence[Tensor] = ()

    @property
    def is_vague(self) -> bool:
        return self._untold is not None

    def caption_findings(self) -> None:
        """They are told before the decoder runs, which takes a second, unless they are vague."""
        caption = self.captioner.add(self._event_motion, self.evidence)
        if caption:
            if self.captioner.writer.is_needed(self._event_motion, caption, self._point.is_last):
                self._caption_to_better = caption
            if self._caption_to_better and not (caption.main and caption.main.rank > Rank.SCENE):
                self._untold = caption
            else:
                self._tell(caption)

    def pictures_to_describe(self) -> list[View]:
        if not self._caption_to_better:
            return []
        return self.captioner.writer.views(self.seen, self._event_motion, self._caption_to_better)

    def note_picture(self, pictures: Sequence[Tensor]) -> None:
        self._pictures = pictures

    def prompts(self) -> list[Prompt]:
        if not (self._caption_to_better and self._pictures):
            return []
        return [self.captioner.writer.prompt(self._pictures, self._event_motion, self._caption_to_better)]

    def note_sentences(self, answers: Sequence[Answer]) -> None:
        self._event_motion.note_written(self.captioner.writer.sentences(answers[0], self.evidence))
        self._is_written = True

    def phrases_to_verify(self) -> list[str]:
        return [phrase for one in self._event_motion.written for phrase in phrases_in(one)] if self._is_written else []

    def finish(self) -> None:
        if caption := self.captioner.interim(self._event_motion) if self._is_written else self._untold:
            self._tell(caption)
        if not self._point.is_last:
            self.captioner.end_if_idle(self._event_motion)

    def _tell(self, caption: Caption) -> None:
        self.captioner.tell(self._event_motion, caption, is_last=self._point.is_last)
