from dataclasses import replace

import numpy as np
import pytest

from seesay_client.clips import SENTENCES
from seesay_models.clips.chapters import chapters_of
from seesay_models.clips.prominent import appearances
from seesay_models.clips.recording import caption_recording
from seesay_models.clips.summary import Summarizer, newsworthiness
from seesay_models.clips.told import KeyPicture, Passage, Told, Wording
from seesay_models.memory.concepts import Rank
from seesay_models.text.phrases import subject_of
from tests.media import is_of_his_still, man_in_car, street, timed


def told(start_s, end_s, text="A man is talking.", rank=Rank.ACTIVITY, topic="", **prominences):
    wording = Wording(text, 0.6, rank, topic, mean_probability=0.6, mean_entropy=1.0)
    return Told(start_s, end_s, 0.8, wording, wording, "entropy", prominences)


def captioned(pictures, models):
    return caption_recording(models, timed(pictures, 5), lambda: len(pictures) / 5, lambda _: None)


@pytest.fixture(scope="module")
def prefixes(models):
    pictures = (models.decoder.new_patch_cache().encode(pixels) for pixels in (man_in_car(), street()))
    return [models.joint_decoder.read(picture) for picture in pictures]


@pytest.fixture(scope="module")
def summarize(models, prefixes):
    key = KeyPicture(prefixes[0].picture, models.embedder.picture(man_in_car()))
    summarizer = Summarizer(models)

    def summary(events, length="short", sentences=()):
        return summarizer.summarize(
            [Passage(events, [events[0].selected.text, *sentences], key)], length, SENTENCES[length]
        )

    return summary


def test_a_picture_without_weight_has_no_say(models, prefixes):
    man, road = prefixes
    alone = [models.joint_decoder.write({prefix: 1}) for prefix in prefixes]
    assert alone == [models.joint_decoder.write({man: share, road: 1 - share}) for share in (1, 0)]
    for prefix, own, other in zip(prefixes, alone, alone[::-1], strict=True):
        likely, unlikely = models.joint_decoder.likelihoods(prefix, [own, other])
        assert likely.mean_probability > unlikely.mean_probability


def test_the_setting_decides_between_the_two_ways():
    sharp = Wording("Sharp.", 1, mean_probability=0.5, mean_entropy=1)
    event = replace(told(0, 1), forward=sharp, backward=Wording("Likely.", 1, mean_probability=0.6, mean_entropy=1.5))
    assert event.selected.text == "Sharp." and replace(event, selection="mean-probability").selected.text == "Likely."
    assert replace(event, backward=replace(event.backward, fit=5)).selected.text == "Likely."


def test_an_edit_is_captioned_shot_by_shot_and_nobody_is_seen_in_the_dark(models):
    (passage,) = captioned([man_in_car()] * 35 + [np.zeros_like(street())] * 35, models)
    man, dark = passage.events
    assert is_of_his_still(man.selected.text), man.selected.text
    assert man.selected.text.startswith("A man is") and list(man.objects)[:1] == ["person"]
    assert subject_of(dark.selected.text.lower()) is None and not dark.objects
    assert man.selected.text in passage.sentences


def test_refinement_names_a_prominent_object_and_discards_one_that_is_not_there(summarize):
    others = ["A man is talking in a car.", "A man is talking to a giraffe."]
    summary = summarize([told(0, 5, giraffe=0.5, car=0.3, person=0.4)], sentences=others)
    assert (summary.unrefined, summary.text) == ("A man is talking.", "A man is talking in a car.")


def test_a_longer_summary_tells_more_in_order_and_nothing_twice(summarize):
    texts = [
        "A man is talking.",
        "A man is talking loudly.",
        "A dog is running.",
        "Waves are breaking.",
        "A bell rings.",
    ]
    events = [told(5 * place, 5 * place + 5, text, laptop=0.1) for place, text in enumerate(texts)]
    assert summarize(events).text == texts[0]
    assert summarize(events, "medium").unrefined == " ".join([texts[0], *texts[2:4]])
    assert summarize(events, "long").text == " ".join([texts[0], *texts[2:], "A laptop can also be seen."])


def test_someone_down_leads_a_summary_and_is_not_taken_for_a_repeat(summarize):
    texts = [f"A person in dark clothes is {deed} near a bed." for deed in ("walking", "lying")]
    events = [told(0, 9, texts[0], Rank.TRAVEL, "person walking"), told(9, 12, texts[1], Rank.INCIDENT, "person down")]
    assert max(events, key=newsworthiness) is events[1]
    assert summarize(events, "medium").text == " ".join(texts)


def test_an_object_that_comes_back_is_listed_again():
    found = appearances([told(0, 2, car=0.1), told(2, 8, car=0.5), told(8, 20), told(20, 22, car=0.2)])
    assert [(one.start_s, one.end_s, round(one.prominence, 2)) for one in found] == [(0, 8, 0.4), (20, 22, 0.2)]


def test_a_chapter_begins_where_the_pictures_change():
    vectors = np.eye(2, dtype=np.float32)[[0] * 6 + [1] * 4]
    minutes = [
        Passage([told(60 * row, 60 * row + 60)], [], KeyPicture(None, vector)) for row, vector in enumerate(vectors)
    ]
    assert chapters_of(minutes, 600) == [minutes[:6], minutes[6:]]
    assert chapters_of(minutes[:6], 360) == chapters_of(minutes[:1], 3600) == []
