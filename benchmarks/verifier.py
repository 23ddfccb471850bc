"""Fits the verifier's weights on claims.toml, and scores each fit leaving each source video out."""

import json
import tomllib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit

from benchmarks.cache import Answers, RememberingModels
from benchmarks.footage import half_of, parser_with_data
from seesay_models.captions import captioner, verify
from seesay_models.captions.analysis import Analysis
from seesay_models.captions.caption import Caption
from seesay_models.captions.evidence import Evidence
from seesay_models.captions.from_memory import incident_features, is_lying
from seesay_models.captions.groups import Group, is_real, top_mean, track_features, travel_features
from seesay_models.models import Models
from seesay_models.options import ModelOptions

LABELS = tomllib.loads(Path(__file__).with_name("claims.toml").read_text())
# A fall played this much slower is someone lying down.
SLOWED = 5
JUST_LANDED_S, LONG_DOWN_S = 1.0, 4.0
TRAVELLING = {"walking", "running", "stairs", "cycling", "motorcycling"}
# Each weight's square costs this much. The captions' labels are the roughest.
PENALTY, CAPTION_PENALTY = 0.03, 0.3
MISSED_FALL_COST = 6
# With so few examples, a weight is held to the sign that it is known to have.
AGAINST = {"travel", "unexplained", "rival"}


@dataclass
class Clip:
    source: str
    people: int
    tag: str
    mixed: bool = False
    until_s: float = np.inf
    landed_s: float = np.inf
    ends: str = ""
    slowed: float = 1
    frames: list[Evidence] = field(default_factory=list)
    finals: list[Caption] = field(default_factory=list)

    def tag_at(self, frame: Evidence) -> str | None:
        t_s = frame.t_s / self.slowed
        return self.tag if t_s <= self.until_s else self.ends if t_s >= self.landed_s else None


class Example(NamedTuple):
    source: str
    rows: list[dict[str, float]]
    """The claim holds if it does in any of them."""
    is_true: bool
    weight: float = 1.0


def watched(data: Path, remembering: RememberingModels) -> list[Clip]:
    def conclude(analysis: Analysis, recalls: list) -> None:
        real_conclude(analysis, recalls)
        clips[-1].frames.append(analysis.evidence)

    def learn(_: object, caption: Caption, written: object) -> None:
        clips[-1].finals.append(caption)

    clips, real_conclude = list[Clip](), Analysis.conclude
    with patch.object(Analysis, "conclude", conclude), patch.object(captioner.Writer, "learn", learn):
        for name, labels in LABELS.items():
            for item in half_of(data, name, "tuning"):
                for slowed in (1, SLOWED) if "landed_s" in labels[item["id"]] else (1,):
                    clips.append(Clip(f"{name} {item.get('group', item['id'])}", **labels[item["id"]], slowed=slowed))
                    remembering.caption(item["video"], slowed)
    return clips


def travel_examples(clips: list[Clip]) -> Iterator[Example]:
    for clip in clips:
        for frame in clip.frames if not (clip.mixed or clip.tag == "fighting" or clip.slowed > 1) else ():
            people = [one for one in frame.tracks if one.kind == "person" and is_real(one, frame) > 0.5]
            rows = [travel_features(one) for one in people if one.motion.speed is not None]
            if rows and clip.tag_at(frame) and not (frame.at_rest or frame.camera_moves):
                is_travelling = clip.tag_at(frame) in TRAVELLING
                yield Example(clip.source, rows, is_travelling, (3 if is_travelling else 6) / len(clip.frames))


def fight_examples(clips: list[Clip]) -> Iterator[Example]:
    for clip in clips:
        people = Group.of(
            "person", [replace(frame) for frame in clip.frames]
        )  # which forgets the earlier weights' work
        rows = [incident_features("fighting", people, end) for end in range(len(clip.frames))]
        yield Example(clip.source, rows, clip.tag == "fighting")


def fall_examples(clips: list[Clip]) -> Iterator[Example]:
    for clip in (clip for clip in clips if clip.tag != "fighting"):
        lying = [frame for frame in clip.frames if is_lying(frame) > 0.3]
        has_fallen = clip.slowed == 1 and clip.landed_s < np.inf
        soon = [frame for frame in lying if has_fallen and clip.until_s < frame.t_s <= clip.landed_s + JUST_LANDED_S]
        others = [
            frame for frame in lying if not (has_fallen and clip.until_s < frame.t_s < clip.landed_s + LONG_DOWN_S)
        ]
        for frames, is_fall in ((soon, True), (others, False)):
            if frames:
                yield Example(
                    clip.source,
                    [{"suddenness": frame.suddenness} for frame in frames],
                    is_fall,
                    MISSED_FALL_COST if is_fall else 1,
                )


def concept_examples(clips: list[Clip]) -> Iterator[Example]:
    for clip in (clip for clip in clips if clip.tag != "fighting" and clip.slowed == 1):
        for frame in (frame for frame in clip.frames if clip.tag_at(frame)):
            for name in ("down", "lying", "sitting", "stairs", "cycling"):
                is_true = clip.tag_at(frame) == name
                yield Example(clip.source, [{"score": frame.scores[name]}], is_true, 1 / len(clip.frames))


def caption_examples(clips: list[Clip]) -> Iterator[Example]:
    """A caption is good if it tells the clip's tag, of about as many people, and of no other incident."""
    for clip in (clip for clip in clips if clip.slowed == 1):
        for caption in (caption for caption in clip.finals if caption.told):
            told, people = {claim.tag for claim in caption.told}, caption.facts.counts.get("person", 0)
            allowed = {"fall", clip.ends} if clip.ends else {"down"} if clip.tag == "fighting" else set()
            is_told = (
                bool(told & {clip.tag, *allowed - {"down"}})
                and not told & {"fighting", "fall", "down"} - {clip.tag} - allowed
            )
            is_counted = clip.tag == "fighting" or abs(people - clip.people) <= 0.5 * clip.people
            yield Example(clip.source, [caption.features], is_told and is_counted)


def _matrix(rows: list[dict[str, float]], names: list[str]) -> np.ndarray:
    return np.array([[row.get(name, 1.0) for name in names] for row in rows]).reshape(-1, len(names))


def fitted(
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


def fit_claims(kind: str, examples: list[Example]) -> np.ndarray:
    names = list(verify.WEIGHTS[kind])
    rows = _matrix([row for one in examples for row in one.rows], names)
    starts = np.cumsum([0, *(len(one.rows) for one in examples[:-1])])
    is_true, weight = np.array([one.is_true for one in examples]), np.array([one.weight for one in examples])

    def loss(weights: np.ndarray) -> np.ndarray:
        return -weight * log_expit(np.where(is_true, 1, -1) * np.maximum.reduceat(rows @ weights, starts))

    weights, held_out = fitted(
        names, [one.source for one in examples], loss, CAPTION_PENALTY if kind == "caption" else PENALTY
    )
    is_said = np.array(
        [(_matrix(one.rows, names) @ own).max() > 0 for one, own in zip(examples, held_out, strict=True)]
    )
    found, false = (np.average(is_said[side], weights=weight[side]) for side in (is_true, ~is_true))
    print(f"| {kind} | {is_true.sum()} of {len(examples)} true | {found:.0%} found, {false:.0%} of the others |")
    return weights


def fit_tracks(clips: list[Clip]) -> np.ndarray:
    """No track is labelled. Their probabilities have to add up to the number of people."""
    names, clips = list(verify.WEIGHTS["track"]), [clip for clip in clips if clip.slowed == 1]
    frames = [
        [
            _matrix(
                [track_features(one, frame) for one in frame.tracks if one.kind == "person" and not one.misses], names
            )
            for frame in clip.frames
        ]
        for clip in clips
    ]
    people = np.array([clip.people for clip in clips])

    def count(weights: np.ndarray, own: list[np.ndarray]) -> float:
        return top_mean([expit(rows @ weights).sum() for rows in own], 0.5)

    def loss(weights: np.ndarray) -> np.ndarray:
        errors = np.log1p([count(weights, own) for own in frames]) - np.log1p(people)
        return 10 * np.sqrt(errors**2 + 0.01)

    weights, held_out = fitted(names, [clip.source for clip in clips], loss)
    bands = [np.digitize(values, [0.5, 1.5, 2.5, 5.5]) for values in ([*map(count, held_out, frames)], people)]
    print(f"| track | {len(clips)} clips | {np.mean(bands[0] == bands[1]):.0%} counted right |")
    return weights


def main() -> None:
    parser = parser_with_data(__doc__)
    parser.add_argument("--output", type=Path, default=Path("benchmark-results"), help="for the cache")
    arguments = parser.parse_args()
    remembering = RememberingModels(Models(ModelOptions()), Answers(arguments.output / "cache"))

    def keep(kind: str, weights: np.ndarray) -> None:
        verify.WEIGHTS[kind] = dict(zip(verify.WEIGHTS[kind], weights.round(2).tolist(), strict=True))

    print("| Claim | Examples | Leaving each source video out |\n| --- | --- | --- |")
    clips = watched(arguments.data, remembering)
    keep("track", fit_tracks(clips))
    kinds = {"travel": travel_examples, "concept": concept_examples, "fighting": fight_examples, "fall": fall_examples}
    for kind, examples in kinds.items():
        keep(kind, fit_claims(kind, list(examples(clips))))
    keep("caption", fit_claims("caption", list(caption_examples(watched(arguments.data, remembering)))))
    verify.WEIGHTS_FILE.write_text(json.dumps(verify.WEIGHTS, indent=1) + "\n")


if __name__ == "__main__":
    main()
