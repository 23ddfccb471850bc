from functools import partial
from statistics import fmean

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.utils._python_dispatch import TorchDispatchMode

from benchmarks.speed.gpu_trials import beside_transformers, play_busy, scenery
from seesay_models.decoder.batched import TOKENS_A_ROUND
from seesay_models.decoder.decoder import Prompt
from seesay_models.decoder.generation import MAX_TOKENS
from seesay_models.decoder.patches import PatchCache, Vision
from seesay_models.errors import ModelError
from seesay_models.live.agreement import MAX_LOG_PROB_ERROR, agreements
from seesay_models.live.capacity import most_held
from seesay_models.models import GPU_PACE, Models
from seesay_models.runtime.batches import Batch, Stage
from seesay_models.runtime.graphs import Graphed
from seesay_models.runtime.hardware import Hardware
from seesay_models.runtime.scheduler import Request, in_turn
from tests.media import in_torch, man_in_car, street

PICTURES = [street(), man_in_car(), scenery()[0]]


@pytest.fixture(scope="module")
def batched(tiny):
    return Models(tiny, in_torch(tiny.models_dir), GPU_PACE)


def log_probs_alone(decoder, pixels, sentence):
    """Of each token, from one plain pass with no cache and no batch."""
    tokens = decoder.tokenize(sentence)
    _, logits = decoder.draft_logits(decoder.new_patch_cache().encode(pixels), [tokens[:-1]])
    return [float(row[token]) for row, token in zip(logits.log_softmax(-1), tokens, strict=True)]


def test_a_batch_runs_a_model_on_all_its_inputs_and_each_item_gets_its_own_results():
    sizes, answers = [], {}
    double = Stage("double", lambda numbers: sizes.append(len(numbers)) or [2 * one for one in numbers], most=4)
    Batch(range(4)).ask(double, lambda item: [item] * item, answers.__setitem__)
    assert answers == {1: [2], 2: [4, 4], 3: [6, 6, 6]} and sizes == [4, 2]


def test_running_out_of_gpu_memory_shrinks_the_batch_and_loses_no_stream():
    def work(numbers):
        if len(numbers) > 2:
            raise torch.OutOfMemoryError
        return numbers

    stage = Stage("greedy", work, most=8)
    assert stage(range(8)) == list(range(8)) and stage.most == 2


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
def test_every_batched_stage_agrees_with_single_runs_in_a_gpus_precisions(tiny, batched, dtype):
    models = Models(tiny, in_torch(tiny.models_dir, dtype))
    found = agreements(models, batched, PICTURES)
    assert len(found) == 6 and all(one.is_met for one in found), found
    road, man = (models.joint_decoder.read(models.decoder.new_patch_cache().encode(one)) for one in PICTURES[:2])
    sentences = [models.joint_decoder.write({road: 2, man: 1}), "aaab-aaac-aaad"]
    for sentence, likelihood in zip(sentences, models.joint_decoder.likelihoods(road, sentences), strict=True):
        expected = log_probs_alone(batched.decoder, PICTURES[0], sentence)
        error = 1e-3 if dtype == torch.float32 else MAX_LOG_PROB_ERROR
        assert likelihood.log_prob / likelihood.tokens == pytest.approx(fmean(expected), abs=error)


def test_a_phrase_comes_out_of_a_batch_as_it_would_alone_whatever_the_last_batch_left(batched, monkeypatch):
    decoder, rounds = batched.decoder, []
    prompts = [Prompt(decoder.new_patch_cache().encode(pixels)) for pixels in PICTURES]
    write_round = decoder.batched.write_round
    decoder.write([Prompt(prompt.picture * torch.nan) for prompt in prompts])
    monkeypatch.setattr(decoder.batched, "write_round", lambda standing: rounds.append(1) or write_round(standing))
    together = decoder.write(prompts)
    monkeypatch.setattr(decoder, "batched", None)
    assert [one.own.tokens for one in together] == [decoder.write([prompt])[0].own.tokens for prompt in prompts]
    assert len(rounds) <= 1 + MAX_TOKENS // TOKENS_A_ROUND


def test_drafts_that_a_batch_has_no_room_for_are_not_backed(batched):
    drafts = [f"-{word}" * 15 for word in ("aaab", "aaac", "aaad")]
    ((_, scored),) = batched.decoder.write([Prompt(batched.decoder.new_patch_cache().encode(street()), drafts)])
    assert scored[0].log_probs == pytest.approx(log_probs_alone(batched.decoder, street(), drafts[0]), abs=1e-3)
    assert scored[-1].mean_log_prob == -torch.inf


def test_a_card_that_torch_has_no_kernels_for_is_passed_over_or_refused_by_name(monkeypatch, caplog):
    answers = {"is_available": True, "get_device_capability": (6, 1), "get_device_name": "GTX 1080"}
    for name, answer in (answers | {"get_arch_list": ["sm_75", "sm_90a", "compute_120"]}).items():
        monkeypatch.setattr(torch.cuda, name, partial(lambda value: value, answer))
    assert Hardware.choose("auto").device.type == "cpu" and "GTX 1080" in caplog.text
    with pytest.raises(ModelError, match="GTX 1080"):
        Hardware.choose("cuda")


def test_nothing_in_a_graph_waits_for_the_device_or_copies_from_the_host(batched, monkeypatch):
    class Watching(TorchDispatchMode):
        def __torch_dispatch__(self, operator, types, arguments=(), options=None):
            used.add(operator.__name__.split(".")[0])
            return operator(*arguments, **options or {})

    def watched(graphed, *inputs):
        functions.add(graphed)
        with Watching():
            return call(graphed, *inputs)

    used, functions, call = set(), set(), Graphed.__call__
    monkeypatch.setattr(Graphed, "__call__", watched)
    # Transformers asks this before it looks at a mask's values.
    monkeypatch.setattr(torch.cuda, "is_current_stream_capturing", lambda: True)
    batched.warm_up()
    assert len(functions) == 6
    assert not used & {"_local_scalar_dense", "item", "is_nonzero", "nonzero", "masked_select", "lift_fresh", "equal"}


def test_live_streams_run_through_the_batched_stages(batched):
    load = play_busy(batched, streams=2, length_s=2, writes=True).load
    assert load.ages_s and load.checked_share > 0
    ours, theirs = beside_transformers(batched, (2,))
    assert ours > 0 and list(theirs) == [2]


def test_patch_caches_keep_to_the_budget_and_a_shed_one_starts_afresh(models):
    hardware = Hardware(torch.device("cpu"), None, 2, cache_bytes=10**8)
    vision = Vision(models.decoder.vision, models.decoder.config, hardware)
    first, second = PatchCache(vision), PatchCache(vision)
    exact = first.encode(street())
    second.encode(street())
    second.encode(street())
    assert first.encode(street()).equal(exact) and second.recomputed_share < first.recomputed_share == 1


@given(st.lists(st.sampled_from([0.0, 2.0, 3.0]), min_size=1, max_size=12), st.sampled_from([1, 4]))
def test_no_stream_starves_however_urgent_the_others_always_are(head_starts_s, batch):
    served = [[0.0] for _ in head_starts_s]
    for tick in range(1, 200):
        requests = [Request(times, times[-1], head_s) for times, head_s in zip(served, head_starts_s, strict=True)]
        for times in in_turn(requests, batch):
            times.append(tick / 4)
    for times in served:
        assert (
            max(later - earlier for earlier, later in zip(times, [*times[1:], 50], strict=True))
            <= 3.25 + len(served) / 4
        )
    alike = [len(times) for times, head_s in zip(served, head_starts_s, strict=True) if head_s == head_starts_s[0]]
    assert max(alike) - min(alike) <= 1 or batch > 1


@pytest.mark.parametrize("capacity", [0, 1, 5, 100, 500])
def test_the_search_for_capacity_ends_just_under_it(capacity):
    assert 0.88 * min(capacity, 128) <= most_held(lambda streams: streams <= capacity, 128) <= capacity
