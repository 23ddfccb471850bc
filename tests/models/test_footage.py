"""The real models on real video."""

import re
from dataclasses import replace

import cv2
import numpy as np
import pytest

from benchmarks.rig.footage import frames_of
from benchmarks.rig.generated import events_in, filmed
from seesay_models.clips.recording import caption_recording
from seesay_models.events import Captioned, Ended
from seesay_models.live.unpaced import caption_unpaced
from seesay_models.memory.incidents import INCIDENTS
from seesay_models.picture import Picture, resize
from seesay_models.runtime.samples import sample_pixels, sample_video
from seesay_models.text.words import subject_in
from seesay_models.zones import Zone
from tests.media import FPS, is_of_the_man, street, timed

# What is true at these times of bikes.mp4: a man between cars, a cyclist who waits, traffic, legs that pass a bicycle.
BIKES = {
    1.6: r"\b(man|person|cars?|traffic)\b",
    4.5: r"\b(man|person|cyclist|cars?|van|traffic)\b",
    6.5: r"\b(cars?|traffic|street)\b",
    7.9: r"\b(man|person)\b.*\bwalk",
    9.2: r"\bbicycle is parked",
}


def pavement(frame_number=230):
    """A bicycle by a wall. Someone walks past it from frame 187 to 212."""
    return resize(sample_pixels("bikes.mp4", frame_number), 640, 360)


def rained_on(scenes, dry_s=3):
    """Bright streaks, as close to a camera's lamp."""
    random = np.random.default_rng(0)

    def streaked(pixels):
        for x, y, length in random.integers((0, -30, 25), (640, 360, 50), (40, 3)).tolist():
            cv2.line(pixels, (x, y), (x + length // 6, y + length), (225, 225, 225), 2, cv2.LINE_AA)
        return pixels

    return list(filmed(streaked(one.copy()) if at >= dry_s * FPS else one for at, one in enumerate(scenes)))


def sample(name):
    return [Picture(*frame) for frame in frames_of(str(sample_video(name)))]


def live(pictures, models):
    finals = [one for one in caption_unpaced(models, pictures) if isinstance(one, Ended)]
    return [(one.start_s, one.end_s, one.text, replace(one.facts, objects=())) for one in finals]


def recorded(pictures, models):
    (passage,) = caption_recording(models, pictures, lambda: pictures[-1].t_s, lambda _: None)
    return [
        (one.start_s, one.end_s, one.selected.text, replace(one.selected.facts, objects=())) for one in passage.events
    ]


@pytest.mark.parametrize("scene", [pavement, street])
def test_rain_on_a_still_scene_makes_no_event_but_the_opening(models, scene):
    pictures = rained_on([scene()] * 9 * FPS)
    assert len(events_in(pictures[: 5 * FPS], models)) > 1, "the rain is too light to be taken for motion"
    events = live(pictures, models)
    assert [start_s for start_s, *_ in events] == [0], events


def test_someone_who_walks_through_the_rain_is_still_told(models):
    passing = [pavement(number) for number in range(187, 214)]
    events = live(rained_on([pavement()] * 6 * FPS + passing[::-1] + passing + [pavement()] * 2 * FPS), models)
    assert len(events) == 2, events
    start_s, _, text, facts = events[1]
    assert subject_in(text) == "person" and facts.counts == {"person": 1} and not facts.tags.keys() & INCIDENTS, events
    assert start_s == pytest.approx(6, abs=1.5)


@pytest.mark.parametrize(
    "hidden", [((0, 0), (0.7, 0), (0.7, 1), (0, 1)), ((0.08, 0.08), (0.92, 0.08), (0.92, 0.92), (0.08, 0.92))]
)
def test_a_large_ignored_zone_is_not_captioned_as_a_blur(models, hidden):
    pictures = [replace(picture, zones=(Zone("ignore", hidden),)) for picture in timed([street()] * FPS)]
    texts = [one.text for one in caption_unpaced(models, pictures) if isinstance(one, Captioned | Ended)]
    assert texts and not any(re.search("blur|focus|unclear", text) for text in texts), texts


@pytest.mark.parametrize("captioned", [live, recorded])
def test_a_man_in_a_car_is_told_as_that(models, captioned):
    events = captioned(sample("carphone_pristine.mp4"), models)
    assert events and all(is_of_the_man(text) and facts.counts["person"] == 1 for *_, text, facts in events), events


@pytest.mark.parametrize("captioned", [live, recorded])
def test_the_shots_of_a_street_film_are_told_truly_and_none_as_an_incident(models, captioned):
    """A recorded event may join several shots, and is then true of one of them."""
    events = captioned(sample("bikes.mp4"), models)
    assert all(any(start_s <= t_s < end_s for start_s, end_s, *_ in events) for t_s in BIKES), events
    for start_s, end_s, text, facts in events:
        truths = [pattern for t_s, pattern in BIKES.items() if start_s <= t_s < end_s]
        assert not truths or re.search("|".join(truths), text.lower()), events
        assert not facts.tags.keys() & INCIDENTS, events
