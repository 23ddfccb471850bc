"""Words a passage with a decoder other than SmolVLM2, which sees all of an event at once and needs no two ways."""

import itertools
from collections.abc import Sequence

import numpy as np

from seesay_models.captions.briefing import Briefing
from seesay_models.captions.event_writer import briefing_of, prompt_of, verified, views_of
from seesay_models.clips.analysed import AnalysedEvent, wording_of
from seesay_models.clips.summary import newsworthiness
from seesay_models.clips.told import KeyPicture, Passage
from seesay_models.models import Models


class Describer:
    def __init__(self, models: Models) -> None:
        self._models = models

    def word(self, events: list[AnalysedEvent]) -> Passage:
        briefings = [briefing_of(event.frames, event.unaided) for event in events]
        whole = Briefing.of_events(briefings)
        answers = self._answers(briefings + [whole] * (len(events) > 1))
        told = []
        for event, answer in zip(events, answers, strict=False):
            caption = event.unaided.described(verified(answer, event.frames, self._models))
            told.append(event.told(caption, wording_of(caption), wording_of(caption), self._models))
        frames = [frame for event in events for frame in event.frames]
        summary = verified(answers[-1], frames, self._models)
        lead = (
            summary.text if summary and summary.tells(whole.incidents) else max(told, key=newsworthiness).selected.text
        )
        return Passage(told, [lead], KeyPicture(None, np.mean([frame.whole for frame in frames], 0, np.float32)))

    def _answers(self, briefings: Sequence[Briefing]) -> list[str]:
        decoder, views = self._models.decoder, [views_of(one, self._models) for one in briefings]
        pictures = iter(decoder.encode([*itertools.chain(*views)]))
        prompts = [prompt_of(one, [next(pictures) for _ in own]) for one, own in zip(briefings, views, strict=True)]
        return [answer.own.text for answer in decoder.write(prompts)]
