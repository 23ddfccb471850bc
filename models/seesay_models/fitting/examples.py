"""Labelled clips as the live pipeline sees them, and the examples that they give of each kind of claim."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from seesay_models.captions.caption import Caption
from seesay_models.captions.captioner import Captioner
from seesay_models.captions.evidence import Evidence
from seesay_models.captions.from_memory import incident_features, is_lying
from seesay_models.captions.groups import Group, is_real, travel_features
from seesay_models.captions.motion import OpenMotion
from seesay_models.fitting.labels import ClipLabels
from seesay_models.models import Models

# A fall played this much slower is someone lying down.
SLOWED = 5
JUST_LANDED_S, LONG_DOWN_S = 1.0, 4.0
TRAVELLING = {"walking", "running", "stairs", "cycling", "motorcycling"}
MISSED_FALL_COST = 6


@dataclass
class Clip:
    source: str
    labels: ClipLabels
    slowed: float = 1
    frames: list[Evidence] = field(default_factory=list)
    finals: list[Caption] = field(default_factory=list)

    def tag_at(self, frame: Evidence) -> str | None:
        t_s, labels = frame.t_s / self.slowed, self.labels
        return labels.tag if t_s <= labels.until_s else labels.ends if t_s >= labels.landed_s else None


class Recorder(Captioner):
    """Keeps a clip's evidence and final captions."""

    def __init__(self, models: Models, clip: Clip) -> None:
        super().__init__(models, lambda _: None)
        self._clip = clip

    def add(self, motion: OpenMotion, frame: Evidence) -> Caption | None:
        self._clip.frames.append(frame)
        return super().add(motion, frame)

    def note_final(self, motion: OpenMotion, caption: Caption) -> None:
        self._clip.finals.append(caption)


class Example(NamedTuple):
    source: str
    rows: list[dict[str, float]]
    """The claim holds if it does in any of them."""
    is_true: bool
    weight: float = 1.0


def travel_examples(clips: list[Clip]) -> Iterator[Example]:
    for clip in clips:
        for frame in clip.frames if not (clip.labels.mixed or clip.labels.tag == "fighting" or clip.slowed > 1) else ():
            people = [one for one in frame.tracks if one.kind == "person" and is_real(one, frame) > 0.5]
            rows = [travel_features(one) for one in people if one.motion.speed is not None]
            if rows and clip.tag_at(frame) and not (frame.at_rest or frame.camera_moves):
                is_travelling = clip.tag_at(frame) in TRAVELLING
                yield Example(clip.source, rows, is_travelling, (3 if is_travelling else 6) / len(clip.frames))


def fight_examples(clips: list[Clip]) -> Iterator[Example]:
    for clip in clips:
        # A copy of a frame has forgotten what was worked out with the earlier weights.
        people = Group.of("person", [replace(frame) for frame in clip.frames])
        rows = [incident_features("fighting", people, end) for end in range(len(clip.frames))]
        yield Example(clip.source, rows, clip.labels.tag == "fighting")


def fall_examples(clips: list[Clip]) -> Iterator[Example]:
    for clip in (clip for clip in clips if clip.labels.tag != "fighting"):
        lying = [frame for frame in clip.frames if is_lying(frame) > 0.3]
        has_fallen = clip.slowed == 1 and clip.labels.ends is not None
        soon = [
            frame
            for frame in lying
            if has_fallen and clip.labels.until_s < frame.t_s <= clip.labels.landed_s + JUST_LANDED_S
        ]
        others = [
            frame
            for frame in lying
            if not (has_fallen and clip.labels.until_s < frame.t_s < clip.labels.landed_s + LONG_DOWN_S)
        ]
        for frames, is_fall in ((soon, True), (others, False)):
            if frames:
                yield Example(
                    clip.source,
                    [{"suddenness": frame.suddenness} for frame in frames],
                    is_fall,
                    MISSED_FALL_COST if is_fall else 1,
                )


def concept_examples(clips: list[Clip]) -> Iterator[Example]:
    for clip in (clip for clip in clips if clip.labels.tag != "fighting" and clip.slowed == 1):
        for frame in (frame for frame in clip.frames if clip.tag_at(frame)):
            for name in ("down", "lying", "sitting", "stairs", "cycling"):
                is_true = clip.tag_at(frame) == name
                yield Example(clip.source, [{"score": frame.scores[name]}], is_true, 1 / len(clip.frames))


def caption_examples(clips: list[Clip]) -> Iterator[Example]:
    """A caption is good if it tells the clip's tag, of about as many people, and of no other incident."""
    for clip in (clip for clip in clips if clip.slowed == 1):
        for caption in (caption for caption in clip.finals if caption.told):
            told, people = {claim.tag for claim in caption.told}, caption.facts.counts.get("person", 0)
            allowed = (
                {"fall", clip.labels.ends} if clip.labels.ends else {"down"} if clip.labels.tag == "fighting" else set()
            )
            is_told = (
                bool(told & {clip.labels.tag, *allowed - {"down"}})
                and not told & {"fighting", "fall", "down"} - {clip.labels.tag} - allowed
            )
            is_counted = clip.labels.tag == "fighting" or abs(people - clip.labels.people) <= 0.5 * clip.labels.people
            yield Example(clip.source, [caption.features], is_told and is_counted)
