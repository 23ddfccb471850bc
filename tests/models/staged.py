"""Scenes that are given, not filmed. A script stands in for every model, and all the rest is the product's own code.

Its scores are far from any threshold, so that the verifier's weights can be fitted again.
"""

from dataclasses import dataclass, field
from typing import NamedTuple
from unittest.mock import Mock

import numpy as np

from seesay_models.boundaries.lane import Observation
from seesay_models.boundaries.sensor import Sensed
from seesay_models.boundaries.tracker import GRID, Span
from seesay_models.captions.analysis import analyse_alone
from seesay_models.captions.caption import Findings, caption_event
from seesay_models.captions.from_decoder import Written
from seesay_models.captions.scene import Camera, Scene
from seesay_models.decoder.decoder import Answer, Phrase
from seesay_models.memory.bank import Entry, Recall
from seesay_models.memory.concepts import CONCEPTS, Place
from seesay_models.models import CPU_PACE
from seesay_models.picture import WHOLE_PICTURE, Picture, Region, crop, resize
from seesay_models.scene.detector import Detection
from seesay_models.scene.names import KINDS

SURE = 8.0
NOWHERE = Place([], "")
EMPTY_ROOM = Entry("The room is empty.", "an empty room")
SOMEONE = Entry("A person is ironing.", "a person ironing")
ROOM = resize(np.random.default_rng(0).integers(90, 110, (9, 16, 3), np.uint8), 320, 180)


class Figure(NamedTuple):
    name: str
    box: Region
    velocity: tuple[float, float] = (0, 0)
    """In picture widths and heights a second."""
    stirs: bool = False
    score: float = 0.995

    @property
    def moves(self):
        return self.stirs or any(self.velocity)

    @property
    def detection(self):
        return Detection(self.name, self.score, self.box)


def person(x, pace=0.0, **others):
    return Figure("person", Region(x, 0.5, 0.06, 0.3), (pace, 0), **others)


def car(x, pace=0.0, y=0.55):
    return Figure("car", Region(x, y, 0.2, 0.2), (pace, 0))


@dataclass
class Shot:
    """One frame. The memory sees the figures' kinds and `shows`, and nothing else."""

    figures: list[Figure] = field(default_factory=list)
    shows: tuple[str, ...] = ()
    undetected: bool = False
    """Whether the detector misses the figures."""
    everything_moves: bool = False
    thing: Region | None = None
    recalls: Entry | None = None

    @property
    def is_at_rest(self):
        return not (self.everything_moves or any(figure.moves for figure in self.figures))

    def observed(self, t_s, zones=(), spans=()):
        pixels, flow = ROOM.copy(), np.zeros((96, 96, 2), np.float32)
        changed = np.full(GRID, 0.5 * self.everything_moves, np.float32)
        if self.thing:
            crop(pixels, self.thing)[:] = 230
        for figure in self.figures:
            body = crop(pixels, figure.box)
            body[:] = np.linspace(0, 255, len(body))[:, None, None]
            if figure.moves:
                crop(changed, figure.box)[:], crop(flow, figure.box)[:] = 0.8, figure.velocity
        features = np.full((36, 1), -1 if self.is_at_rest else 10 * t_s)
        return Observation(Picture(t_s, pixels, zones), Sensed(t_s, changed, changed, 0, features, flow), list(spans))


def walk(*starts, steps=4, pace=0.15, figure=person, beside=(), **others):
    """A shot a second."""
    return [Shot([*(figure(x + pace * step, pace) for x in starts), *beside], **others) for step in range(steps)]


def fall(onto="down"):
    """Someone stands, drops within a second and stays there."""
    low = Region(0.4, 0.72, 0.17, 0.1)
    return [
        Shot([person(0.45, stirs=True)]),
        Shot([Figure("person", low, (0, 0.4))], (onto,)),
        Shot([Figure("person", low, stirs=True)], (onto,)),
        Shot([Figure("person", low)], (onto,)),
    ]


def span_of(shot, t_s, start_s=0.0, number=0, **others):
    motion = shot.observed(t_s).sensed.changed
    focus = Region.around(motion) if motion.any() else WHOLE_PICTURE
    return Span(number, start_s, t_s, focus, focus, number == 0, motion, **others)


class Script:
    """Every model at once. `fits` has the logits that a word adds."""

    describes_events = briefs_server = False
    names = frozenset({*KINDS, "skateboard", "bottle"})

    def __init__(self, place=NOWHERE, *, is_edited=False, fits=None):
        self.shot, self._place, self._is_edited, self._fits = Shot(), place, is_edited, fits or {}
        self.detector = self.embedder = self.bank = self.concepts = self
        self.pace, self.decoder, self.described = CPU_PACE, Mock(), []
        self.decoder.encode = lambda views: self.described.extend(views) or views
        self.decoder.write = lambda prompts: [Answer(Phrase("", (), ()), []) for _ in prompts]

    def detect(self, views):
        return [[] if self.shot.undetected else [figure.detection for figure in self.shot.figures] for _ in views]

    def pictures(self, pictures):
        return [np.ones(1, np.float32) for _ in pictures]

    def phrases(self, texts):
        return [*map(self.phrase, texts)]

    def phrase(self, text):
        return np.array([sum(logits for word, logits in self._fits.items() if word in text)], np.float32)

    def recalls(self, queries):
        entry = self.shot.recalls or (SOMEONE if self.shot.figures else EMPTY_ROOM)
        return [Recall(vector, {entry: 0.9}, 0.0, []) for vector, _ in queries]

    def scores(self, vector):
        shown = {*self.shot.shows, *(KINDS.get(figure.name) for figure in self.shot.figures)}
        return {name: SURE if name in shown else -SURE for name in CONCEPTS} | {
            "surveillance": -SURE if self._is_edited else SURE
        }

    def place(self, vector):
        return self._place, 1.0

    def thing(self, vector):
        return "a box", 0.95

    def evidence(self, shots, zones=()):
        scene, frames = Scene(Camera(self)), []
        for t_s, self.shot in enumerate(shots):
            seen = self.shot.observed(t_s, zones)
            frames.append(analyse_alone(scene, seen, span_of(self.shot, t_s), at_rest=self.shot.is_at_rest))
        return frames


def final(shots, *, before=(), written="", zones=(), **script):
    """The caption of an event. The camera has seen `before`, and the decoder has `written` of the last shot."""
    script = Script(**script)
    frames = script.evidence([*before, *shots], zones)[len(before) :]
    return caption_event(Findings.of(frames), [Written(written, frames[-1])] if written else [], script)
