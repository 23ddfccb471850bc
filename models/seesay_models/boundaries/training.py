"""Trains the ODE and its heads (CMSTR-ODE, eq. 3)."""

import copy
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits
from tqdm import tqdm, trange

from seesay_models.boundaries.features import exported_resnet
from seesay_models.boundaries.networks import FeatureExtractor
from seesay_models.boundaries.ode import BoundaryOde
from seesay_models.boundaries.signals import SignalReader
from seesay_models.boundaries.splices import HEIGHT, WIDTH, Clip, spliced_sequence
from seesay_models.options import DEEP_RESNET, RESNET, ModelOptions
from seesay_models.picture import Picture, resize
from seesay_models.runtime.hardware import Hardware
from seesay_models.runtime.network import Runtime

SEQUENCE_FRAMES = 48
BATCH = 24
CUT_WEIGHT = 4.0
PREDICTION_WEIGHT = 0.5


def train_weights(
    videos: Iterable[Iterable[Picture]], output: Path, options: ModelOptions, sequences: int, steps: int
) -> None:
    runtime = Runtime.start(options)
    clips = [[Picture(shown.t_s, resize(shown.pixels, WIDTH, HEIGHT)) for shown in video] for video in videos]
    # Two depths, so that the weights lean on neither.
    shallow, deep = (FeatureExtractor(exported_resnet(name, runtime)) for name in (RESNET, DEEP_RESNET))
    examples = make_examples(clips, [shallow, shallow, shallow, deep], sequences, runtime.hardware)
    output.write_bytes(save(train(examples, steps).state_dict()))


def make_examples(
    clips: Sequence[Clip], extractors: Sequence[FeatureExtractor], sequences: int, hardware: Hardware
) -> list[Tensor]:
    """Elapsed times, signals and labels, each sequences x frames x ... The extractors take turns."""

    def make(seed: int) -> list[np.ndarray]:
        reader, rows = SignalReader(extractors[seed % len(extractors)]), []
        for labelled in spliced_sequence(clips, SEQUENCE_FRAMES, np.random.default_rng(seed)):
            measured = reader.read(labelled.picture)
            labels = np.stack([labelled.start, np.full_like(labelled.start, labelled.end)], 1)
            rows.append((measured.elapsed_s, measured.signals, labels))
        return [np.array(column, np.float32) for column in zip(*rows, strict=True)]

    with ThreadPoolExecutor(hardware.threads, initializer=hardware.limit_library_threads) as pool:
        made = list(tqdm(pool.map(make, range(sequences)), "Splicing", sequences))
    return [torch.from_numpy(np.stack(column)) for column in zip(*made, strict=True)]


def train(examples: Sequence[Tensor], steps: int, start: BoundaryOde | None = None) -> BoundaryOde:
    torch.manual_seed(0)
    model = BoundaryOde() if start is None else copy.deepcopy(start).requires_grad_()
    optimizer = torch.optim.AdamW(model.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, 1e-2 if start is None else 3e-3, total_steps=steps, pct_start=0.1
    )
    for _ in (progress := trange(steps, desc="Training")):
        chosen = torch.randint(len(examples[0]), (BATCH,))
        elapsed_s, signals, labels = (column[chosen] for column in examples)
        logits, errors = unroll(model, elapsed_s, signals)
        loss = binary_cross_entropy_with_logits(logits, labels, weight=torch.tensor([1.0, CUT_WEIGHT]))
        optimizer.zero_grad()
        (loss + PREDICTION_WEIGHT * errors.square().mean()).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        schedule.step()
        progress.set_postfix(loss=loss.item(), refresh=False)
    return model


def unroll(model: BoundaryOde, elapsed_s: Tensor, signals: Tensor) -> tuple[Tensor, Tensor]:
    state, logits, errors = model.initial_state(len(signals)), [], []
    for frame in range(signals.shape[1]):
        state, frame_logits, error = model(state, elapsed_s[:, frame], signals[:, frame])
        logits.append(frame_logits)
        errors.append(error)
    return torch.stack(logits, 1), torch.stack(errors, 1)
