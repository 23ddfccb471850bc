"""A page of frames with captions to read, and sheets on which a judge labels captions without knowing whose."""

import itertools
import json
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import cv2
import jinja2
import numpy as np

from benchmarks.quality.intervals import paired_interval
from benchmarks.rig.cache import digest
from benchmarks.rig.footage import pixels_at
from benchmarks.rig.labels import Labelled
from seesay_models.events import Ended
from seesay_models.picture import resize

SHEET_ROWS, SHEET_COLUMNS, FRAME_WIDTH = 3, 3, 440
# The last frame shows how the event ended up.
AFTER_END_S = 0.4
VERDICTS = ("good", "miss", "false")
CONFIDENCE_BANDS = (0, 0.5, 0.75, 1.01)
# By the least number in each.
HEAD_COUNTS = {"none": 0, "one": 1, "two": 2, "a few": 3, "many": 6}
VAGUE = re.compile(r"\bin view\b|^Something moves|is recognised")
INSTRUCTIONS = """Each sheet shows nine frames of one event, in reading order, with their times. Label each caption:
- "false" if the frames contradict something that it states, or give no support for it;
- "good" if it is true and tells the main thing: who, about how many, doing what. If nothing happens, what is there;
- "miss" if it is true and misses the main thing, or is too vague to tell it.
Answer each sheet's "-people" id with how many people are in view: "none", "one", "two", "a few" (3 to 5) or "many".
Write a JSON object from each id to its answer, as verdicts*.json in this folder."""
PAGE = jinja2.Template(
    """<!doctype html><meta charset="utf-8"><title>Seesay's captions</title>
<style>body{font:16px system-ui;margin:2em} section{display:flex;gap:1.5em;margin-bottom:2em} img{width:55%}
section>div{flex:1} td{padding:.2em .5em;vertical-align:top} .false{color:#b00} .good{color:#070}</style>
{% for row in rows %}<section><img src="sheets/{{ row.key }}.png" loading="lazy" alt="The event's frames"><div>
<h3>{{ row.video.name }}, {{ "%.1f" % row.event.start_s }} to {{ "%.1f" % row.event.end_s }} s</h3><table>
{% for method, text in row.captions.items() %}{% if loop.first or text != row.event.text %}
<tr><td>{{ method }}<td class="{{ verdicts.get(row.id_of(text), '') }}">{{ text }}{% endif %}{% endfor %}
<tr><td>Confidence<td>{{ row.event.confidence }}</table></div></section>{% endfor %}""",
    autoescape=True,
)


@dataclass(frozen=True)
class Row:
    video: Labelled
    event: Ended
    captions: dict[str, str]
    """By method, Seesay's first."""
    ends_at_once: bool
    """Whether another event starts where it ends."""

    @property
    def key(self) -> str:
        return digest(self.video.name, round(self.event.start_s, 1), round(self.event.end_s, 1))[:6]

    @property
    def people_id(self) -> str:
        return f"{self.key}-people"

    def id_of(self, text: str) -> str:
        return f"{self.key}-{digest(text)[:4]}"


def write_for_review(rows: list[Row], folder: Path) -> dict[str, str]:
    """Returns the verdicts so far. Only captions that have none are asked about."""
    judged = folder / "judge"
    for made in (folder / "sheets", judged):
        made.mkdir(parents=True, exist_ok=True)
    verdicts: dict[str, str] = {}
    for file in sorted(judged.glob("verdicts*.json")):
        verdicts |= json.loads(file.read_text())
    questions = {}
    for row in rows:
        if not (sheet := folder / f"sheets/{row.key}.png").exists():
            cv2.imwrite(str(sheet), _sheet(row)[..., ::-1])
        # The ids are hashes, so their order says nothing of the methods.
        asked = sorted((row.id_of(text), text) for text in row.captions.values() if text)
        asked = [one for one in [*asked, (row.people_id, "How many people?")] if one[0] not in verdicts]
        questions |= {f"../sheets/{sheet.name}": dict(asked)} if asked else {}
    (judged / "questions.json").write_text(json.dumps(dict(sorted(questions.items())), indent=1))
    (judged / "README.txt").write_text(INSTRUCTIONS)
    (folder / "index.html").write_text(PAGE.render(rows=rows, verdicts=verdicts), "utf-8")
    return verdicts


def report_verdicts(rows: list[Row], verdicts: dict[str, str]) -> None:
    """A method that has no event at that time misses the point."""
    verdicts = verdicts | {row.id_of(""): "miss" for row in rows}
    labels = {method: [verdicts.get(row.id_of(row.captions[method])) for row in rows] for method in rows[0].captions}
    ours = next(iter(labels.values()))
    names = sorted({row.video.name for row in rows})

    def lead(given: list[str | None], verdict: str) -> str:
        tallies = [
            [
                [label == verdict for row, label in zip(rows, side, strict=True) if row.video.name == name]
                for name in names
            ]
            for side in (given, ours)
        ]
        return paired_interval(lambda parts: 100 * np.concatenate(parts).mean(), *tallies)

    print(f"\n| {len(rows)} final captions | Good | Miss | False | Not judged | Good, against Seesay's (95%) "
          "| False, likewise |\n| --- | --- | --- | --- | --- | --- | --- |")  # fmt: skip
    for method, given in labels.items():
        counts = Counter(given)
        leads = ["" if given is ours or counts[None] else lead(given, verdict) for verdict in ("good", "false")]
        print(f"| {method} | {' | '.join([*(str(counts[verdict]) for verdict in (*VERDICTS, None)), *leads])} |")
    for low, high in itertools.pairwise(CONFIDENCE_BANDS):
        band = Counter(label for row, label in zip(rows, ours, strict=True) if low <= row.event.confidence < high)
        print(
            f"Confidence {low:.2f} to {min(high, 1):.2f}: {band['good']} good, {band['false']} false of {band.total()}"
        )
    counted = sum(verdicts.get(row.people_id) == head_count(row.event.facts.counts.get("person", 0)) for row in rows)
    print(f"People counted right in {counted}; {sum(bool(VAGUE.search(row.event.text)) for row in rows)} are vague")


def head_count(people: int) -> str:
    return [name for name, least in HEAD_COUNTS.items() if people >= least][-1]


def _sheet(row: Row) -> np.ndarray:
    last_s = row.event.end_s + (-0.1 if row.ends_at_once else AFTER_END_S)
    times_s = np.linspace(row.event.start_s, last_s, SHEET_ROWS * SHEET_COLUMNS)
    frames = []
    for t_s, pixels in zip(times_s, pixels_at(row.video.video, times_s), strict=True):
        scaled = resize(pixels, FRAME_WIDTH, FRAME_WIDTH * pixels.shape[0] // pixels.shape[1])
        framed = cv2.copyMakeBorder(scaled, 20, 0, 0, 4, cv2.BORDER_CONSTANT, value=(255,) * 3)
        frames.append(cv2.putText(framed, f"{t_s:.1f} s", (2, 15), cv2.FONT_HERSHEY_SIMPLEX, 0.5, (0,) * 3))
    return np.vstack(
        [np.hstack(frames[first : first + SHEET_COLUMNS]) for first in range(0, len(frames), SHEET_COLUMNS)]
    )
