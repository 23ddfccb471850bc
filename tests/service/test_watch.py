"""Rules about time, place and number, and the counting of arrivals. The test plays the worker, and sets the clock."""

import pytest

from seesay.alerts.rules import RuleSettings
from seesay.alerts.understanding import READY_RULES, understood
from seesay.errors import Refused
from seesay.ipc.links import Preview, SourceLost
from seesay.store.tables import StoredRule
from seesay_models.captions.queries import says
from seesay_models.events import InView, Progress, Started
from seesay_models.picture import WHOLE_PICTURE, Region
from seesay_models.records import Facts, Tracked
from tests.stand_ins import JPEG, analysed, eventually, gateway, vector_of

TILL = {"mode": "label", "name": "Till", "points": [[0, 0], [0.5, 0], [0.5, 1], [0, 1]]}
UNCHANGED = ("a person knocks the camera down", "smoke at the till", "a person at the front door handle")
FIELDS = ("looks_for", "zone", "min_duration_s", "min_count", "absent", "offline")


def fields_of(phrase, **typed):
    rule = understood(RuleSettings(phrase=phrase, **typed), {"Till", "front door"})
    return rule.model_dump(include={*FIELDS}, exclude_defaults=True)


@pytest.mark.parametrize(
    ("phrase", "fields"),
    [
        ("Someone loitering for over a minute", {"min_duration_s": 60}),
        ("someone hanging around the front door", {"min_duration_s": 60, "zone": "front door"}),
        ("more than three people", {"min_count": 4}),
        ("3 or more people at the till for 30 seconds", {"min_count": 3, "zone": "Till", "min_duration_s": 30}),
        ("three people", {"min_count": 3}),
        ("Nobody at the till for 5 minutes.", {"absent": True, "zone": "Till", "min_duration_s": 300}),
        ("the till is unattended for half an hour", {"absent": True, "zone": "Till", "min_duration_s": 1800}),
        ("no cars for 2 hours", {"looks_for": "a car", "absent": True, "min_duration_s": 7200}),
        ("a person lying on the floor for 20s", {"looks_for": "a person lying on the floor", "min_duration_s": 20}),
        ("the camera is offline", {"looks_for": "a camera", "offline": True, "min_duration_s": 30}),
        ("a child at the till for 5m", {"zone": "Till", "min_duration_s": 300}),
        ("someone loitering outside", {"min_duration_s": 60}),
        ("there are five people waiting", {"min_count": 5}),
        ("two buses", {"looks_for": "a bus", "min_count": 2}),
        *((phrase, {"looks_for": phrase}) for phrase in UNCHANGED),
        ("Two people fighting", {"looks_for": "Two people fighting"}),
        ("a person in the kitchen", {"looks_for": "a person in the kitchen"}),
    ],
)
def test_a_phrase_fills_in_the_fields_that_it_implies(phrase, fields):
    assert fields_of(phrase) == {"looks_for": "a person"} | fields


@pytest.mark.parametrize(
    ("phrase", "typed", "advice"),
    [
        ("nobody at the desk for 5 minutes", {}, "No zone named “desk”"),
        ("nobody at the till", {}, "min_duration_s"),
        ("someone standing for a long time", {}, "min_duration_s"),
        ("a crowd at the till", {}, "Say how many"),
        ("a forklift at the till", {}, "does not track"),
        ("a queue of five people", {}, "min_count"),
        ("a car at the till for an hour and a half", {}, "min_duration_s"),
        ("a person at the till on sundays", {}, "hours"),
        ("fewer than two people", {}, "min_count"),
        ("a car after 10pm", {}, "hours"),
        ("a person", {"zone": "gate"}, "No zone named “gate”"),
        ("fire", {"zone": "till"}, "a person, a vehicle or an animal"),
        ("a person with no helmet", {}, "no helmet"),
        ("nobody sitting for a minute", {}, "only who is missing"),
    ],
)
def test_a_rule_that_could_not_work_is_refused_with_the_field_to_use(phrase, typed, advice):
    with pytest.raises(Refused, match=advice):
        fields_of(phrase, **typed)


def test_each_ready_rule_fits_what_seesay_says_of_it():
    said = ["a person fell", "a fire is burning", "two people fighting", "a person", "a car came into view arriving"]
    for phrase, claim in zip(READY_RULES.values(), [*said, "a person carrying a box"], strict=True):
        assert says(claim, fields_of(phrase)["looks_for"])


def figure(number, x, name="person"):
    return Tracked(number, name, Region(x, 0.4, 0.05, 0.2), ("Till",) * (x < 0.5))


class Shop:
    def __init__(self, site, stream):
        self._site, self._stream = site, stream
        site.api.put(f"streams/{stream}/zones", json={"zones": [TILL]}).raise_for_status()

    def rule(self, phrase, **fields):
        rule = {"phrase": phrase, "streams": [self._stream], "cooldown_s": 0, **fields}
        return self._site.api.post("rules", json=rule).raise_for_status().json()

    def at(self, t_s, figures=None, *reports):
        """Returns the alerts so far, oldest first."""
        view = [] if figures is None else [InView(t_s, t_s, tuple(figures), is_first=t_s == 0, jpeg=JPEG)]
        self._site.report(self._stream, Progress(1, 0, False), Preview(t_s, b"unmasked"), *view, *reports)

        async def tick():
            self._site.service.hub.streams[self._stream].update_status()
            self._site.service._tick()
            await self._site.service.feed.flush()

        self._site.run(tick())
        return [one["text"] for one in reversed(self.alerts())]

    def alerts(self):
        return self._site.get("alerts", stream=self._stream)["alerts"]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with gateway(tmp_path_factory.mktemp("watch")) as running:
        yield running


@pytest.fixture
def shop(site, request):
    return Shop(site, request.node.name[5:60])


def test_staying_counts_through_stillness_a_miss_and_a_new_track(site, shop):
    shop.rule("someone at the till for a minute")
    shop.at(0, [], Started(0, 0, WHOLE_PICTURE, None))
    for t_s, figures in (
        (10, [figure(1, 0.2)]),
        (55, []),
        (100, [figure(2, 0.2)]),
        (130, []),
        (132, [figure(3, 0.22)]),
    ):
        assert not shop.at(t_s - 1.5) and not shop.at(t_s, figures)
    assert not shop.at(158) and shop.at(160) == shop.at(300) == ['A person has been in the zone "Till" for 60 s.']
    (alert,) = shop.alerts()
    assert alert["event_id"] and alert["counts"] == {"person": 1}
    assert site.api.get(f"alerts/{alert['alert_id']}/picture").content == JPEG


def test_passers_by_who_overlap_are_not_one_who_stays(shop):
    shop.rule("someone loitering")
    for step in range(12):
        assert not shop.at(10 * step, [figure(step, 0.9), figure(step + 1, 0.02)])


def test_a_count_fires_at_its_number_and_again_only_after_it_has_fallen(shop):
    shop.rule("more than two people")
    three = [figure(number, 0.1 + 0.3 * number) for number in range(3)]
    assert not shop.at(0, [*three[:2], figure(9, 0.9, "car")])
    assert shop.at(1, three) == ["3 people are in view."]
    assert [len(shop.at(*step)) for step in ((2, three[:2]), (4, three), (5, []), (20, []), (21, three))] == [
        1,
        1,
        1,
        1,
        2,
    ]


def test_an_offline_camera_is_no_absence_but_has_a_rule_of_its_own(shop):
    shop.rule("nobody at the till for 60 seconds")
    assert not shop.at(0, [figure(1, 0.2)]) and not shop.at(10, [figure(1, 0.8)]) and not shop.at(65)
    assert not shop.at(200, None, SourceLost("It is unplugged."))
    assert not shop.at(300) and not shop.at(358)
    assert shop.at(361.5) == ['Nobody has been in the zone "Till" for 60 s.']
    shop.rule("a camera", offline=True, min_duration_s=0.3)
    shop.at(362, None, SourceLost("It is unplugged."))
    eventually(lambda: len(shop.alerts()) == 2)
    assert (shop.alerts()[0]["text"], shop.alerts()[0]["event_id"]) == (
        "The camera has been offline or frozen for 0.3 s.",
        "",
    )


def test_an_action_can_be_held_to_a_zone_and_a_time(shop):
    shop.rule("a person lying on the floor at the till for 30 seconds")
    down = "A person is lying on the floor."
    shop.at(0, [figure(1, 0.8)], Started(0, 0, WHOLE_PICTURE, None), analysed(0, 0, down))
    assert not shop.at(50) and not shop.at(60, [figure(1, 0.2)], analysed(0, 60, down)) and not shop.at(88)
    assert shop.at(91) == ['A person is lying on the floor, in the zone "Till" for 30 s.']


def test_an_action_in_a_zone_is_checked_against_events_and_their_finals(site, shop):
    shop.rule("someone fell at the till")
    for x in (0.8, 0.2):
        site.event(shop._stream, "A person fell.", claims={"a room": 1}, facts=Facts({}, (figure(1, x),)))
    assert [one["objects"][0]["zones"] for one in shop.alerts()] == [["Till"]]


def test_arrivals_are_counted_by_kind_and_zone(site, shop):
    views = [[figure(0, 0.9)], [], [figure(1, 0.9)], [figure(1, 0.2), figure(2, 0.7, "truck")], [], [figure(3, 0.9)]]
    for step, figures in enumerate(views):
        shop.at(10 * step, figures)
    site.run(site.service.arrivals.write())
    within = {"stream": shop._stream, "time_zone": "Asia/Kolkata"}
    counted = site.get("activity", **within)
    assert counted["arrivals"] == {"person": 2, "vehicle": 1} and counted["hours"][0]["start_time"].endswith(
        ":00:00+05:30"
    )
    assert site.get("activity", zone="TILL", **within)["arrivals"] == {"person": 1}
    assert site.get("activity", until="2020-01-01T00:00:00Z", **within)["hours"] == []


def test_a_rule_goes_back_as_it_was_read_and_a_zone_needs_an_area(site, shop):
    rule = shop.rule("more than three people")
    assert site.api.put(f"rules/{rule['id']}", json=rule).json() == rule and "4 or more" in rule["understood"]
    assert "cannot be tried" in site.api.post("rules/try", json=rule).text
    line = TILL | {"points": [[0, 0], [0.5, 0.5], [1, 1]]}
    assert "one line" in site.api.put("streams/any/zones", json={"zones": [line]}).text


def test_a_stored_rule_that_could_never_fire_starts_to(tmp_path):
    with gateway(tmp_path) as site:
        settings = {"phrase": "more than three people", "streams": [], "hours": None, "cooldown_s": 60}
        site.service.store.put(StoredRule(id="old", settings=settings, embedder="", vector=vector_of("")))
    with gateway(tmp_path) as site:
        assert site.get("rules")["rules"][0]["min_count"] == 4


def test_someone_whom_only_the_memory_sees_has_not_left_and_one_whom_neither_sees_has(site, shop):
    shop.rule("someone loitering"), shop.rule("nobody for 20 seconds")
    shop.at(0, []), shop.at(1, [figure(1, 0.2)])
    assert not shop.at(5, None, InView(5, 5, (), hidden=frozenset({"person"}))) and not shop.at(59)
    assert shop.at(62) == ["A person has been in view for 60 s."]
    shop.at(63, None, InView(63, 63, (), gone=frozenset({"person"}))), shop.at(64, [figure(1, 0.2)])
    site.run(site.service.arrivals.write())
    assert site.get("activity", stream=shop._stream)["arrivals"] == {"person": 2}
