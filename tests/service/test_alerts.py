from datetime import UTC, datetime

import pytest

from seesay.alerts.rules import Hours
from seesay_models.events import Ended, Sighted, Started
from seesay_models.picture import WHOLE_PICTURE
from seesay_models.sights import Sight
from seesay_models.watchwords import Watchword, says
from tests.stand_ins import gateway, vector_of

LYING = {"a person lying on the floor": 0.4, "a person lying face down": 0.3}


def sighted(number, t_s):
    return Sighted(number, Sight(t_s, vector_of("a room"), 100.0, LYING, jpeg=b"down"))


def ended(number, start_s):
    return Ended(number, start_s, start_s + 30, WHOLE_PICTURE, "There is a person in view.", 1.0)


def test_a_rule_fires_during_an_event_and_once_for_it_and_its_continuations(tmp_path):
    with gateway(tmp_path) as site:
        rule = {"phrase": "someone lying down", "cooldown_s": 0}
        site.api.post("rules", json=rule)
        site.report("hall", Started(0, 0.0, WHOLE_PICTURE, None), sighted(0, 1.0), sighted(0, 2.0))
        (alert,) = site.get("alerts")["alerts"]
        assert (alert["t_s"], alert["score"], site.get("events")["events"]) == (1, 0.7, [])
        assert site.api.get(f"alerts/{alert['alert_id']}/picture").content == b"down"
        site.report("hall", Started(1, 30.0, WHOLE_PICTURE, 0), ended(0, 0), sighted(1, 31.0), ended(1, 30))
        site.report("hall", Started(2, 70.0, WHOLE_PICTURE, None), sighted(2, 71.0), ended(2, 70))
        fired = [alert["event_id"] for alert in site.get("alerts")["alerts"]]
        trial = site.api.post("rules/try", json=rule).json()
        assert len(fired) == 2 and [event["event_id"] for event in trial["events"]] == fired
        assert site.api.post("rules/try", json=rule | {"cooldown_s": 100}).json()["fired"] == 1
        assert len(site.get("rules")["rules"]) == 1


def test_a_rule_keeps_to_its_cameras_and_its_cool_down_even_across_a_restart(tmp_path):
    with gateway(tmp_path) as site:
        site.api.post("rules", json={"phrase": "a person lying down", "streams": ["hall", "yard"], "cooldown_s": 600})
        for stream in ("hall", "hall", "roof"):
            site.event(stream, "There is a person in view.", beliefs=LYING)
    with gateway(tmp_path) as site:
        for stream, start_s in (("hall", 0), ("yard", 0), ("hall", 700)):
            site.event(stream, "There is a person in view.", beliefs=LYING, start_s=start_s)
        assert [alert["stream"] for alert in site.get("alerts")["alerts"]] == ["hall", "yard", "hall"]
        for wrong in ({"phrase": "a person without a helmet"}, {"phrase": "the"}, {"phrase": "a cat", "camera": "a"}):
            assert site.api.post("rules", json=wrong).status_code == 422


@pytest.mark.parametrize(
    ("utc", "is_within"),
    [
        ("07-03T21:30", True),
        ("07-03T20:30", False),
        ("07-04T04:59", True),
        ("07-04T05:00", False),
        ("07-03T04:00", False),
    ],
)
def test_hours_run_past_midnight_in_their_own_zone(utc, is_within):
    hours = Hours(start="22:00", end="06:00", time_zone="Europe/London", days=["fri"])
    assert hours.include(datetime.fromisoformat(f"2026-{utc}").replace(tzinfo=UTC)) == is_within


@pytest.mark.parametrize(
    ("caption", "phrase", "expected"),
    [
        ("A person was walking and is now lying face down.", "someone has fallen", True),
        ("a person lying on a bed", "a person lying on the floor", False),
        ("a dog lying near a person", "a person lying down", False),
        ("A van drove through the picture.", "a vehicle", True),
        ("a person walking a dog", "dog", True),
        ("a person standing", "a person carrying a box", False),
        ("It is a coat, not a person lying on the floor.", "a person lying down", False),
        ("A person lays a parcel on the step.", "a person falls", False),
    ],
)
def test_what_a_caption_says(caption, phrase, expected):
    assert says(caption, phrase) == expected


def test_a_phrase_that_fits_the_picture_needs_its_subject_there():
    watchword = Watchword("a person juggling in the yard", vector_of("a yard"))
    scores = [
        watchword.in_sight(Sight(0, vector_of("a yard"), 100, {seen: 1})) for seen in ("a person standing", "a lawn")
    ]
    assert scores == [pytest.approx(1, abs=0.01), 0]
