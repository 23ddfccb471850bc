"""Keeps the models' answers on disk by their inputs, so that an experiment repeats only what it changed."""

import inspect
import pickle
import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
import xxhash
from diskcache import Cache

from benchmarks.rig.footage import frames_of
from seesay_models.boundaries import change, flow, gate, sensor, signals
from seesay_models.boundaries.decode_points import DecodePoints
from seesay_models.boundaries.lane import FrameLane
from seesay_models.decoder import decoder, generation, joint, patches, smolvlm
from seesay_models.events import Output
from seesay_models.live.unpaced import caption_unpaced
from seesay_models.models import Models
from seesay_models.picture import Picture, Pixels
from seesay_models.runtime.network import EXPORT_VERSION


def digest(*parts: Any) -> str:
    summed = xxhash.xxh3_128()
    for part in parts:
        if isinstance(part, torch.Tensor):
            part = part.float().cpu().numpy()
        summed.update(part.tobytes() if isinstance(part, np.ndarray) else repr(part).encode())
    return summed.hexdigest()


class Answers:
    """Each is stored with the time that it took, and `spent_s` adds that up whether it was stored or not."""

    def __init__(self, folder: Path) -> None:
        self._cache = Cache(folder, size_limit=8e9, disk_pickle_protocol=pickle.HIGHEST_PROTOCOL)
        self.spent_s: Counter[str] = Counter()
        self.calls: Counter[str] = Counter()

    def get(self, stage: str, key: str, compute: Callable[[], Any], prepare: Callable[[], object] = tuple) -> Any:
        if (stored := self._cache.get((stage, key))) is None:
            prepare()
            started = time.perf_counter()
            stored = self._cache[stage, key] = compute(), time.perf_counter() - started
        self.spent_s[stage] += stored[1]
        self.calls[stage] += 1
        return stored[0]

    def of_network(self, stage: str, model: str, network: Any) -> Callable[..., Any]:
        tag = (model, network.placement, EXPORT_VERSION)
        return lambda *inputs: self.get(stage, digest(tag, *inputs), lambda: network(*inputs))


class _Patches:
    """A patch cache's answer depends on every picture since its last full pass. They are replayed only on a miss."""

    def __init__(self, real: patches.PatchCache, answers: Answers, tag: str) -> None:
        self._real, self._answers, self._tag = real, answers, tag
        self._history = tag
        self._skipped: list[tuple[Pixels, bool]] = []
        self.recomputed_share = 0.0

    def encode(self, pixels: Pixels, *, exact: bool = False) -> torch.Tensor:
        exact = exact or self._history == self._tag
        self._skipped = [*([] if exact else self._skipped), (pixels, exact)]

        def replay() -> None:
            for earlier, was_exact in self._skipped[:-1]:
                self._real.encode(earlier, exact=was_exact)
            self._skipped = []

        def compute() -> tuple[torch.Tensor, float]:
            return self._real.encode(pixels, exact=exact), self._real.recomputed_share

        key = digest(self._tag if exact else self._history, pixels)
        tokens, self.recomputed_share = self._answers.get("decoder's vision", key, compute, replay)
        self._history = digest(self._tag, pixels) if self.recomputed_share == 1 else key
        if self.recomputed_share == 1 and self._skipped:
            self._skipped = [(pixels, True)]
        return tokens


class _Joint:
    """A picture is read only when something about it is not yet known."""

    def __init__(self, real: joint.JointDecoder, answers: Answers, tag: str) -> None:
        self._real, self._answers, self._tag = real, answers, tag
        self._read = lru_cache(32)(lambda prefix: real.read(prefix.picture))

    def read(self, picture: torch.Tensor) -> joint.KvPrefix:
        return joint.KvPrefix(picture, ())

    def write(self, weights: dict[joint.KvPrefix, float], opening: str = "") -> str:
        key = digest(self._tag, *(prefix.picture for prefix in weights), *weights.values(), opening)
        return self._answers.get(
            "decoder's language",
            key,
            lambda: self._real.write({self._read(one): weights[one] for one in weights}, opening),
        )

    def likelihoods(self, prefix: joint.KvPrefix, sentences: list[str]) -> list[joint.Likelihood]:
        key = digest(self._tag, prefix.picture, sentences)
        return self._answers.get(
            "decoder's language", key, lambda: self._real.likelihoods(self._read(prefix), sentences)
        )


@dataclass
class RememberingModels:
    """The product's own models and settings."""

    models: Models
    answers: Answers

    def __post_init__(self) -> None:
        models, answers, embedder = self.models, self.answers, self.models.embedder
        embedder.picture_tower = answers.of_network("memory", embedder.model, embedder.picture_tower)
        embedder.text_tower = answers.of_network("memory's text", embedder.model, embedder.text_tower)
        models.detector.network = answers.of_network("detector", models.detector.model, models.detector.network)
        tag = digest(
            models.decoder_name,
            models.decoder.placement,
            *map(inspect.getsource, (decoder, generation, patches, smolvlm)),
        )
        new_patch_cache, write = models.decoder.new_patch_cache, models.decoder.write

        def written(prompt: decoder.Prompt) -> decoder.Answer:
            return answers.get("decoder's language", digest(tag, *prompt), lambda: write([prompt])[0])

        models.decoder.new_patch_cache = lambda: _Patches(new_patch_cache(), answers, tag)
        models.decoder.encode = lambda views: [one.cache.encode(one.pixels, exact=one.exact) for one in views]
        models.decoder.write = lambda prompts: [*map(written, prompts)]
        joint_tag, real = digest(tag, inspect.getsource(joint)), models.joint_decoder
        models.joint_decoder = _Joint(real, answers, joint_tag)

    def sensed(self, video: str) -> list[sensor.Sensed]:
        lanes, frames = self.models.lanes, list[sensor.Sensed]()
        real = sensor.Sensor(lanes.extractor, lanes.ode)

        def sense(picture: Picture) -> sensor.Sensed:
            frames.append(real(picture))
            return frames[-1]

        def sense_all() -> list[sensor.Sensed]:
            points = DecodePoints(FrameLane(sense, lanes.options), lanes.spec.analysis_s)
            for picture in gate.admitted(_pictures(video)):
                points.observe(picture)
            return frames

        sources = map(inspect.getsource, (change, flow, gate, sensor, signals))
        key = digest(Path(video).read_bytes(), lanes.spec.resnet, lanes.spec.ode, *sources)
        return self.answers.get("frames", key, sense_all)

    def caption(self, video: str, *, records: bool = False) -> list[Output]:
        """What `seesay caption --live` runs."""
        sensed, lanes = iter(self.sensed(video)), self.models.lanes
        self.models.embedder.known_phrases.clear()
        with patch.object(lanes, "frame_lane", lambda: FrameLane(lambda _: next(sensed), lanes.options)):
            return caption_unpaced(self.models, _pictures(video), records=records)


def _pictures(video: str) -> Iterator[Picture]:
    return (Picture(t_s, pixels) for t_s, pixels in frames_of(video))
