"""One live stream's events, from staged shots."""

import re
from dataclasses import replace
from unittest.mock import Mock

import pytest

from seesay_models.captions.captioner import IDLE_S, MOST_FRAMES, Captioner
from seesay_models.captions.schedule import CPU_PACE
from seesay_models.captions.writer import Writer
from seesay_models.events import Captioned, Ended, Started
from tests.models.staged import Script, Shot, car, fall, person, span_of, walk


class Stream:
    """Its opening event is of the first shot, and is over."""

    def __init__(self, opening):
        self._script, self._t_s, self._number, self._start_s = Script(), 0, 0, 0
        self.outputs, self.writer = [], Mock(Writer, **{"write.return_value": []})
        self._captioner = Captioner(self._script.camera, self.writer, self.outputs.append, CPU_PACE)
        self.play([opening] * 2).end()
        self.outputs.clear()
        self.writer.reset_mock()

    def play(self, shots, *, is_served=True):
        for shot in shots:
            self._script.shot, self._t_s = shot, self._t_s + 1
            self._note(self._span(), is_served=is_served)
        return self

    def end(self):
        self._note(self._span(end_s=self._t_s))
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
        return span_of(self._script.shot, self._t_s, self._start_s, self._number, **others)

    def _note(self, *spans, is_served=True):
        self._captioner.note(self._script.shot.observed(self._t_s, spans=spans))
        while is_served and self._captioner.urgency_s() is not None:
            self._captioner.work()


def test_a_passer_by_is_one_event_that_is_told_as_it_goes_and_needs_no_decoder_while_they_walk():
    stream = Stream(Shot()).play(walk(0, steps=6))
    assert stream.all(Captioned)[0].text == "A person walked into view."
    assert not stream.writer.write.called
    (final,) = stream.play([Shot()]).end().all(Ended)
    assert re.search("out of view|left|through|past", final.text) and len(stream.all(Started)) == 1


def test_the_same_caption_is_not_said_twice():
    stream = Stream(Shot([person(0.4)])).play([Shot([person(0.4, stirs=True)])] * 8)
    texts = [caption.text for caption in stream.all(Captioned)]
    assert texts[-1] == "A person is standing." and len(set(texts)) == len(texts)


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


def test_a_stream_that_ends_just_after_a_fall_with_no_time_to_look_again_still_tells_it():
    stream = Stream(Shot([person(0.45)])).play(fall()[:2]).play(fall()[2:], is_served=False).end()
    assert "fell" in stream.all(Ended)[0].text


def test_what_was_seen_after_a_turn_belongs_to_the_next_event():
    sitting = [Shot([person(0.7, stirs=True)], ("sitting",))] * 3
    stream = Stream(Shot([person(0.1)])).play(walk(0.1) + sitting).turn(ago_s=2.5).play(sitting).end()
    assert [final.text for final in stream.all(Ended)] == ["A person is walking.", "A person is sitting."]
