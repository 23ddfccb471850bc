"""One live stream's events, from staged shots."""

import re
from dataclasses import replace
from types import SimpleNamespace

import pytest

from seesay_models import pipeline
from seesay_models.boundaries.decode_points import DecodePoint, DecodePoints, MotionEnded
from seesay_models.captions.captioner import IDLE_S, MOST_FRAMES, Captioner
from seesay_models.events import Analysed, Captioned, Ended, Started
from seesay_models.picture import Region
from tests.models.staged import Figure, Script, Shot, car, fall, person, span_of, walk


class Stream:
    """Its opening event is of the first shot, and is over."""

    def __init__(self, opening):
        self.script, self._t_s, self._number, self._start_s = Script(), 0, 0, 0
        self.outputs = []
        self._captioner = Captioner(self.script, self.outputs.append)
        self._points = DecodePoints(SimpleNamespace(observe=lambda _: self._seen), self.script.pace.analysis_s)
        self.play([opening] * 2).end()
        self.outputs.clear()
        self.script.described.clear()

    def play(self, shots, *, is_served=True):
        for shot in shots:
            self.script.shot, self._t_s = shot, self._t_s + 1
            self._note(self._span(), is_served=is_served)
        return self

    def end(self, *, is_served=True):
        self._note(self._span(end_s=self._t_s), is_served=is_served)
        self._number, self._start_s = self._number + 1, self._t_s + 0.5
        return self

    def turn(self, ago_s):
        ended = self._span(end_s=self._t_s - ago_s, is_taken_over=True)
        self._number, self._start_s = self._number + 1, ended.end_s
        self._note(ended, self._span(takes_over=ended.number))
        return self

    def all(self, kind):
        return [output for output in self.outputs if isinstance(output, kind)]

    def _span(self, **others):
        return span_of(self.script.shot, self._t_s, self._start_s, self._number, **others)

    def _note(self, *spans, is_served=True):
        self._seen = self.script.shot.observed(self._t_s, spans=spans)
        for offer in self._points.observe(self._seen.picture):
            if isinstance(offer, MotionEnded):
                self._captioner.end(offer)
            elif is_served:
                pipeline.offer(self.script, {self._captioner: offer})


def test_a_passer_by_is_one_event_that_is_told_as_it_goes_and_needs_no_decoder_while_they_walk():
    stream = Stream(Shot()).play(walk(0, steps=6))
    assert stream.all(Captioned)[0].text == "A person walked into view."
    assert not stream.script.described
    (final,) = stream.play([Shot()]).end().all(Ended)
    assert re.search("out of view|left|through|past", final.text) and len(stream.all(Started)) == 1


def test_the_same_caption_is_not_said_twice():
    stream = Stream(Shot([person(0.4)])).play([Shot([person(0.4, stirs=True)])] * 8)
    texts = [caption.text for caption in stream.all(Captioned)]
    assert texts[-1] == "A person is standing." and len(set(texts)) == len(texts)


def test_a_calm_scene_is_analysed_less_often_and_a_fall_in_it_is_still_told():
    standing = Shot([person(0.45, stirs=True)])
    stream = Stream(standing).play([standing] * 14)
    assert len(stream.all(Analysed)) <= 7
    assert "fell" in stream.play(fall()[1:2]).all(Captioned)[-1].text


def test_the_decoder_describes_a_whole_figure_only_once_the_event_has_lasted():
    stream = Stream(Shot([person(0.4)])).play([Shot([person(0.4, stirs=True)])] * 6)
    assert not stream.script.described
    assert len(stream.play([Shot([person(0.4, stirs=True)])] * 20).script.described) == 1


@pytest.mark.parametrize("figures", [[], [car(0.4)]])
def test_motion_that_nothing_accounts_for_is_no_event(figures):
    assert Stream(Shot(figures)).play([Shot(figures, everything_moves=True)] * 10).end().outputs == []


def test_a_fire_is_an_event_with_nobody_there():
    (final,) = Stream(Shot()).play([Shot(shows=("fire",), everything_moves=True)] * 4).end().all(Ended)
    assert final.text == "A fire is burning."


def test_an_event_ends_with_what_accounted_for_it_though_the_motion_goes_on():
    stream = Stream(Shot()).play(walk(0.3) + [Shot(everything_moves=True)] * int(IDLE_S + 2))
    (final,) = stream.all(Ended)
    assert "walk" in final.text and final.end_s - final.start_s == pytest.approx(4, abs=1)


@pytest.mark.parametrize("later_s", [0, 2, 10, 2 * MOST_FRAMES])
def test_a_final_never_drops_an_incident_of_its_event(later_s):
    standing = Shot([person(0.45, stirs=True)])
    stream = Stream(standing).play(fall()[:3] + [standing] * later_s).end()
    (final,) = stream.all(Ended)
    assert "fell" in final.text and "fall" in final.facts.tags


def test_a_final_keeps_an_early_incident_beside_a_later_one():
    standing = Shot([person(0.45, stirs=True)])
    shots = fall()[:3] + [standing] * 5 + [replace(standing, shows=("fire",))] * 4
    (final,) = Stream(standing).play(shots).end().all(Ended)
    assert "fell" in final.text and "fire" in final.text


def test_a_final_keeps_a_fall_that_a_later_incident_casts_doubt_on(monkeypatch):
    monkeypatch.setattr("seesay_models.captions.from_memory.GRAPPLING_SHARE", 0.3)
    standing = Shot([person(0.45, stirs=True)])
    struggle = Shot([person(0.45, stirs=True), person(0.5, stirs=True)], ("fighting",))
    (final,) = Stream(standing).play(fall()[:3] + [struggle] * 10).end().all(Ended)
    assert "fell" in final.text and "fighting" in final.text


def test_without_optical_flow_no_frame_of_a_calm_scene_is_passed_over(monkeypatch):
    def observed(*arguments, observed=Shot.observed, **others):
        seen = observed(*arguments, **others)
        return replace(seen, sensed=replace(seen.sensed, velocity=None))

    monkeypatch.setattr(Shot, "observed", observed)
    stream = Stream(Shot([person(0.1)])).play(walk(0.1, steps=12, pace=0.06))
    assert len({one.record.t_s for one in stream.all(Analysed)}) >= 11


def test_motion_after_a_change_point_that_no_model_had_time_for_says_so():
    stream = Stream(Shot()).play(walk(0)).play(walk(0.6, steps=1), is_served=False).turn(ago_s=0.5)
    stream.play(walk(0.6, steps=6, pace=-0.1), is_served=False).end(is_served=False)
    assert [final.examined for final in stream.all(Ended)] == [True, False]


def test_a_stream_that_ends_just_after_a_fall_with_no_time_to_look_again_still_tells_it():
    stream = Stream(Shot([person(0.45)])).play(fall()[:2]).play(fall()[2:], is_served=False)
    stream.end(is_served=False)
    assert "fell" in stream.all(Ended)[0].text


def test_what_was_seen_after_a_turn_belongs_to_the_next_event():
    sitting = [Shot([person(0.7, stirs=True)], ("sitting",))] * 3
    stream = Stream(Shot([person(0.1)])).play(walk(0.1) + sitting).turn(ago_s=2.5).play(sitting).end()
    assert [final.text for final in stream.all(Ended)] == ["A person is walking.", "A person is sitting."]


def test_motion_that_no_model_had_time_for_is_an_event_that_says_so():
    stream = Stream(Shot()).play(walk(0), is_served=False).end(is_served=False)
    assert [type(output) for output in stream.outputs] == [Started, Ended] and stream.outputs[0].jpeg
    assert (stream.outputs[1].examined, stream.outputs[1].text) == (False, "")


def step_of_three(script, has_time=lambda _: True):
    """Someone close up opens each of three streams. Gives each one's outputs, and the errors by stream."""
    script.shot, outputs, errors = Shot([Figure("person", Region(0.2, 0.1, 0.6, 0.9))]), [[], [], []], {}
    captioners = [Captioner(script, own.append) for own in outputs]
    points = {one: DecodePoint(script.shot.observed(1), span_of(script.shot, 1)) for one in captioners}
    points[captioners[1]].seen.picture.pixels[0, 0] = 0
    pipeline.step(script, points, has_time, lambda one, error: errors.update({captioners.index(one): error}))
    return outputs, errors


def test_a_step_runs_each_model_once_for_all_its_streams():
    script, sizes = Script(is_edited=True), []
    script.detect = lambda views, detect=script.detect: sizes.extend([len(views)] * bool(views)) or detect(views)
    outputs, errors = step_of_three(script)
    assert sizes == [3] and len(script.described) == 3 and not errors
    assert all(isinstance(own[-1], Captioned) for own in outputs)


def test_without_time_for_the_decoder_the_findings_are_still_told():
    script = Script(is_edited=True)
    outputs, _ = step_of_three(script, has_time=lambda _: False)
    assert not script.described and [own[-1].text for own in outputs] == ["A person is in view."] * 3


def test_a_picture_that_makes_a_model_raise_ends_only_its_own_stream():
    script = Script()
    script.detect = lambda views, detect=script.detect: [1 / int(one[0, 0, 0]) for one, _ in views] and detect(views)
    outputs, errors = step_of_three(script)
    assert list(errors) == [1] and isinstance(errors[1], ZeroDivisionError)
    assert [isinstance(own[-1], Captioned) for own in outputs] == [True, False, True]
