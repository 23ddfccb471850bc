"""What shows that the models did not keep up: events that were not examined, and late first captions."""

import csv
import io

import pytest
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.faults.limits import socket_to
from seesay.history.digest import MOST_LISTED
from seesay.ipc.links import Preview
from seesay_client.messages import NOT_EXAMINED, EventEnd, parse_message
from seesay_models.events import Captioned, Ended, Progress, Started
from seesay_models.picture import WHOLE_PICTURE
from tests.stand_ins import JPEG, analysed, eventually, gateway

TEXT = "A cat is sitting."
NOW = Preview(100, JPEG)


@pytest.fixture
def site(tmp_path):
    with gateway(tmp_path) as running:
        yield running


def metric(site, name, stream="door"):
    families = text_string_to_metric_families(site.api.get(f"{site.url}/metrics").text)
    samples = (sample for family in families for sample in family.samples)
    return next((one.value for one in samples if one[:2] == (f"seesay_{name}", {"stream": stream})), None)


def lateness(site):
    """How many first captions were timed, and their seconds in all."""
    return metric(site, "first_caption_seconds_count"), metric(site, "first_caption_seconds_sum")


def started(number, start_s, continues=None):
    return Started(number, start_s, WHOLE_PICTURE, continues)


def ended(number, start_s, end_s):
    return Ended(number, start_s, end_s, WHOLE_PICTURE, TEXT, 0.9)


def finals_from(subscriber, count):
    messages = filter(lambda one: isinstance(one, EventEnd), (parse_message(subscriber.recv(30)) for _ in range(100)))
    return [(one.text, one.examined) for one in (next(messages) for _ in range(count))]


def test_an_unexamined_event_says_so_live_and_after_a_restart(tmp_path):
    expected = [(TEXT, True), (NOT_EXAMINED, False)]
    with gateway(tmp_path) as site, socket_to(site, "captions?after=0") as subscriber:
        site.event("door", TEXT)
        site.unexamined_event("door")
        assert finals_from(subscriber, 2) == expected
    with gateway(tmp_path) as site, socket_to(site, "captions?after=0") as subscriber:
        assert finals_from(subscriber, 2) == expected
        assert [(one["text"], one["examined"]) for one in site.get("events")["events"]] == expected[::-1]
        for origin in ("cameras", "all"):
            rows = csv.DictReader(io.StringIO(site.api.get(f"events.csv?origin={origin}").content.decode("utf-8-sig")))
            assert [row["examined"] for row in rows] == ["True", "False"]


def test_a_taught_wording_is_not_given_to_an_unexamined_event(site):
    taught = site.event("door", TEXT, topic="")
    site.api.patch(f"events/{taught['event_id']}", json={"text": "A dog is sitting."}).raise_for_status()
    assert site.event("door", TEXT, topic="")["worded_by"] == "memory"
    site.report("door", started(9, 5), analysed(9, 5, TEXT), Ended(9, 5, 6, WHOLE_PICTURE, "", 0, examined=False))
    final = site.get("events")["events"][0]
    assert (final["text"], final["worded_by"], final["examined"]) == (NOT_EXAMINED, "seesay", False)


def test_the_digest_has_a_line_for_unexamined_events_however_much_else_happened(site):
    for number in range(MOST_LISTED + 1):
        site.event("door", f"Thing {number} moves.", topic=f"thing {number}")
    worded, *_ = [site.unexamined_event("door")["event_id"] for _ in range(3)]
    site.api.patch(f"events/{worded}", json={"text": "Thing 0 moves."}).raise_for_status()
    site.unexamined_event("yard")
    site.event("hall", TEXT)
    digest = site.get("digest")
    door, hall, yard = digest["streams"]
    assert (door["events"], door["unexamined"]["count"], door["unexamined"]["text"]) == (54, 3, NOT_EXAMINED)
    assert {one["count"] for one in door["happenings"]} == {1}
    assert (hall["unexamined"], yard["events"], yard["happenings"]) == (None, 1, [])
    of_door, of_hall, of_yard = (part.splitlines() for part in digest["text"].split("\n\n"))
    assert of_door[1].endswith(": 3 events were not examined.") and of_door[-1] == "Others: 43."
    assert len(of_yard) == 2 and of_yard[1].endswith(": 1 event was not examined.")
    assert "examined" not in "".join(of_hall)


def test_unexamined_events_are_counted_also_when_their_stream_closes_on_them(site):
    site.event("hall", TEXT)
    site.unexamined_event("door")
    assert [metric(site, "events_unexamined_total", name) for name in ("hall", "door")] == [0, 1]
    site.report("door", Progress(1, 0, False), started(8, 5), started(9, 6), Captioned(9, 6, TEXT, 0.9))
    for name in ("hall", "door"):
        site.run(site.service.hub.close(site.service.hub.streams[name]))
    assert [one["examined"] for one in site.get("events", stream="door")["events"]] == [True, False, False]
    assert [metric(site, "events_unexamined_total", name) for name in ("hall", "door")] == [None, 2]


def test_an_event_that_a_killed_service_left_with_no_caption_is_counted(tmp_path):
    with gateway(tmp_path) as site:
        site.report("door", started(0, 0))
        site.service.hub.streams.clear()
    with gateway(tmp_path) as site:
        assert eventually(lambda: metric(site, "events_unexamined_total")) == 1


def test_lateness_runs_from_the_change_to_the_first_caption_however_fresh_its_frame(site):
    site.report("door", NOW, started(0, 80), Captioned(0, 100, TEXT, 0.9))
    assert lateness(site) == (1, pytest.approx(20, abs=2)) and metric(site, "caption_age_seconds_sum") < 2
    site.report("door", Captioned(0, 100, TEXT, 0.9), ended(0, 80, 100))
    assert lateness(site) == (1, pytest.approx(20, abs=2))


def test_an_event_with_only_a_final_is_late_until_that(site):
    site.report("door", NOW, started(0, 70), ended(0, 70, 72))
    assert lateness(site) == (1, pytest.approx(30, abs=2))


@pytest.mark.parametrize(
    ("second", "is_timed"),
    [(started(1, 90, continues=0), False), (started(1, 95), False), (started(1, 90), True)],
    ids=["continues", "takes over", "beside"],
)
@pytest.mark.parametrize("order", [1, -1], ids=["captioned first", "the earlier ends first"])
def test_backdated_starts_are_not_timed(site, second, is_timed, order):
    site.report("door", NOW, started(0, 80), Captioned(0, 81, TEXT, 0.9), second)
    site.report("door", *[Captioned(1, 99, TEXT, 0.9), ended(0, 80, 95)][::order], ended(1, second.start_s, 100))
    assert lateness(site) == (1 + is_timed, pytest.approx(20 + 10 * is_timed, abs=3))
