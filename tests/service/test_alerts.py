from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from seesay.alerts.rules import Hours
from seesay_models.captions.claims import Claim
from seesay_models.captions.queries import RuleQuery, says
from seesay_models.captions.render import statement_of
from seesay_models.events import Analysed, Captioned, Ended, Started
from seesay_models.memory.concepts import CONCEPTS, Rank
from seesay_models.picture import WHOLE_PICTURE
from seesay_models.records import FrameRecord
from tests.stand_ins import LOGIT_SCALE, gateway, vector_of

LYING = {"a person lying on the floor": 0.7, "a person standing": 0.3}


def analysed(number, t_s):
    return Analysed(number, FrameRecord(t_s, vector_of("a room"), 100.0, LYING, jpeg=b"down"))


def ended(number, start_s):
    return Ended(number, start_s, start_s + 30, WHOLE_PICTURE, "There is a person in view.", 1.0)


def test_a_rule_fires_during_an_event_and_once_for_it_and_its_continuations(tmp_path):
    with gateway(tmp_path) as site:
        rule = {"phrase": "someone lying down", "cooldown_s": 0}
        site.api.post("rules", json=rule)
        site.report("hall", Started(0, 0.0, WHOLE_PICTURE, None), analysed(0, 1.0), analysed(0, 2.0))
        (alert,) = site.get("alerts")["alerts"]
        assert (alert["t_s"], alert["score"], site.get("events")["events"]) == (1, 0.7, [])
        assert site.api.get(f"alerts/{alert['alert_id']}/picture").content == b"down"
        site.report("hall", Started(1, 30.0, WHOLE_PICTURE, 0), ended(0, 0), analysed(1, 31.0), ended(1, 30))
        site.report("hall", Started(2, 70.0, WHOLE_PICTURE, None), analysed(2, 71.0), ended(2, 70))
        fired = [alert["event_id"] for alert in site.get("alerts")["alerts"]]
        trial = site.api.post("rules/try", json=rule).json()
        assert len(fired) == 2 and [event["event_id"] for event in trial["events"]] == fired
        assert site.api.post("rules/try", json=rule | {"cooldown_s": 100}).json()["fired"] == 1
        assert len(site.get("rules")["rules"]) == 1


def test_a_rule_keeps_to_its_cameras_and_its_cool_down_even_across_a_restart(tmp_path):
    with gateway(tmp_path) as site:
        site.api.post("rules", json={"phrase": "a person lying down", "streams": ["hall", "yard"], "cooldown_s": 600})
        for stream in ("hall", "hall", "roof"):
            site.event(stream, "There is a person in view.", claims=LYING)
    with gateway(tmp_path) as site:
        for stream, start_s in (("hall", 0), ("yard", 0), ("hall", 700)):
            site.event(stream, "There is a person in view.", claims=LYING, start_s=start_s)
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
        ("a person lying on the floor at the bed", "someone fell", True),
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
    query = RuleQuery(
        "a person juggling in the yard", (LOGIT_SCALE * vector_of("a yard"), LOGIT_SCALE * vector_of("a person"))
    )
    scores = [
        query.in_frame(FrameRecord(0, vector_of("a yard"), 100, {seen: 1})).score
        for seen in ("a person standing", "a lawn")
    ]
    assert scores == [pytest.approx(1, abs=0.01), 0]


def claimed(tag, rank, noun="", action="", place=""):
    return statement_of(Claim(tag, 0.9, rank, 0, noun=noun, action=action, place=place))


SEEN = {
    "fire": claimed("fire", Rank.INCIDENT, "", CONCEPTS["fire"].says, "in a room"),
    "smoke": claimed("smoke", Rank.INCIDENT, "", CONCEPTS["smoke"].says),
    "fall": claimed("fall", Rank.INCIDENT, "person", "fell"),
    "down": claimed("down", Rank.INCIDENT, "person", CONCEPTS["down"].says, "in a room"),
    "nap": claimed("lying", Rank.POSTURE, "person", CONCEPTS["lying"].says, "in a room"),
    "arrival": claimed("arriving", Rank.CHANGE, "car", "came into view"),
    "departure": claimed("leaving", Rank.CHANGE, "car", "drove off"),
    "parked": claimed("parked", Rank.SCENE, "car", "parked", "on a driveway"),
    "walker": claimed("walking", Rank.TRAVEL, "person", "walking", "through a car park"),
    "exit": claimed("leaving", Rank.CHANGE, "person", "left"),
    "delivery": claimed("thing left", Rank.CHANGE, "person", "put down a box"),
    "in a zone": claimed("standing", Rank.POSTURE, "person", "standing", "at the fire exit"),
    "hydrant": "fire hydrant",
}


@pytest.mark.parametrize(
    ("phrases", "found"),
    [
        (
            ["fire", "a room on fire", "flames", "Something is burning.", "a fire in the kitchen", "a car on fire"],
            ["fire"],
        ),
        (["smoke", "smoke in the hallway"], ["fire", "smoke"]),
        (
            ["someone fell", "a person lying on the floor", "a fall", "someone has collapsed in the kitchen"],
            ["fall", "down"],
        ),
        (["a person lying on a bed", "someone sleeping"], ["nap"]),
        (["a person lying down"], ["fall", "down", "nap"]),
        (["a car arriving", "a vehicle arrives", "a car pulls into the driveway"], ["arrival"]),
        (["a car leaving", "a car drives away", "a car left"], ["departure"]),
        (["a car"], ["arrival", "departure", "parked"]),
        (["a person leaving", "someone left"], ["exit"]),
        (["someone leaves a parcel", "a person left a box"], ["delivery"]),
        (["someone at the fire exit"], ["in a zone"]),
        (["a person in the parking lot"], ["walker"]),
        (["a person smoking"], []),
    ],
)
def test_paraphrases_fire_on_the_same_records(phrases, found):
    records = {name: FrameRecord(0, vector_of("a room"), 100, {claim: 0.9}) for name, claim in SEEN.items()}
    for phrase in phrases:
        query = RuleQuery(phrase, (vector_of(phrase), vector_of("a photo")))
        assert [name for name, record in records.items() if query.in_frame(record).score >= 0.5] == found, phrase


def test_an_alerts_text_says_what_fired_it(tmp_path):
    said = {
        "someone fell": "A person fell.",
        "a car arriving": "A car came into view.",
        "a fire hydrant": "There is a fire hydrant.",
        "someone walking": "A person is walking through a car park.",
        "flames": "A fire is burning, and a person is standing.",
        "a room": "A fire is burning in a room.",
        "a kite": "The picture fits “a kite”.",
    }
    claims = {SEEN[name]: 0.9 for name in ("fall", "arrival", "hydrant", "walker", "fire")}
    with gateway(tmp_path) as site:
        for phrase in said:
            site.api.post("rules", json={"phrase": phrase})
        site.event("yard", said["flames"], shows="a kite", claims=claims)
        assert {alert["phrase"]: alert["text"] for alert in site.get("alerts")["alerts"]} == said


def test_a_phrase_must_fit_better_than_the_same_without_its_action(tmp_path):
    with gateway(tmp_path) as site:
        site.api.post("rules", json={"phrase": "Someone juggling"})
        for stream, shows in (("idle", "a person"), ("busy", "a person juggling")):
            picture = vector_of(shows) + 0.9 * vector_of("a person juggling")
            record = FrameRecord(0, picture / np.linalg.norm(picture), 0, {"a person": 1})
            site.report(stream, Started(0, 0, WHOLE_PICTURE, None), Analysed(0, record))
        assert [alert["stream"] for alert in site.get("alerts")["alerts"]] == ["busy"]


def test_a_trial_gives_what_the_live_rules_gave(tmp_path):
    """With a claim in one frame of many, a wording that was taught for a while, and events that overlap."""
    phrases = ("a dog", "someone fell", "the postman", "a person walking", "a cat", "a kite")
    walking = {"a person walking": 0.9}

    def frames(number, start_s, odd):
        for at in range(20):
            claims = walking | (odd if at == 5 else {})
            yield Analysed(number, FrameRecord(start_s + at, vector_of(f"view {number} {at}"), 100, claims))

    with gateway(tmp_path) as site:
        post = site.event("door", "A person is walking.", start_s=-600)
        site.api.patch(f"events/{post['event_id']}", json={"text": "The postman is here."})
        rules = [{"phrase": phrase, "streams": ["door"], "cooldown_s": 30} for phrase in phrases]
        for rule in rules:
            site.api.post("rules", json=rule)
        site.report(
            "door",
            Started(1, 0, WHOLE_PICTURE, None),
            Analysed(1, FrameRecord(0, vector_of("a room"), 100, walking)),
            Captioned(1, 0, "A person is walking.", 0.9, "person walking"),
            *frames(1, 1, {"a dog": 0.6}),
            Started(2, 10, WHOLE_PICTURE, None),
            *frames(2, 10, {"a person fell": 0.8, "a dog": 0.9}),
            ended(2, 0),
            Ended(1, 0, 31, WHOLE_PICTURE, "A cat is sitting.", 0.7, "animal sitting"),
        )
        live = {phrase: [] for phrase in phrases}
        for alert in site.get("alerts")["alerts"]:
            live[alert["phrase"]].append((alert["event_id"], alert["score"]))
        since = {"since": (datetime.now(UTC) - timedelta(minutes=5)).isoformat()}
        trials = {rule["phrase"]: site.api.post("rules/try", json=rule, params=since).json() for rule in rules}
    assert [len(alerts) for alerts in live.values()] == [1, 1, 1, 1, 1, 0]
    assert {phrase: [(one["event_id"], one["score"]) for one in trials[phrase]["events"]] for phrase in phrases} == live


def test_a_trial_takes_a_frame_past_an_events_end_before_its_final_caption(tmp_path):
    rule = {"phrase": "someone fell"}
    with gateway(tmp_path) as site:
        site.api.post("rules", json=rule)
        final = Ended(0, 0, 2, WHOLE_PICTURE, "A person fell.", 0.9)
        site.report("hall", Started(0, 0, WHOLE_PICTURE, None), analysed(0, 5), final)
        given = site.get("alerts")["alerts"] + site.api.post("rules/try", json=rule).json()["events"]
    assert [one["score"] for one in given] == [0.7, 0.7]
