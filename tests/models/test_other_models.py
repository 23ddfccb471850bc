"""Decoders, detectors and embedders other than the default ones."""

import json
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
import torch

from benchmarks.rig.generated import with_figure
from benchmarks.rig.random_models import TINY_LOGIT_SCALE, TINY_TEXT_TOKENS
from seesay_models.clips.recording import caption_recording
from seesay_models.clips.summary import Summarizer
from seesay_models.decoder.decoder import Answer, Phrase, Prompt
from seesay_models.decoder.general import GeneralDecoder
from seesay_models.decoder.patches import View
from seesay_models.errors import ModelError
from seesay_models.events import Ended
from seesay_models.fitting.fit import fit_verifier
from seesay_models.fitting.labels import ClipLabels
from seesay_models.live.unpaced import caption_unpaced
from seesay_models.memory.embedder import Embedder
from seesay_models.models import Models
from seesay_models.picture import WHOLE_PICTURE, Picture
from seesay_models.scene.detector import load_detector
from seesay_models.verifier import SHIPPED_WEIGHTS, WEIGHTS, probability, use_weights
from tests.media import in_torch, man_in_car, street, timed
from tests.models.other_models import write_gemma, write_qwen, write_rt_detr
from tests.models.staged import Script, Shot, person


@pytest.fixture(scope="module")
def passing():
    return timed([with_figure(street(), 40 + 12 * step) for step in range(30)], fps=10)


@pytest.mark.parametrize("write", [write_qwen, write_gemma])
def test_another_family_with_rt_detr_runs_the_whole_pipeline(tiny, tmp_path, passing, write):
    options = tiny.model_copy(update={"decoder": write(tmp_path / "a"), "detector": write_rt_detr(tmp_path / "b")})
    models = Models(options, in_torch(tiny.models_dir))
    models.warm_up()
    assert "fit-verifier" in models.placements()[-1]
    with patch.object(models.decoder, "write", wraps=models.decoder.write) as asked:
        finals = [one for one in caption_unpaced(models, passing) if isinstance(one, Ended)]
        passages = caption_recording(models, passing, lambda: 3.0, lambda _: None)
    prompts = [prompt for call in asked.call_args_list for prompt in call.args[0]]
    assert finals and all(one.text for one in finals) and Summarizer(models).summarize(passages, "short").text
    longest, shortest = (choose(prompts, key=lambda prompt: len(prompt.further)) for choose in (max, min))
    assert len(longest.further) > len(shortest.further)
    together = models.decoder.write([shortest, longest])
    assert together[0].own.tokens and together == [models.decoder.write([one])[0] for one in (shortest, longest)]


def test_a_model_that_takes_one_picture_is_shown_one(tiny, tmp_path):
    decoder = GeneralDecoder(write_gemma(tmp_path, takes_one_picture=True), in_torch(tiny.models_dir))
    assert decoder.most_pictures == 1
    assert decoder.write([Prompt(decoder.encode([View(None, street())])[0])])[0].own.tokens


def test_rt_detr_gives_boxes_under_the_usual_names(tiny, tmp_path):
    detector = load_detector(write_rt_detr(tmp_path), in_torch(tiny.models_dir))
    assert detector.names == {"person", "motorcycle", "car"}
    output = detector._run([street()])
    output.logits, output.pred_boxes = torch.full(output.logits.shape, -9.0), torch.zeros(output.pred_boxes.shape)
    output.logits[0, 0, 1], output.pred_boxes[0, 0] = 0, torch.tensor([0.5, 0.3, 0.2, 0.4])
    with patch.object(detector, "_run", lambda _: output):
        ((found,),) = detector.detect([(street(), WHOLE_PICTURE._replace(x=0.5, w=0.5))])
    assert (found.name, found.score, *found.box) == ("motorcycle", *map(pytest.approx, (0.9, 0.7, 0.1, 0.1, 0.4)))


def test_an_embedders_scale_and_text_length_are_its_checkpoints(tiny, models):
    embedder = Embedder(tiny.embedder, in_torch(tiny.models_dir))
    assert embedder.text_tokens == TINY_TEXT_TOKENS
    assert np.linalg.norm(embedder.phrase("a person " * 50)) == pytest.approx(TINY_LOGIT_SCALE)
    assert np.linalg.norm(models.embedder.phrase("a person")) == pytest.approx(112.67, abs=0.01)


@pytest.mark.parametrize(
    ("setting", "message"),
    [("decoder", "as an image-text-to-text model"), ("detector", "as a detector"), ("embedder", "must be a SigLIP")],
)
def test_a_model_of_another_kind_is_refused_by_name(tiny, setting, message):
    with pytest.raises(ModelError, match=message):
        Models(tiny.model_copy(update={setting: tiny.resnet}), in_torch(tiny.models_dir))


@pytest.mark.parametrize(
    ("answer", "is_kept"),
    [
        ("A man in a dark suit and a red bow tie, seen from the front, is talking in a car.", True),
        ("A bowl of soup.", False),
    ],
)
def test_a_larger_decoders_sentence_is_kept_whole_unless_it_has_nothing_to_do_with_the_picture(
    models, monkeypatch, answer, is_kept
):
    monkeypatch.setattr(models, "describes_events", True)
    monkeypatch.setattr(models.decoder, "encode", lambda views: views)
    monkeypatch.setattr(models.decoder, "write", lambda prompts: [Answer(Phrase(answer, ()), [])] * len(prompts))
    final = caption_unpaced(models, timed([man_in_car()]))[-1]
    (passage,) = caption_recording(models, timed([man_in_car()] * 3), lambda: 0.2, lambda _: None)
    assert [text == answer for text in (final.text, passage.events[0].selected.text)] == [is_kept] * 2
    assert ("talking" in final.facts.tags) == is_kept


def test_the_verifier_is_fitted_for_a_detector_with_lower_scores(tmp_path):
    """Its people score 0.7, which the shipped weights take for nobody."""
    script, labels = (
        Script(),
        {f"{n} {people}": ClipLabels(people=people, tag="standing") for n in range(4) for people in range(3)},
    )

    def follow(_, pictures, recorder):
        figures = [person(0.1 + 0.3 * at, score=0.7) for at in range(int(next(pictures).t_s))]
        recorder._clip.frames += script.evidence([Shot([*figures, person(0.9, score=0.52)])] * 2)

    def chances():
        return [probability("track", score=np.log(one / (1 - one)), change=0, agreement=1) for one in (0.52, 0.7)]

    assert max(chances()) < 0.5
    try:
        with patch("seesay_models.fitting.fit.follow_unpaced", follow):
            said = list(
                fit_verifier(script, labels, lambda name: [Picture(int(name[-1]), None)], tmp_path / "fitted.json")
            )
        use_weights(None)
        use_weights(tmp_path / "fitted.json")
        assert chances()[0] < 0.5 < chances()[1] and said[0].startswith("track: people are counted right")
        assert "fall: kept as it was" in "".join(said)
        assert WEIGHTS["fall"] == json.loads(SHIPPED_WEIGHTS.read_text())["fall"]
    finally:
        use_weights(None)
    with pytest.raises(ModelError, match="does not hold the verifier's weights"):
        use_weights(Path(__file__))
