from unittest.mock import patch

import pytest
import torch
from transformers import SmolVLMForConditionalGeneration

from benchmarks.rig.baseline import Baseline
from benchmarks.rig.generated import with_figure
from seesay.settings import load_settings
from seesay_models.decoder.decoder import QUESTION, Prompt
from seesay_models.decoder.general import GeneralDecoder
from seesay_models.decoder.generation import MAX_TOKENS
from seesay_models.decoder.language import PICTURE_SLOT
from seesay_models.decoder.patches import View
from seesay_models.decoder.smolvlm import SmolVlmDecoder
from seesay_models.memory.seed import seed_entries
from seesay_models.options import CPU_DECODER
from seesay_models.picture import resize
from seesay_models.runtime.network import Runtime
from seesay_models.runtime.samples import sample_pixels
from seesay_models.text.phrases import sentence_of
from tests.media import in_torch, is_of_his_still, man_in_car, street


@pytest.fixture(scope="module")
def runtime():
    return in_torch(load_settings().models_dir)


@pytest.fixture(scope="module")
def float_decoder(runtime):
    return SmolVlmDecoder(CPU_DECODER, runtime, [sentence_of(entry.phrase).rstrip(".") for entry in seed_entries()])


def in_a_batch(decoder, picture, drafts=()):
    return decoder.write([Prompt(picture, drafts)])[0]


def speculating(decoder, picture, drafts=()):
    """As on a CPU, but in float."""
    with patch.object(decoder, "batched", None):
        return in_a_batch(decoder, picture, drafts)


@pytest.fixture(scope="module")
def stock(runtime):
    return Baseline(runtime.folder.source(CPU_DECODER), runtime.hardware)


def test_the_prompt_is_the_one_that_the_models_own_processor_builds(float_decoder, stock):
    expected = stock.inputs(street(), QUESTION)["input_ids"][0].tolist()
    image_token = expected[float_decoder.prompt.index(PICTURE_SLOT)]
    assert [image_token if token == PICTURE_SLOT else token for token in float_decoder.prompt] == expected


def test_in_float_it_writes_what_transformers_writes(float_decoder, stock):
    own, _ = in_a_batch(float_decoder, float_decoder.new_patch_cache().encode(man_in_car()))
    assert is_of_his_still(own.text), own.text
    assert stock.continuation(man_in_car(), QUESTION, MAX_TOKENS)[: len(own.tokens)] == own.tokens


def test_the_general_path_writes_what_transformers_writes(runtime, stock, monkeypatch):
    monkeypatch.setattr("seesay_models.decoder.general.MAX_NEW_TOKENS", MAX_TOKENS)
    decoder = GeneralDecoder(CPU_DECODER, runtime)
    ((own, _),) = decoder.write([Prompt(decoder.encode([View(None, man_in_car())])[0])])
    expected = stock.continuation(man_in_car(), QUESTION, MAX_TOKENS)
    assert len(expected) > 4 and own.tokens[: len(expected)] == expected


def test_in_float_no_draft_changes_what_is_written(float_decoder):
    picture = float_decoder.new_patch_cache().encode(street())
    plain, _ = in_a_batch(float_decoder, picture)
    half_right = " ".join(plain.text.split()[:3]) + " made of cheese"
    for drafts in ([], [plain.text], [half_right], ["two dogs"], ["a cat", half_right, f"{plain.text} at dusk"]):
        drafted, _ = speculating(float_decoder, picture, drafts)
        assert drafted.tokens == plain.tokens
        assert drafted.log_probs == pytest.approx(plain.log_probs, abs=1e-3)


def test_a_draft_scores_the_same_alone_and_among_others(float_decoder):
    picture = float_decoder.new_patch_cache().encode(man_in_car())
    drafts = ["A man is sitting in a car", "A man is riding a horse", "The kitchen is empty"]
    together = in_a_batch(float_decoder, picture, drafts)[1]
    assert in_a_batch(float_decoder, picture, drafts[1:2])[1][0].log_probs == pytest.approx(
        together[1].log_probs, abs=1e-3
    )
    for draft, batched in zip(speculating(float_decoder, picture, drafts)[1], together, strict=True):
        assert draft.log_probs == pytest.approx(batched.log_probs, abs=1e-3)
    assert max(together, key=lambda draft: draft.mean_log_prob).text == drafts[0]


def test_a_right_draft_costs_one_pass(float_decoder, monkeypatch):
    picture = float_decoder.new_patch_cache().encode(man_in_car())
    plain, _ = in_a_batch(float_decoder, picture)
    language, passes = float_decoder.language, []
    monkeypatch.setattr(float_decoder, "language", lambda *inputs: passes.append(1) or language(*inputs))
    speculating(float_decoder, picture, [plain.text])
    assert len(passes) == 1


def test_only_changed_patches_are_recomputed_and_the_result_stays_close(models):
    patches = models.decoder.new_patch_cache()
    before = patches.encode(with_figure(street(), 100))
    cached = patches.encode(with_figure(street(), 160))
    assert patches.recomputed_share < 0.3
    exact = patches.encode(with_figure(street(), 160), exact=True)
    assert patches.recomputed_share == 1
    assert (cached - exact).norm() < 0.75 * (before - exact).norm()


def test_int8_mostly_picks_the_token_that_transformers_picks(models, stock):
    agreed = []
    for pixels in (
        street(),
        man_in_car(),
        sample_pixels("bigbuckbunny.mp4", 90),
        sample_pixels("bikes.mp4", 50),
    ):
        expected = stock.continuation(pixels, QUESTION, MAX_TOKENS)
        _, logits = models.decoder.draft_logits(models.decoder.new_patch_cache().encode(pixels), [expected[:-1]])
        agreed += [ours == theirs for ours, theirs in zip(logits.argmax(-1).tolist(), expected, strict=True)]
    assert sum(agreed) / len(agreed) > 0.8


def test_shapes_come_from_the_config(tiny):
    decoder = SmolVlmDecoder(tiny.decoder, in_torch(tiny.models_dir))
    assert (decoder.config.image_px, decoder.config.patch_px, decoder.config.picture_tokens) == (384, 14, 81)
    pixels = resize(street(), 384, 384)
    tokens = torch.tensor([[1 if token == PICTURE_SLOT else token for token in decoder.prompt] + [7, 8]])
    scaled = torch.from_numpy(pixels).permute(2, 0, 1)[None, None] / 127.5 - 1
    with torch.no_grad():
        expected = SmolVLMForConditionalGeneration.from_pretrained(tiny.decoder)(tokens, pixel_values=scaled).logits
    _, logits = decoder.draft_logits(decoder.new_patch_cache().encode(pixels), [(7, 8)])
    torch.testing.assert_close(logits, expected[0, -3:], atol=1e-3, rtol=1e-3)


def test_other_shapes_export_too(tiny):
    exported, original = (
        SmolVlmDecoder(tiny.decoder, Runtime.start(tiny)),
        SmolVlmDecoder(tiny.decoder, in_torch(tiny.models_dir)),
    )
    ours, theirs = (d.draft_logits(d.new_patch_cache().encode(street()), [(7, 8)])[1] for d in (exported, original))
    assert torch.cosine_similarity(ours, theirs).min() > 0.98
