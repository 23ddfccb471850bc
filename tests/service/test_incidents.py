"""No correction, larger model or digest hides an incident."""

import pytest

from benchmarks.rig.loopback import receiver
from seesay_models.events import Analysed, Captioned, Started
from seesay_models.picture import WHOLE_PICTURE
from seesay_models.records import Facts, FrameRecord
from tests.stand_ins import eventually, gateway, reply, vector_of

GRANDPA = "Grandpa is taking a nap in bed."
# Each is a text, a topic and tags. They all have the same picture, so only these tell them apart.
NAP = "A person is lying on a bed.", "person lying", "lying"
FLOP = "A person fell and is lying down.", "person fall", "fall lying"
FALL = "A person fell and is lying on the floor.", "person fall", "fall down"
DOWN = "A person is lying on the floor.", "person down", "down"
FIRE = "A fire is burning.", "fire", "fire"
SMOKY_FIRE = "A fire is burning in a room.", "fire", "fire smoke"
DOWN_IN_FIRE = "A fire is burning, and a person is lying on the floor.", "fire", "fire down"
FIGHT = "Two people are fighting.", "person fighting", "fighting"
WALK = "A person is walking.", "person walking", "walking"
MEAL = "A person is eating.", "person eating", "eating"
ALL = NAP, FLOP, FALL, DOWN, FIRE, SMOKY_FIRE, DOWN_IN_FIRE, FIGHT, WALK, MEAL


def happen(site, kind, stream="room"):
    text, topic, tags = kind
    return site.event(stream, text, topic=topic, facts=Facts(dict.fromkeys(tags.split(), 0.9)))


def correct(site, event, text):
    return site.api.patch(f"events/{event['event_id']}", json={"text": text}).raise_for_status().json()


def test_a_correction_words_an_incident_only_if_it_was_made_on_that_incident(tmp_path):
    cases = [
        (NAP, GRANDPA, [NAP, MEAL]),
        (DOWN, GRANDPA, [NAP, MEAL]),
        (FALL, GRANDPA, [NAP, MEAL]),
        (MEAL, "It is lunch.", [NAP, WALK, MEAL]),
        (DOWN, "Ann is doing yoga.", [DOWN]),
        (FLOP, "Ann dives in.", [FLOP]),
        (FALL, "Grandpa fell out of bed.", [FLOP, FALL]),
        (FIRE, "The stove is lit.", [FIRE, SMOKY_FIRE]),
    ]
    with gateway(tmp_path) as site:
        for number, (made_on, text, worded) in enumerate(cases):
            correct(site, happen(site, made_on, f"room {number}"), text)
            assert [kind for kind in ALL if happen(site, kind, f"room {number}")["text"] == text] == worded


def test_a_correction_does_not_hide_an_incident_while_it_goes_on(tmp_path):
    with gateway(tmp_path) as site:
        correct(site, happen(site, NAP), GRANDPA)
        site.report("room", Started(9, 9, WHOLE_PICTURE, None), Analysed(9, FrameRecord(9, vector_of("a room"), 100)))
        said = []
        for text, topic, _ in (NAP, DOWN):
            site.report("room", Captioned(9, 9, text, 0.9, topic))
            said += [row.text for row in site.service.store.log.open_events()]
    assert said == [GRANDPA, DOWN[0]]


def test_seesays_own_words_are_kept_behind_a_taught_wording(tmp_path):
    with gateway(tmp_path) as site:
        correct(site, happen(site, NAP), GRANDPA)
        taught = happen(site, NAP)
        assert (taught["text"], taught["original_text"], taught["worded_by"]) == (GRANDPA, NAP[0], "memory")
        assert correct(site, taught, "It is Grandma.")["original_text"] == NAP[0]
        assert [entry["original_text"] for entry in site.get("memory")["entries"]] == [NAP[0]] * 2


@pytest.mark.parametrize(
    ("language", "answer", "final"),
    [
        ("English", "An old man has collapsed by the bed.", "An old man has collapsed by the bed."),
        ("English", "A man is resting.", FALL[0]),
        ("English", "A man is resting and has not fallen.", FALL[0]),
        ("German", "Ein Mann ruht.", f"{FALL[0]} Ein Mann ruht."),
    ],
)
def test_a_larger_model_does_not_drop_an_incident(tmp_path, language, answer, final):
    with (
        receiver(lambda _: reply(answer)) as model,
        gateway(
            tmp_path, rewriter_url=model.url, rewriter_model="large", rewriter_language=language, rewriter_concurrency=1
        ) as site,
    ):
        fall, walk = (f"events/{happen(site, kind)['event_id']}" for kind in (FALL, WALK))
        eventually(lambda: site.get(walk)["text"] == answer)
        assert site.get(fall)["text"] == final


def test_a_digest_puts_incidents_first_and_files_none_under_a_nap(tmp_path):
    with gateway(tmp_path) as site:
        for kind in (WALK, NAP, NAP, *[FALL] * 3, *[FIGHT] * 4, *[DOWN] * 5, *[FIRE] * 6):
            happen(site, kind)
        happenings = site.get("digest")["streams"][0]["happenings"]
    counted = [(FALL[0], 3), (FIGHT[0], 4), (DOWN[0], 5), (FIRE[0], 6), (WALK[0], 1), (NAP[0], 2)]
    assert [(one["text"], one["count"]) for one in happenings] == counted
