"""Fits each kind of claim's weights, and scores the fit leaving each source video out."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit
from tqdm import tqdm

from seesay_models.captions.groups import top_mean, track_features
from seesay_models.fitting.examples import (
    SLOWED,
    Clip,
    Example,
    Recorder,
    caption_examples,
    concept_examples,
    fall_examples,
    fight_examples,
    travel_examples,
)
from seesay_models.fitting.labels import ClipLabels
from seesay_models.live.unpaced import follow_unpaced
from seesay_models.models import Models
from seesay_models.picture import Picture
from seesay_models.verifier import WEIGHTS

# Each weight's square costs this much. The captions' labels are the roughest.
PENALTY, CAPTION_PENALTY = 0.03, 0.3
# With so few examples, a weight is held to the sign that it is known to have.
AGAINST = {"travel", "unexplained", "rival"}
LEAST_EXAMPLES, LEAST_SOURCES, LEAST_CLIPS = 5, 3, 10


def fit_verifier(
    models: Models, labels: Mapping[str, ClipLabels], pictures_of: Callable[[str], Iterable[Picture]], output: Path
) -> Iterator[str]:
    """Yields how each kind of claim came out. The captions' confidence rests on the others, so it goes last."""

    def watched() -> list[Clip]:
        clips = []
        for video, own in tqdm(labels.items(), "Watching the clips", leave=False, disable=None):
            for slowed in (1, SLOWED) if own.ends else (1,):
                clips.append(Clip(own.group or video, own, slowed))
                pictures = (replace(picture, t_s=slowed * picture.t_s) for picture in pictures_of(video))
                follow_unpaced(models, pictures, Recorder(models, clips[-1]))
        return clips

    clips = watched()
    yield _fit_tracks(clips)
    kinds = {"travel": travel_examples, "concept": concept_examples, "fighting": fight_examples, "fall": fall_examples}
    for kind, examples in kinds.items():
        yield _fit_claims(kind, list(examples(clips)))
    yield _fit_claims("caption", list(caption_examples(watched())))
    output.write_text(json.dumps(WEIGHTS, indent=1) + "\n")


def _keep(kind: str, weights: np.ndarray) -> None:
    WEIGHTS[kind] = dict(zip(WEIGHTS[kind], weights.round(2).tolist(), strict=True))


def _matrix(rows: list[dict[str, float]], names: list[str]) -> np.ndarray:
    return np.array([[row.get(name, 1.0) for name in names] for row in rows]).reshape(-1, len(names))


def _fitted(
    names: list[str], sources: list[str], loss: Callable[[np.ndarray], np.ndarray], penalty: float = PENALTY
) -> tuple[np.ndarray, np.ndarray]:
    """The weights from all the examples, and for each example those from the other source videos."""

    def without(source: str | None, start: np.ndarray) -> np.ndarray:
        kept, is_penalised = np.array(sources) != source, np.array(names) != "bias"
        return minimize(lambda w: loss(w)[kept].sum() + penalty * (w[is_penalised] ** 2).sum(), start, bounds=bounds).x

    bounds = [(None, None) if name == "bias" else (None, 0) if name in AGAINST else (0, None) for name in names]
    weights = without(None, np.array([-0.5 if name in ("bias", *AGAINST) else 0.5 for name in names]))
    by_source = {source: without(source, weights) for source in set(sources)}
    return weights, np.array([by_source[source] for source in sources])


def _fit_claims(kind: str, examples: list[Example]) -> str:
    true = sum(one.is_true for one in examples)
    if min(true, len(examples) - true) < LEAST_EXAMPLES or len({one.source for one in examples}) < LEAST_SOURCES:
        return f"{kind}: kept as it was, since {true} of {len(examples)} examples are true, which is too few of a sort"
    names = list(WEIGHTS[kind])
    rows = _matrix([row for one in examples for row in one.rows], names)
    starts = np.cumsum([0, *(len(one.rows) for one in examples[:-1])])
    is_true, weight = np.array([one.is_true for one in examples]), np.array([one.weight for one in examples])

    def loss(weights: np.ndarray) -> np.ndarray:
        return -weight * log_expit(np.where(is_true, 1, -1) * np.maximum.reduceat(rows @ weights, starts))

    weights, held_out = _fitted(
        names, [one.source for one in examples], loss, CAPTION_PENALTY if kind == "caption" else PENALTY
    )
    is_said = np.array(
        [(_matrix(one.rows, names) @ own).max() > 0 for one, own in zip(examples, held_out, strict=True)]
    )
    found, false = (np.average(is_said[side], weights=weight[side]) for side in (is_true, ~is_true))
    _keep(kind, weights)
    return f"{kind}: {true} of {len(examples)} examples are true; {found:.0%} are found, and {false:.0%} of the others"


def _fit_tracks(clips: list[Clip]) -> str:
    """No track is labelled. Their probabilities have to add up to the number of people."""
    names, clips = list(WEIGHTS["track"]), [clip for clip in clips if clip.slowed == 1]
    if len(clips) < LEAST_CLIPS or len({clip.source for clip in clips}) < LEAST_SOURCES:
        return f"track: kept as it was, since it takes {LEAST_CLIPS} clips of {LEAST_SOURCES} groups"
    frames = [
        [
            _matrix(
                [track_features(one, frame) for one in frame.tracks if one.kind == "person" and not one.misses], names
            )
            for frame in clip.frames
        ]
        for clip in clips
    ]
    people = np.array([clip.labels.people for clip in clips])

    def count(weights: np.ndarray, own: list[np.ndarray]) -> float:
        return top_mean([expit(rows @ weights).sum() for rows in own], 0.5)

    def loss(weights: np.ndarray) -> np.ndarray:
        errors = np.log1p([count(weights, own) for own in frames]) - np.log1p(people)
        return 10 * np.sqrt(errors**2 + 0.01)

    weights, held_out = _fitted(names, [clip.source for clip in clips], loss)
    bands = [np.digitize(values, [0.5, 1.5, 2.5, 5.5]) for values in ([*map(count, held_out, frames)], people)]
    _keep("track", weights)
    return f"track: people are counted right in {np.mean(bands[0] == bands[1]):.0%} of {len(clips)} clips"
