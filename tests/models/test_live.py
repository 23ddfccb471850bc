"""Streams in real time: what waits, what is kept under load, and what a failure costs."""

import threading
from dataclasses import replace
from unittest.mock import Mock, patch

import pytest
from hypothesis import given
from hypothesis import strategies as st

from seesay_models.boundaries.decode_points import DecodePoint, DecodePoints, MotionEnded
from seesay_models.events import Captioned, Close, Closed, DecodedPicture, Ended, Failed, Progress, Session, Started
from seesay_models.live.backlog import LONGEST_WAIT_S, MOST_POINTS, Backlog
from seesay_models.live.lanes import Lanes
from seesay_models.live.runner import LiveRunner
from seesay_models.picture import Picture
from seesay_models.text.words import subject_in
from tests.media import FPS, is_of_his_still, is_of_the_street, man_in_car, street, timed
from tests.models.staged import Shot, person, span_of
from tests.stand_ins import eventually

WALKING, EMPTY = Shot([person(0.4, 0.1)]), Shot()
SEEN = WALKING.observed(0)
SPANS = {True: span_of(WALKING, 0), False: span_of(EMPTY, 0)}


def point(t_s, number=1, *, moves=True, descent=0.0):
    seen = replace(SEEN, picture=replace(SEEN.picture, t_s=t_s))
    return DecodePoint(seen, replace(SPANS[moves], number=number), not moves, descent)


def ending(number=1):
    return MotionEnded(replace(SPANS[False], number=number, end_s=0), None, b"")


def taken(*offers):
    """The times of the decode points, and the numbers of the endings, that come out after all have waited."""
    backlog, now, out = Backlog(), 0, []
    for offer in offers:
        now = getattr(offer, "t_s", now)
        backlog.add(offer, now)
    while backlog:
        out += [f"end {one.span.number}" for one in backlog.take_ended()]
        out += [one.t_s for one in [backlog.take_point()] if one]
    return out


def test_of_motion_that_goes_on_only_the_newest_frame_is_examined():
    assert taken(*map(point, range(5))) == [4]


def test_an_event_that_is_over_is_examined_while_it_moved_and_as_it_came_to_rest():
    assert taken(point(0), point(1), point(2, moves=False), ending()) == [1, 2, "end 1"]


def test_a_descent_and_a_frame_from_before_it_outlast_much_later_motion():
    descent = [point(t_s, descent=0.5) for t_s in (3, 3.5, 4)]
    assert taken(*map(point, range(3)), *descent, *map(point, range(5, 50))) == [2, 3, 3.5, 4, 49]


def test_what_has_waited_too_long_is_given_up_but_its_ending_is_not():
    assert taken(point(0), ending(), point(LONGEST_WAIT_S + 1, 2)) == ["end 1", LONGEST_WAIT_S + 1]


def test_a_busy_stream_gives_up_its_usual_frames_sooner_than_a_descent():
    offers = point(0, descent=0.5), ending(), point(1, 2), ending(2), point(30, 3)
    busy = [replace(one, is_busy=True) if isinstance(one, DecodePoint) else one for one in offers]
    assert (taken(*offers), taken(*busy)) == ([0, "end 1", 1, "end 2", 30], [0, "end 1", "end 2", 30])


def test_anything_on_a_quiet_camera_goes_before_a_busy_ones_descent():
    quiet, busy = Backlog(), Backlog()
    quiet.add(point(0), 0)
    busy.add(replace(point(0, descent=1), is_busy=True), 0)
    assert quiet.head_start_s > busy.head_start_s


def test_a_flood_of_frames_is_thinned_evenly_and_its_newest_is_kept():
    points = Mock(is_busy=True, observe=Mock(return_value=[]))
    lanes = Lanes(Mock(decode_points=lambda: points), Mock())
    lanes.step([DecodedPicture(Session("door"), replace(SEEN.picture, t_s=t_s)) for t_s in range(12)])
    assert [call.args[0].t_s for call in points.observe.call_args_list] == [2, 5, 8, 11]


@given(st.lists(st.tuples(st.booleans(), st.sampled_from([0, 0, 0.2, 1]), st.integers(0, 5)), max_size=60))
def test_a_backlog_is_bounded_keeps_its_order_and_loses_no_ending(steps):
    offers, number = [], 0
    for t_s, (moves, descent, roll) in enumerate(steps):
        offers += [point(t_s, number, moves=moves, descent=descent), *[ending(number)] * (roll == 0)]
        number += roll == 0
    out = taken(*offers)
    times_s = [one for one in out if not isinstance(one, str)]
    assert times_s == sorted(times_s) and len(times_s) <= MOST_POINTS
    assert [one for one in out if isinstance(one, str)] == [f"end {ended}" for ended in range(number)]


class Live:
    def __init__(self, models):
        self.reports = []
        self.runner = LiveRunner(models, lambda session, report: self.reports.append((session.stream, report)))
        self.lanes = Lanes(models.lanes, self.runner.receive)

    def push(self, stream, *pictures):
        self.lanes.step([DecodedPicture(Session(stream), picture) for picture in pictures])

    def close(self, stream):
        self.lanes.step([Close(Session(stream))])
        eventually(lambda: self.all(stream, Closed))

    def all(self, stream, kind):
        return [report for name, report in list(self.reports) if name == stream and isinstance(report, kind)]


@pytest.fixture
def live(models):
    live = Live(models)
    thread = threading.Thread(target=live.runner.run, daemon=True)
    thread.start()
    yield live
    live.runner.stop()
    thread.join(60)


def test_what_happens_while_the_models_are_held_up_is_examined_late_and_a_flood_is_dropped(models, live):
    released, detect = threading.Event(), models.detector.detect
    pictures = timed([street()] * FPS + [man_in_car()] * 4 * FPS)
    with patch.object(models.detector, "detect", lambda views: released.wait(60) and detect(views)):
        live.push("held", pictures[0])
        eventually(lambda: live.all("held", Started))
        live.push("held", *pictures[1 : FPS - 1])
        for picture in pictures[FPS - 1 :]:
            live.push("held", picture)
        eventually(lambda: live.push("held", pictures[-1]) or live.all("held", Progress)[-1].waiting)
        assert not live.all("held", Captioned) and sum(one.dropped for one in live.all("held", Progress)) > 0
        released.set()
        live.close("held")
    finals = live.all("held", Ended)
    assert [final.start_s for final in finals] == [one.start_s for one in live.all("held", Started)] == [0, 1]
    assert all(final.examined for final in finals) and is_of_the_street(finals[0].text), finals[0].text
    assert is_of_his_still(finals[1].text) and finals[1].facts.counts["person"] == 1, finals[1].text


def test_a_closed_stream_that_the_models_cannot_get_to_in_time_ends_its_events_unexamined(models, monkeypatch):
    monkeypatch.setattr("seesay_models.live.runner.CLOSING_S", 0)
    live = Live(models)
    live.push("late", Picture(0, street()))
    live.lanes.step([Close(Session("late"))])
    threading.Thread(target=live.runner.run, daemon=True).start()
    eventually(lambda: live.all("late", Closed))
    live.runner.stop()
    assert [final.examined for final in live.all("late", Ended)] == [False]


@pytest.mark.parametrize("where", ["lane", "captions"])
def test_an_exception_ends_its_own_stream_and_no_other(models, live, where):
    poison, observe, detect = street(), DecodePoints.observe, models.detector.detect

    def check(pictures, place):
        if place == where and any(pixels is poison for pixels in pictures):
            raise ValueError("poisoned")

    with (
        patch.object(DecodePoints, "observe", lambda own, one: check([one.pixels], "lane") or observe(own, one)),
        patch.object(
            models.detector, "detect", lambda views: check([one for one, _ in views], "captions") or detect(views)
        ),
    ):
        for stream, pixels in (("bad", poison), ("good", man_in_car())):
            live.push(stream, Picture(0, pixels))
        eventually(lambda: live.all("good", Captioned))
        live.close("bad")
        live.close("good")
    assert ["poisoned" in one.reason for one in live.all("bad", Failed)] == [True] and not live.all("bad", Ended)
    (good,) = live.all("good", Ended)
    assert good.facts.counts["person"] == 1 and subject_in(good.text) == "person" and not live.all("good", Failed)
