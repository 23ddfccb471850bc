"""Captions a fixed camera's footage with the live stages, which check the decoder against figures and their motion."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import entr
from torch import Tensor

from seesay_models.boundaries.lane import Observation
from seesay_models.boundaries.tracker import Span
from seesay_models.captions.actions import Step
from seesay_models.captions.captioner import is_sure, shows_one_of_two, shows_small_figure, was_travelling
from seesay_models.captions.cues import LIKELY_SCORE, MOVING_CAMERA_SHARE
from seesay_models.captions.describer import Describer, Description, Proposal
from seesay_models.captions.look import Look, Looker
from seesay_models.captions.schedule import SAME_SITUATION_DISTANCE, differ, view_is_fixed
from seesay_models.captions.story import Story
from seesay_models.clips.frames import moving_frames
from seesay_models.clips.proposals import EventProposal, main_movers
from seesay_models.clips.survey import open_spans
from seesay_models.clips.told import Wording, deed_in
from seesay_models.objects.names import ANIMALS, PEOPLE
from seesay_models.objects.tracks import Sightings
from seesay_models.phrases import phrase_of, subject_of
from seesay_models.picture import Region

# The share of the picture at which a figure is in close-up: before a fixed camera, and one that follows it.
CLOSE_UP_AREA, FOLLOWED_AREA = 0.35, 0.12
FIXED_SHARE = 0.6
CROWD = 8
UNDECIDED = 0.5


@dataclass(frozen=True, eq=False)
class Followed:
    span: Span
    looks: list[Look]
    ends_at_rest: bool
    proposals: list[Proposal]
    sightings: Sightings


class FigureWriter:
    def __init__(self, looker: Looker, describer: Describer) -> None:
        self._looker, self._describer = looker, describer

    def follow(self, event: EventProposal) -> Followed | None:
        """None for an edit, a close-up or a crowd, where a stance is a guess and the decoder does better alone."""
        is_fixed = _camera_is_fixed(event)
        if event.take == "cut" or (event.take == "whole" and not is_fixed):
            return None
        frames, at_rest = moving_frames(event), _resting_frame(event)
        movers = main_movers(event) if event.mover is None else [event.mover]
        sightings, looks, spans = Sightings(), list[Look](), list[Span]()
        unsuited = 0
        for seen in frames if at_rest is None else [*frames, at_rest]:
            spans.append(_span_of(seen, movers))
            last = looks[-1] if looks else None
            if last and seen is not at_rest and not _has_moved_on(seen, last):
                continue
            looks.append(self._looker.look(seen, spans[-1], last, sightings, at_rest=seen is at_rest))
            unsuited += _is_close_or_crowded(looks[-1], CLOSE_UP_AREA if is_fixed else FOLLOWED_AREA)
            if unsuited == len(looks) == 2:
                break
        if unsuited > len(looks) / 2:
            return None
        region = Region.enclosing(span.focus for span in spans)
        span = replace(spans[-1], start_s=event.start_s, end_s=event.end_s, region=region)
        return Followed(span, looks, at_rest is not None, self._proposals(looks, sightings), sightings)

    def one_way(
        self, event: Followed, neighbour: Description | None, before: Description | None, *, backward: bool
    ) -> tuple[Wording, Description | None]:
        """Each look is described in the light of the one met before it, and the first in that of the `neighbour`.

        `before` is how the view looked before the event. Also returns the description that was met last.
        """
        steps, standing = [], neighbour
        for look in event.looks[:: -1 if backward else 1]:
            if new := self._describer.describe(look, event.proposals, event.sightings, standing):
                standing, is_at_rest = new, event.ends_at_rest and look is event.looks[-1]
                steps.append(Step(look.seen.picture.t_s, new, is_at_rest, look.is_alone))
        story = Story()
        story.before = before
        for step in sorted(steps, key=lambda step: step.t_s):
            story.add(step)
        telling = story.final(event.span)
        confidence = _certainty(phrase_of(telling.text), telling.confidence)
        # A look stands for a token here, and the sentence that they add up to counts as much as all of them.
        chances = [_certainty(step.description.phrase, step.description.confidence) for step in steps]
        chances += [UNDECIDED] * (len(event.looks) - len(steps)) + [confidence] * len(event.looks)
        surer = np.clip(chances, UNDECIDED, 1)
        entropy = float((entr(surer) + entr(1 - surer)).mean())
        return Wording(telling.text, confidence, float(np.mean(chances)), entropy), standing

    def picture_of(self, event: Followed) -> Tensor:
        return (event.proposals[-1] if event.proposals else self._propose(event.looks[-1])).picture

    def _proposals(self, looks: list[Look], sightings: Sightings) -> list[Proposal]:
        """None where the other stages are sure. Else for the clearest look near the middle, and an unclear ending."""
        if all(is_sure(self._describer.describe(look, [], sightings, None)) for look in looks):
            return []
        middle = len(looks) // 2
        clearest = max(
            looks, key=lambda look: (look.cues.is_sure, look.cues.actors > 0, -abs(looks.index(look) - middle))
        )
        proposals, last = [self._propose(clearest)], looks[-1]
        if differ(last.seen, clearest.seen, SAME_SITUATION_DISTANCE):
            ending = self._describer.describe(last, proposals, sightings, None)
            if not is_sure(ending) and (ending is None or subject_of(ending.phrase)):
                proposals.append(self._propose(last))
        return proposals

    def _propose(self, look: Look) -> Proposal:
        is_close = shows_small_figure(look) or shows_one_of_two(look)
        # With no one found, the decoder has the last word, and it must not remember what has gone.
        return self._describer.propose(look, close=is_close, exact=not look.cues.actors)


def _camera_is_fixed(event: EventProposal) -> bool:
    """Someone may walk right past it, so most of the pictures will do."""
    pictures = [seen for _, seen in event.pictured]
    middle = pictures[len(pictures) // 2]
    fixed = [view_is_fixed(seen, middle) for seen in pictures if np.mean(seen.sensed.changed > 0) < MOVING_CAMERA_SHARE]
    return sum(fixed) >= FIXED_SHARE * len(pictures)


def _resting_frame(event: EventProposal) -> Observation | None:
    moment, seen = event.pictured[-1]
    return event.at_rest or (seen if event.is_still or not moment.movers else None)


def _has_moved_on(seen: Observation, last: Look) -> bool:
    return was_travelling(last) or differ(seen, last.seen, SAME_SITUATION_DISTANCE)


def _is_close_or_crowded(look: Look, least_area: float) -> bool:
    areas = [one.box.area for one in look.detections if one.name in PEOPLE | ANIMALS and one.score >= LIKELY_SCORE]
    hands = sum(chance for entry, chance in look.recall.statements.items() if subject_of(entry.phrase) == "hand")
    return max(areas, default=0) >= least_area or hands > 0.5 or len(areas) >= CROWD


def _span_of(seen: Observation, movers: list[int]) -> Span:
    return min(open_spans(seen), key=lambda span: movers.index(span.number) if span.number in movers else len(movers))


def _certainty(phrase: str, confidence: float) -> float:
    """Saying only that someone is there leaves open what happens, however surely they are."""
    return min(confidence, UNDECIDED) if subject_of(phrase) and not deed_in(phrase) else confidence
