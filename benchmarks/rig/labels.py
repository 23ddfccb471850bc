"""Labelled videos: the benchmark's own sets, and ActivityNet Captions and YouCook2 annotation files."""

import json
from dataclasses import dataclass
from pathlib import Path

from benchmarks.rig.footage import half_of, items_of

SUFFIXES = (".mp4", ".mkv", ".webm", ".avi", ".mov")


@dataclass(frozen=True)
class Sentence:
    start_s: float
    end_s: float
    text: str


@dataclass(frozen=True)
class Labelled:
    name: str
    video: str
    duration_s: float
    sentences: list[Sentence]
    incident: str = ""
    incident_s: float = 0.0


def labelled_set(data: Path, name: str, half: str | None = None) -> list[Labelled]:
    return [
        Labelled(
            item["id"],
            item["video"],
            item["duration_s"],
            [Sentence(event["start_s"], event["end_s"], event["text"]) for event in item["events"]],
            next((one for one in ("fight", "fall") if item.get(one)), item.get("kind", "")),
            next((event["start_s"] for event in item["events"] if event.get("fall")), 0.0),
        )
        for item in (half_of(data, name, half) if half else items_of(data, name))
    ]


def annotated(annotations: Path, folder: Path) -> list[Labelled]:
    """Those of the file's videos that are in the folder, or under it, named by their YouTube id."""
    videos = {path.stem.removeprefix("v_"): path for path in folder.rglob("*") if path.suffix.lower() in SUFFIXES}
    content = json.loads(annotations.read_text("utf-8"))
    found = []
    for name, entry in content.get("database", content).items():
        if video := videos.get(name.removeprefix("v_")):
            if "annotations" in entry:  # YouCook2
                timed = [(step["segment"], step["sentence"]) for step in entry["annotations"]]
            else:
                timed = list(zip(entry["timestamps"], entry["sentences"], strict=True))
            sentences = [Sentence(*times_s, text.strip()) for times_s, text in timed]
            found.append(Labelled(name, str(video), entry["duration"], sentences))
    return found


def times_of(sentences: list[Sentence]) -> list[tuple[float, float]]:
    return [(sentence.start_s, sentence.end_s) for sentence in sentences]
