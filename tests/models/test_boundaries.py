import cv2
import numpy as np
import pytest
import torch

from benchmarks.footage import frames_of
from seesay_models.boundaries import training
from seesay_models.boundaries.ode import BoundaryOde
from seesay_models.boundaries.tracker import GRID, EventTracker
from seesay_models.picture import Picture
from seesay_models.samples import sample_video
from tests.media import FPS, man_in_car, noisy, street, timed, with_figure


def spans_of(models, pictures):
    lane = models.frame_lane()
    ended = [span for picture in pictures for span in lane.observe(picture).spans if span.end_s is not None]
    return sorted(ended + lane.finish(), key=lambda span: span.number)


def test_each_cut_of_a_real_video_starts_an_event(models):
    spans = spans_of(models, (Picture(*frame) for frame in frames_of(str(sample_video()))))
    cuts_s = [frame / 25 for frame in (0, 30, 76, 137, 187, 242)]
    assert [span.start_s for span in spans] == pytest.approx(cuts_s, abs=0.1)


@pytest.mark.parametrize("fps", [5, 15, 30])
def test_motion_has_the_same_times_and_place_at_any_frame_rate(models, fps):
    scene = street()
    places = [60 + int(60 * np.clip(number / fps - 3, 0, 3)) for number in range(9 * fps)]
    first, moving = spans_of(models, timed(noisy(with_figure(scene, x) for x in places), fps))
    assert (first.start_s, first.end_s) == (0, 2)
    assert moving.start_s == pytest.approx(3.1, abs=0.3)
    assert moving.end_s == pytest.approx(6.1, abs=0.3)
    assert moving.region == pytest.approx((60 / 640, 150 / 360, 250 / 640, 110 / 360), abs=0.1)


def test_noise_a_clock_and_a_change_of_exposure_start_no_event(models):
    scene = street()

    def filmed(number):
        pixels = cv2.convertScaleAbs(scene, alpha=1 if number < 5 * FPS else 0.7)
        return cv2.putText(pixels, f"12:30:{number // FPS:02}", (10, 26), cv2.FONT_HERSHEY_SIMPLEX, 0.7, (255,) * 3, 2)

    assert len(spans_of(models, timed(noisy(map(filmed, range(12 * FPS)), 8)))) == 1


def test_two_separate_movers_are_two_overlapping_events(models):
    scene = street()
    steps = [int(40 * np.clip(number / FPS - 3, 0, 4)) for number in range(8 * FPS)]
    pictures = (with_figure(with_figure(scene, 40, 20 + step), 520, 220 - step) for step in steps)
    _, *movers = spans_of(models, timed(pictures))
    left, right = sorted(movers, key=lambda span: span.region.x)
    assert left.region.x + left.region.w < 0.5 < right.region.x
    assert min(left.end_s, right.end_s) - max(left.start_s, right.start_s) > 2.5


def test_an_event_that_never_stops_is_continued_every_30_seconds():
    tracker, everywhere = EventTracker(), np.ones(GRID, bool)
    spans = [span for t_s in range(70) for span in tracker.update(t_s, everywhere, np.ones(GRID), np.zeros(GRID))]
    ended = [span for span in spans if span.end_s is not None] + tracker.finish()
    assert [(span.start_s, span.end_s, span.continues) for span in ended] == [
        (0, 30, None),
        (30, 60, 0),
        (60, 69, 1),
    ]


def test_a_long_gap_between_frames_leaves_the_state_finite(models):
    state, logits, _ = models.ode(models.ode.initial_state(), torch.tensor([1e9]), torch.ones(1, 36, 9))
    assert state.isfinite().all() and logits.isfinite().all()


def test_training_lowers_the_loss(models):
    clips = [timed(with_figure(scene, 20 * step) for step in range(10)) for scene in (street(), man_in_car())]
    examples = training.make_examples(clips, [models.extractor], 6, models.hardware)

    def loss(model):
        logits, _ = training.unroll(model, *examples[:2])
        return torch.nn.functional.binary_cross_entropy_with_logits(logits, examples[2]).item()

    assert loss(training.train(examples, 20)) < 0.6 * loss(BoundaryOde())
