import itertools

import numpy as np
import pytest
import torch

from benchmarks.rig.footage import frames_of
from benchmarks.rig.generated import NUISANCES, events_in, filmed, still, two_movers, with_figure
from seesay_models.boundaries import training
from seesay_models.boundaries.decode_points import MotionEnded
from seesay_models.boundaries.gate import admitted
from seesay_models.boundaries.ode import BoundaryOde
from seesay_models.boundaries.scoring import event_f1, precision_and_recall
from seesay_models.boundaries.sensor import Sensed
from seesay_models.boundaries.signals import SIGNALS
from seesay_models.boundaries.tracker import GRID, EventTracker
from seesay_models.picture import Picture, resize
from seesay_models.runtime.samples import sample_video
from tests.media import FPS, man_in_car, noisy, street, timed


def spans_of(models, pictures):
    points = models.lanes.decode_points()
    offers = [offer for picture in admitted(pictures) for offer in points.observe(picture)] + points.finish()
    return sorted((one.span for one in offers if isinstance(one, MotionEnded)), key=lambda span: span.number)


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


@pytest.mark.parametrize("nuisance", NUISANCES)
def test_a_bad_camera_on_a_still_scene_starts_no_event(models, nuisance):
    assert len(events_in(still(street(), nuisance, 10), models)) == 1


def test_a_cut_between_two_grey_scenes_inside_black_bars_starts_an_event(models):
    def framed(scene):
        grey = np.repeat(resize(scene, 440, 260)[..., 1:2], 3, 2)
        return np.pad(grey // 2 + 40, ((50, 50), (100, 100), (0, 0)))

    pictures = filmed([framed(street())] * 3 * FPS + [framed(man_in_car())] * FPS)
    assert [start_s for start_s, _ in events_in(pictures, models)] == [0, 3]


def test_an_event_ends_where_a_figure_stops_travelling_and_fidgets(models):
    scene = street()
    places = [40 + 70 * min(t_s, 7) + 9 * np.sin(9 * t_s) * (t_s > 7) for t_s in np.arange(0, 12, 1 / FPS)]
    first, second = spans_of(models, timed(with_figure(scene, int(x)) for x in places))
    assert first.end_s == second.start_s == pytest.approx(7, abs=1)
    assert second.continues is None


def test_two_separate_movers_are_two_overlapping_events(models):
    _, *movers = spans_of(models, two_movers(street()))
    left, right = sorted(movers, key=lambda span: span.region.x)
    assert left.region.x + left.region.w < 0.5 < right.region.x
    assert min(left.end_s, right.end_s) - max(left.start_s, right.start_s) > 2.5


def test_an_event_that_never_stops_is_continued_every_30_seconds():
    tracker, everywhere = EventTracker(), np.ones(GRID)
    frames = [Sensed(t_s, everywhere, everywhere, 0, np.zeros((36, 8)), None) for t_s in range(70)]
    spans = [span for sensed in frames for span in tracker.update(sensed)]
    ended = [span for span in spans if span.end_s is not None] + tracker.finish()
    assert [(span.start_s, span.end_s, span.continues) for span in ended] == [
        (0, 30, None),
        (30, 60, 0),
        (60, 69, 1),
    ]


def test_after_a_gap_a_frame_belongs_to_no_earlier_motion_and_no_time_is_told_twice(models):
    points, scene = models.lanes.decode_points(), street()
    pictures = [Picture(2.5 * number, with_figure(scene, 60 + 90 * number)) for number in range(5)]
    offers = [offer for picture in pictures for offer in points.observe(picture)] + points.finish()
    spans = {one.span.number: one.span for one in offers if isinstance(one, MotionEnded)}
    assert len(spans) > 2 and all(one.end_s <= later.start_s for one, later in itertools.pairwise(spans.values()))
    shown = [(one.t_s, spans[one.span.number]) for one in offers if not isinstance(one, MotionEnded)]
    assert all(span.start_s <= t_s <= span.end_s for t_s, span in shown) and len(shown) >= len(spans)


def test_a_long_gap_between_frames_leaves_the_state_finite():
    state, logits, _ = BoundaryOde.load()(BoundaryOde.initial_state(), torch.tensor([1e9]), torch.ones(1, 36, SIGNALS))
    assert state.isfinite().all() and logits.isfinite().all()


def test_the_exported_ode_gives_what_was_trained(models):
    random = np.random.default_rng(0)
    inputs = [random.random(shape, np.float32) for shape in ((1, 36, 32), 1, (1, 36, SIGNALS))]
    for exported, trained in zip(models.lanes.ode(*inputs), BoundaryOde.load().on_arrays(*inputs), strict=True):
        np.testing.assert_allclose(exported, trained, atol=1e-3)


def test_of_a_still_noisy_scene_about_one_frame_a_second_is_sensed_and_all_are_counted():
    passed = list(admitted(filmed([street()] * 10 * FPS, noise_levels=3)))
    assert sum(picture.t_s > 1 for picture in passed) <= 9 + 5  # and one after each key frame
    assert passed[-2].t_s * FPS + 1 == pytest.approx(sum(1 + picture.held_back for picture in passed[:-1]))


def test_the_first_frame_with_a_small_faint_change_is_sensed():
    changed = street()
    changed[100:116, 200:216] = changed[100:116, 200:216] // 2 + 10
    passed = [picture for picture in admitted(timed([street()] * 50 + [changed] * 5)) if picture.pixels is changed]
    assert (passed[0].t_s, passed[0].still_s) == pytest.approx((50 / FPS, 1 / FPS))


def test_training_lowers_the_loss(models):
    clips = [timed(with_figure(scene, 20 * step) for step in range(10)) for scene in (street(), man_in_car())]
    examples = training.make_examples(clips, [models.lanes.extractor], 6, models.hardware)

    def loss(model):
        logits, _ = training.unroll(model, *examples[:2])
        return torch.nn.functional.binary_cross_entropy_with_logits(logits, examples[2]).item()

    assert loss(training.train(examples, 20)) < 0.6 * loss(BoundaryOde())


def test_an_event_is_matched_to_one_label_at_most():
    assert precision_and_recall([(0, 10)], [(0, 10), (0, 10)]) == (1, 0.5)
    assert precision_and_recall([(0, 6), (20, 30)], [(0, 10)]) == (0.25, 0.5)
    assert event_f1([(1, 0.5), (0, 0.5)]) == 50
