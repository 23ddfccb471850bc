"""Seesay, Seesay without each stage and the stock decoder. Each runs once a video."""

from contextlib import nullcontext
from functools import cache
from pathlib import Path

import numpy as np

from benchmarks.quality.ablations import ABLATIONS
from benchmarks.rig.baseline import MAX_NEW_TOKENS, QUESTION, Baseline
from benchmarks.rig.cache import Answers, RememberingModels, digest
from benchmarks.rig.footage import pixels_at
from benchmarks.rig.incident_reports import Said
from benchmarks.rig.labels import Labelled, Sentence
from seesay_models.events import Captioned, Ended, Output
from seesay_models.models import Models
from seesay_models.options import ModelOptions
from seesay_models.runtime.network import Runtime

OURS, STOCK = "Seesay", "Stock decoder"


class Contestants:
    def __init__(self, folder: Path, without: list[str]) -> None:
        runtime = Runtime.start(ModelOptions())
        self.remembering = RememberingModels(Models(ModelOptions(), runtime), Answers(folder / "cache"))
        self._settings = {OURS: nullcontext} | {f"No {stage}": ABLATIONS[stage] for stage in without}
        self.methods = list(self._settings)
        self.costs: dict[str, list[tuple[float, float]]] = {method: [] for method in self._settings}
        source = runtime.folder.source(self.remembering.models.decoder_name)
        self._baseline = cache(lambda: Baseline(source, runtime.hardware))
        self._outputs: dict[tuple[str, str], list[Output]] = {}

    def ended(self, video: Labelled, method: str = OURS) -> list[Ended]:
        ends = (output for output in self._run(method, video) if isinstance(output, Ended))
        return sorted(ends, key=lambda end: end.number)

    def finals(self, method: str, video: Labelled) -> list[Sentence]:
        return [Sentence(end.start_s, end.end_s, end.text) for end in self.ended(video, method)]

    def said(self, method: str, video: Labelled) -> Said:
        """A final caption is timed as late as it can have been written."""
        late_s = self.remembering.models.lanes.options.still_s
        finals = [(min(final.end_s + late_s, video.duration_s), final.text) for final in self.finals(method, video)]
        return finals + [(one.t_s, one.text) for one in self._run(method, video) if isinstance(one, Captioned)]

    def stock(self, video: Labelled, times_s: list[float]) -> list[str]:
        tag = (self.remembering.models.decoder_name, QUESTION, MAX_NEW_TOKENS)
        return [
            self.remembering.answers.get(
                "stock", digest(tag, pixels), lambda pixels=pixels: self._baseline().caption(pixels), self._baseline
            )
            for pixels in pixels_at(video.video, times_s)
        ]

    def report_costs(self) -> None:
        for method, costs in self.costs.items():
            if costs:
                spent_s, video_s = np.sum(costs, 0)
                print(f"{method}: {spent_s / video_s:.2f} s in the models for a second of video, as first timed")

    def _run(self, method: str, video: Labelled) -> list[Output]:
        if (method, video.video) not in self._outputs:
            self.remembering.answers.spent_s.clear()
            with self._settings[method]():
                self._outputs[method, video.video] = self.remembering.caption(video.video)
            self.costs[method].append((self.remembering.answers.spent_s.total(), video.duration_s))
        return self._outputs[method, video.video]
