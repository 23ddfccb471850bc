from functools import partial

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.utils._python_dispatch import TorchDispatchMode

from benchmarks.gpu import beside_transformers, scenery
from seesay_models.check import agreements, most_held, play, together
from seesay_models.decoder.decoder import MAX_TOKENS
from seesay_models.decoder.patches import PatchCache, Vision
from seesay_models.decoder.slots import TOKENS_A_ROUND
from seesay_models.models import Models
from seesay_models.picture import key_frame
from seesay_models.runtime.graphs import Graphed
from seesay_models.runtime.hardware import Hardware
from seesay_models.runtime.stages import Job, Stage, advance
from seesay_models.scheduler import Claim, in_turn
from tests.media import in_torch, man_in_car, street

PICTURES = [street(), man_in_car(), scenery()[0]]


@pytest.fixture(scope="module")
def batched(tiny):
    return Models(tiny, in_torch(tiny.models_dir))


def test_calls_from_many_streams_become_batches_and_each_gets_its_own_result():
    sizes = []
    double = Stage("double", lambda numbers: sizes.append(len(numbers)) or [2 * one for one in numbers], most=4)
    assert together(lambda number: double(double(number)) if number else 0, range(6)) == [0, 4, 8, 12, 16, 20]
    assert sizes[0] == 4 and sum(sizes) == 10 and double(7) == 14


def test_running_out_of_gpu_memory_shrinks_the_batch_and_loses_no_stream():
    def work(numbers):
        if len(numbers) > 2:
            raise torch.OutOfMemoryError
        return numbers

    stage = Stage("greedy", work, most=8)
    assert together(stage, range(8)) == list(range(8)) and stage.most == 2


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
def test_every_batched_stage_agrees_with_single_runs_in_a_gpus_precisions(tiny, batched, dtype):
    models = Models(tiny, in_torch(tiny.models_dir, dtype))
    found = agreements(models, batched, PICTURES)
    assert len(found) == 8 and all(one.is_met for one in found), found
    road, man = (models.joint_decoder.read(models.decoder.new_patch_cache().encode(one)) for one in PICTURES[:2])
    assert (
        -1000 < models.joint_decoder.likelihoods(road, [models.joint_decoder.write({road: 2, man: 1})])[0].log_prob < 0
    )


def test_a_phrase_joins_those_under_way_and_comes_out_as_it_would_alone(batched, monkeypatch):
    decoder, written, rounds = batched.decoder, {}, []
    pictures = [decoder.new_patch_cache().encode(pixels) for pixels in PICTURES]
    write_round = decoder.slots.write_round
    monkeypatch.setattr(decoder.slots, "write_round", lambda standing: rounds.append(standing) or write_round(standing))
    jobs, waiting = [], list(enumerate(pictures))
    while waiting or (jobs := [job for job in jobs if not job.dead]):
        if waiting:
            jobs.append(
                Job(partial(lambda number, one: written.update({number: decoder.write(one)[0]}), *waiting.pop(0)))
            )
        advance(jobs)
    alone = [decoder.write_from_drafts(picture)[0] for picture in pictures]
    assert [written[number].tokens for number in range(3)] == [one.tokens for one in alone]
    assert any(len(set(standing[:3, 1].tolist())) == 3 for standing in rounds)
    assert len(rounds) <= 3 + (MAX_TOKENS + 1) / TOKENS_A_ROUND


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
    batched._run_every_stage("a new phrase", [])
    assert len(functions) == 7
    assert not used & {"_local_scalar_dense", "item", "is_nonzero", "nonzero", "masked_select", "lift_fresh", "equal"}


def test_live_streams_run_through_the_batched_stages(batched):
    played = play(batched, [key_frame(pixels) for pixels in scenery()], streams=3, length_s=2)
    assert played.ages_s and played.analysed_share > 0
    ours, theirs = beside_transformers(batched, (2,))
    assert ours > 0 and list(theirs) == [2]


def test_patch_caches_keep_to_the_budget_and_a_shed_one_starts_afresh(models):
    hardware = Hardware(torch.device("cpu"), None, 2, cache_bytes=10**8)
    vision = Vision(models.decoder.vision, models.decoder.shapes, hardware)
    first, second = PatchCache(vision), PatchCache(vision)
    exact = first.encode(street())
    second.encode(street())
    second.encode(street())
    assert first.encode(street()).equal(exact) and second.recomputed_share < first.recomputed_share == 1


@given(st.lists(st.sampled_from([0.0, 2.0, 3.0]), min_size=1, max_size=12), st.sampled_from([1, 4]))
def test_no_stream_starves_however_urgent_the_others_always_are(head_starts_s, batch):
    served = [[0.0] for _ in head_starts_s]
    for tick in range(1, 200):
        claims = [Claim(times, times[-1], head_s, False) for times, head_s in zip(served, head_starts_s, strict=True)]
        for claim in in_turn(claims, batch, 2 * batch):
            claim.stream.append(tick / 4)
    for times in served:
        assert (
            max(later - earlier for earlier, later in zip(times, [*times[1:], 50], strict=True))
            <= 3.25 + len(served) / 4
        )
    alike = [len(times) for times, head_s in zip(served, head_starts_s, strict=True) if head_s == head_starts_s[0]]
    assert max(alike) - min(alike) <= 1 or batch > 1


def test_a_new_event_overtakes_a_rewrite_that_is_under_way_but_another_rewrite_waits():
    claims = [Claim("rewrite", 10, 0, True), Claim("new event", 10.5, 3, False), Claim("next rewrite", 10.2, 0, False)]
    assert [claim.stream for claim in in_turn(claims, 1, 4)] == ["new event", "rewrite"]


@pytest.mark.parametrize("capacity", [0, 1, 5, 100, 500])
def test_the_search_for_capacity_ends_just_under_it(capacity):
    assert 0.88 * min(capacity, 128) <= most_held(lambda streams: streams <= capacity, 128) <= capacity
