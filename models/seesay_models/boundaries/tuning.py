"""Tunes the boundary model to footage whose events someone has labelled."""

import copy
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save
from torch import Tensor
from tqdm import tqdm

from seesay_models.boundaries.features import exported_resnet
from seesay_models.boundaries.networks import FeatureExtractor
from seesay_models.boundaries.ode import SHIPPED_WEIGHTS, BoundaryOde
from seesay_models.boundaries.scoring import event_f1, precision_and_recall
from seesay_models.boundaries.sensor import Sensor
from seesay_models.boundaries.signals import SignalReader
from seesay_models.boundaries.tracker import TURN_THRESHOLDS, Interval, intervals_of
from seesay_models.boundaries.training import SEQUENCE_FRAMES, train, unroll
from seesay_models.errors import ModelError
from seesay_models.options import ModelOptions
from seesay_models.picture import Picture
from seesay_models.runtime.network import Runtime

# People place an event's ends about this loosely.
LABEL_MARGIN_S = 0.5


@dataclass(frozen=True)
class LabelledVideo:
    pictures: Callable[[], Iterable[Picture]]
    events: list[Interval]


def tune_weights(
    videos: Sequence[LabelledVideo], output: Path, options: ModelOptions, steps: int
) -> tuple[float, float]:
    """Writes the weights and the turn threshold that match the labels best. Returns event F1 before and after."""
    extractor = FeatureExtractor(exported_resnet(options.resnet, Runtime.start(options)))
    known = BoundaryOde.load(options.boundary_weights or SHIPPED_WEIGHTS)
    sequences = [sequence for video in tqdm(videos, "Reading") for sequence in _sequences(video, extractor, known)]
    if not sequences:
        raise ModelError(f"Training needs a video of at least {SEQUENCE_FRAMES} frames.")
    tuned = train([torch.stack(column) for column in zip(*sequences, strict=True)], steps, known)

    thresholds = [float(known.turn_threshold), *TURN_THRESHOLDS]
    trials = [
        (score, model, threshold)
        for model in (known, tuned)
        for score, threshold in zip(_scores(videos, extractor, model, thresholds), thresholds, strict=True)
    ]
    score, model, threshold = max(trials, key=lambda trial: trial[0])
    chosen = copy.deepcopy(model)
    chosen.turn_threshold.fill_(threshold)
    output.write_bytes(save(chosen.state_dict()))
    return trials[0][0], score


@torch.no_grad()
def _sequences(video: LabelledVideo, extractor: FeatureExtractor, known: BoundaryOde) -> list[list[Tensor]]:
    """Labels say when, not where. So the known model's answers stand, but for motion outside every event."""
    reader, rows = SignalReader(extractor), []
    for picture in video.pictures():
        measured = reader.read(picture)
        is_event = any(start - LABEL_MARGIN_S <= picture.t_s <= end + LABEL_MARGIN_S for start, end in video.events)
        rows.append((measured.elapsed_s, measured.signals, is_event))
    elapsed_s, signals, in_event = (
        torch.from_numpy(np.array(column, np.float32)) for column in zip(*rows, strict=True)
    )
    labels = unroll(known, elapsed_s[None], signals[None])[0][0].sigmoid()
    labels[..., 0] *= in_event[:, None]
    firsts = range(0, len(rows) - SEQUENCE_FRAMES + 1, SEQUENCE_FRAMES // 2)
    return [[column[first : first + SEQUENCE_FRAMES] for column in (elapsed_s, signals, labels)] for first in firsts]


def _scores(
    videos: Sequence[LabelledVideo], extractor: FeatureExtractor, model: BoundaryOde, thresholds: Sequence[float]
) -> list[float]:
    by_video = [
        [
            precision_and_recall(found, video.events)
            for found in intervals_of(map(Sensor(extractor, model.on_arrays), video.pictures()), thresholds)
        ]
        for video in tqdm(videos, "Scoring")
    ]
    return [event_f1(scores) for scores in zip(*by_video, strict=True)]
