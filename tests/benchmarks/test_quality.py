import json

import numpy as np
import pytest

from benchmarks.quality.ablations import ABLATIONS
from benchmarks.quality.caption_scores import matched
from benchmarks.quality.event_scores import leaving_each_out, shuffled
from benchmarks.rig.cache import Answers, _Patches
from benchmarks.rig.footage import HALVES, half_of
from benchmarks.rig.generated import with_figure
from benchmarks.rig.incident_reports import incident_reports
from benchmarks.rig.labels import Labelled, Sentence, annotated
from seesay_models.live.unpaced import caption_unpaced
from tests.media import is_of_his_still, man_in_car, street, timed

ACTIVITYNET = {
    "v_abc": {"duration": 9.5, "timestamps": [[1, 4]], "sentences": [" Someone chops."]},
    "v_absent": {"duration": 5, "timestamps": [], "sentences": []},
}
YOUCOOK2 = {"database": {"abc": {"duration": 9.5, "annotations": [{"segment": [1, 4], "sentence": "Someone chops."}]}}}


@pytest.mark.parametrize(
    ("content", "file"), [(ACTIVITYNET, "v_abc.mp4"), (ACTIVITYNET, "abc.mkv"), (YOUCOOK2, "101/abc.webm")]
)
def test_annotation_files_are_read_for_the_videos_at_hand(tmp_path, content, file):
    (tmp_path / file).parent.mkdir(exist_ok=True)
    (tmp_path / file).touch()
    (tmp_path / "labels.json").write_text(json.dumps(content))
    (video,) = annotated(tmp_path / "labels.json", tmp_path)
    assert (video.video, video.duration_s) == (str(tmp_path / file), 9.5)
    assert video.sentences == [Sentence(1, 4, "Someone chops.")]


def test_a_sentence_gets_the_event_that_overlaps_it_most_or_nothing():
    sentences = [Sentence(3, 9, ""), Sentence(20, 25, "")]
    assert matched(sentences, [Sentence(0, 4, "first"), Sentence(4, 10, "second")]) == ["second", ""]


def test_a_video_has_no_say_in_its_own_threshold():
    suits_first, suits_others = np.array([[1, 1], [0.2, 0.2], [0.2, 0.2]]), np.array([[0, 0], [0.3, 0.3], [0.3, 0.3]])
    assert leaving_each_out([suits_first, suits_others])[:, 0].tolist() == [0, 0.2, 0.2]


def test_shuffling_keeps_the_lengths():
    events = shuffled([(0, 2), (2, 9), (12, 16)], 20, np.random.default_rng(3))
    assert sorted(end - start for start, end in events) == [2, 4, 7] and events != [(0, 2), (2, 9), (12, 16)]


def test_a_fall_counts_only_when_told_as_one_and_after_its_start():
    fall, other = Labelled("", "", 9, [], "fall", 2), Labelled("", "", 9, [])
    runs = [[(1, "A person fell.")], [(4, "A person fell.")], [(4, "A person is lying down.")], [(1, "A person fell.")]]
    assert incident_reports("fall", [fall, fall, fall, other], runs) == "1 of 3 | 2.0 s | 1 of 1"


def test_no_source_video_is_in_both_halves(tmp_path):
    items = [{"id": f"clip-{number}", "video": "", "group": number % 3} for number in range(9)]
    (tmp_path / "manifest.json").write_text(json.dumps({"items": items}))
    halves = [[item["group"] for item in half_of(tmp_path.parent, tmp_path.name, half)] for half in HALVES]
    assert [sorted(half) for half in halves] == [[0, 0, 0, 2, 2, 2], [1, 1, 1]]


def test_cached_patches_answer_as_the_real_ones_do_after_hits(models, tmp_path):
    pictures, answers = [with_figure(street(), x) for x in (50, 120, 190)], Answers(tmp_path)

    def last_tokens(cache, shown):
        return [cache.encode(pixels) for pixels in shown][-1]

    last_tokens(_Patches(models.decoder.new_patch_cache(), answers, ""), pictures[:2])
    cached = last_tokens(_Patches(models.decoder.new_patch_cache(), answers, ""), pictures)
    assert cached.equal(last_tokens(models.decoder.new_patch_cache(), pictures))


@pytest.mark.parametrize("stage", ABLATIONS)
def test_the_pipeline_still_captions_with_a_stage_switched_off(models, stage):
    with ABLATIONS[stage]():
        final = caption_unpaced(models, timed([man_in_car()]))[-1]
    assert final.facts.counts == {"person": 1}
    assert bool(is_of_his_still(final.text)) == (stage != "decoder"), final.text
