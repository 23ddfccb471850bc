"""Whether captions follow the model, how few frames a server is sent, and a real server from end to end."""

import asyncio
import json
import tempfile
import time
from collections import Counter, defaultdict
from contextlib import aclosing
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import cv2
import numpy as np
import torch
from PIL import Image
from transformers import AutoModelForImageTextToText, AutoProcessor

from benchmarks.quality.captions import SETS
from benchmarks.quality.judging import Row, report_verdicts, write_for_review
from benchmarks.rig.cache import Answers, RememberingModels, digest
from benchmarks.rig.footage import machine, parser_with_data
from benchmarks.rig.labels import Labelled, labelled_set
from benchmarks.rig.loopback import receiver
from benchmarks.rig.running import TOKEN, running_service
from seesay.rewriter.repeats import Candidate, Repeats
from seesay.rewriter.rewriter import Rewriter
from seesay.rewriter.turns import Urgency
from seesay.settings import Settings
from seesay_client import Client, EventEnd
from seesay_models.captions.briefing import Briefing
from seesay_models.captions.description import tidied
from seesay_models.captions.event_writer import EventWriter
from seesay_models.captions.from_decoder import Written
from seesay_models.decoder.decoder import Prompt
from seesay_models.decoder.general import MAX_NEW_TOKENS, GeneralDecoder
from seesay_models.decoder.patches import View
from seesay_models.events import Analysed, Ended
from seesay_models.models import Models
from seesay_models.options import GPU_DECODER, ModelOptions
from seesay_models.picture import pixels_of
from seesay_models.runtime.network import Runtime
from seesay_models.runtime.samples import calibration_pixels

PARTS = ("tokens", "sent", "judged", "server")
FIXED_SETS = ("uca", "scenes", "falls", "fixed-camera")
DESCRIBED_EVENTS = 40
DESCRIPTIONS = Path(__file__).with_name("descriptions.json")
PATIENCE_S = 280


@dataclass(frozen=True, eq=False)
class Event:
    video: Labelled
    final: Ended
    briefing: Briefing
    candidate: Candidate


def events_of(video: Labelled, models: RememberingModels) -> list[Event]:
    records, events = defaultdict(list), []
    for output in models.caption(video.video, records=True):
        if isinstance(output, Analysed):
            records[output.number].append(output.record)
        elif isinstance(output, Ended) and (own := records[output.number]):
            candidate = Candidate.of(output.start_s, own, output.topic, output.facts)
            events.append(Event(video, output, Briefing.of_final(own, output), candidate))
    return events


def tokens() -> None:
    """Ours in one padded batch, and transformers' one prompt at a time."""
    runtime, pictures = Runtime.start(ModelOptions()), calibration_pixels()
    decoder, source = GeneralDecoder(GPU_DECODER, runtime), runtime.folder.source(GPU_DECODER)
    shown = [pictures[first : first + count] for first, count in ((0, 1), (1, 1), (2, 2), (0, 3))]
    prompts = [
        Prompt(one[0], further=one[1:]) for one in (decoder.encode([View(None, x) for x in own]) for own in shown)
    ]
    with patch.object(decoder.write, "_most", len(prompts)):
        ours = [answer.own.tokens for answer in decoder.write(prompts)]
    processor = AutoProcessor.from_pretrained(source)
    model = AutoModelForImageTextToText.from_pretrained(source, dtype=torch.float32)
    for own, prompt, written in zip(shown, prompts, ours, strict=True):
        turn = {"role": "user", "content": [*[{"type": "image"}] * len(own), {"type": "text", "text": prompt.question}]}
        text, images = processor.apply_chat_template([turn], add_generation_prompt=True), [*map(Image.fromarray, own)]
        inputs = processor(text=text, images=[images], do_image_splitting=False, return_tensors="pt")
        with runtime.hardware.torch_threads():
            stock = model.generate(**inputs, max_new_tokens=MAX_NEW_TOKENS, do_sample=False, use_cache=True)
        is_same = tuple(stock[0, inputs["input_ids"].shape[1] :].tolist()) == written
        print(f"{len(own)} pictures, {len(written)} tokens: {'the same' if is_same else 'DIFFERENT'}")


def sent(data: Path, models: RememberingModels) -> None:
    """Each video is a camera that has just been added. A close view counts as a frame."""
    columns = ("seconds", "events", "sent", "frames", "falls and fires", "of those, sent")
    print(f"\n| Set | {' | '.join(columns)} | Frames a second |\n|{' --- |' * 8}")
    tallies = {name: Counter[str]() for name in (*FIXED_SETS, "all")}
    for name in FIXED_SETS:
        for video in labelled_set(data, name):
            events, repeats = events_of(video, models), Repeats(Settings().rewriter_repeat_s)
            chosen = [one.briefing for one in events if repeats.urgency(one.candidate) is not None]
            times_s = [still.t_s for briefing in chosen for still in briefing.stills]
            is_incident = video.incident in ("fall", "fire")
            is_shown = is_incident and any(t_s > video.incident_s for t_s in times_s)
            counts = video.duration_s, len(events), len(chosen), len(times_s), is_incident, is_shown
            for tally in (tallies[name], tallies["all"]):
                tally.update(dict(zip(columns, counts, strict=True)))
    for name, tally in tallies.items():
        cells = " | ".join(f"{tally[one]:.0f}" for one in columns)
        print(f"| {name} | {cells} | {tally['frames'] / tally['seconds']:.3f} |")


def write_to_describe(events: list[Event], folder: Path) -> None:
    """Just what a server is sent. The answers go into descriptions.json, as `text`."""
    folder.mkdir(parents=True, exist_ok=True)
    asked = []
    for number, event in enumerate(
        events[at] for at in sorted(np.random.default_rng(1).permutation(len(events))[:DESCRIBED_EVENTS])
    ):
        names = [f"{number}-{at}.png" for at in range(len(event.briefing.stills))]
        for name, jpeg in zip(names, event.briefing.jpegs, strict=True):
            cv2.imwrite(str(folder / name), pixels_of(jpeg)[..., ::-1])
        times = {"start_s": round(event.final.start_s, 1), "end_s": round(event.final.end_s, 1)}
        asked.append(
            {"video": event.video.name, **times, "pictures": names, "question": event.briefing.asking_what_happens()}
        )
    (folder / "questions.json").write_text(json.dumps(asked, indent=1))


def through_server(model: str, url: str, event: Event) -> str:
    async def ask() -> str:
        rewriter = Rewriter(Settings(rewriter_url=url, rewriter_model=model, rewriter_timeout_s=PATIENCE_S))
        async with aclosing(rewriter.server):
            rewording = await rewriter.describe(event.briefing, Urgency.USUAL)
        return (rewording and rewording.text) or event.final.text

    return asyncio.run(ask())


def nearest(events: list[Event], start_s: float, end_s: float) -> Event:
    return min(events, key=lambda one: abs(one.final.start_s - start_s) + abs(one.final.end_s - end_s))


def judged(videos: dict[str, Labelled], models: RememberingModels, servers: dict[str, str], folder: Path) -> None:
    """Every event is sent, whether a repeat or not."""
    larger = RememberingModels(Models(ModelOptions(decoder=GPU_DECODER)), models.answers)

    def as_server(text: str, event: Event) -> str:
        with receiver(lambda _: (200, json.dumps({"choices": [{"message": {"content": text}}]}).encode())) as server:
            return through_server("described", server.url, event)

    def as_decoder(text: str, event: Event) -> str:
        with (
            patch.object(models.models, "describes_events", True),
            patch.multiple(models.models.decoder, encode=list, write=list),
            patch.object(EventWriter, "sentences", lambda _, answer, frame: [Written(text, frame)]),
        ):
            return again(models, event)

    def again(others: RememberingModels, event: Event) -> str:
        return nearest(events_of(event.video, others), event.final.start_s, event.final.end_s).final.text

    def asked(name: str, event: Event) -> str:
        key = digest(name, *event.briefing.jpegs, event.briefing.asking_what_happens())
        return models.answers.get("server", key, lambda: through_server(name, servers[name], event))

    rows = []
    for described in json.loads(DESCRIPTIONS.read_text())["events"]:
        events, text = events_of(videos[described["video"]], models), described["text"]
        event = nearest(events, described["start_s"], described["end_s"])
        texts = {
            "256M as the decoder": event.final.text,
            "500M as the decoder": again(larger, event),
            **{f"{Path(name).name} behind the server": asked(name, event) for name in servers},
            "The descriptions themselves": tidied(text),
            "Descriptions behind the server": as_server(text, event),
            "Descriptions as the decoder": as_decoder(text, event),
        }
        rows.append(Row(event.video, event.final, texts, any(one.final.start_s == event.final.end_s for one in events)))
    report_verdicts(rows, write_for_review(rows, folder))


def end_to_end(model: str, url: str, video: Labelled) -> None:
    variables = {
        "SEESAY_REWRITER_URL": url,
        "SEESAY_REWRITER_MODEL": model,
        "SEESAY_REWRITER_TIMEOUT_S": f"{PATIENCE_S}",
    }
    with tempfile.TemporaryDirectory() as folder, running_service(Path(folder), **variables) as service:
        api, client = service.api(), Client(service.url, TOKEN)
        for final in [one for one in client.caption(video.video, stream="live") if isinstance(one, EventEnd)]:
            until = time.monotonic() + PATIENCE_S
            while (now := api.get(f"events/{final.event_id}").json())[
                "worded_by"
            ] != "model" and time.monotonic() < until:
                time.sleep(0.5)
            print(f"Live, by {now['worded_by']}: {now['text']} (Seesay: {now['original_text']})")
        clip = client.caption_clip(video.video)
        print(*(f"Upload, by {one.worded_by}: {one.text}" for one in clip.events), sep="\n")
        print(
            f"Summary, by {clip.worded_by}: {clip.summary}", clip.warning or "", api.get("service").json()["rewriter"]
        )


def main() -> None:
    parser = parser_with_data(__doc__)
    parser.add_argument("--parts", nargs="+", choices=(*PARTS, "describe"), default=PARTS)
    parser.add_argument("--servers", nargs="*", default=[], metavar="MODEL=URL", help="real ones, on loopback")
    parser.add_argument("--output", type=Path, default=Path("benchmark-results"), help="for the cache and the page")
    arguments = parser.parse_args()
    data, parts, servers = arguments.data, arguments.parts, dict(one.split("=", 1) for one in arguments.servers)
    videos = {video.name: video for name in SETS for video in labelled_set(data, name, "test")}
    print(machine())
    if "tokens" in parts:
        tokens()
    if {"sent", "describe", "judged"} & {*parts}:
        models = RememberingModels(Models(ModelOptions(briefs_server=True)), Answers(arguments.output / "cache"))
    if "sent" in parts:
        sent(data, models)
    if "describe" in parts:
        write_to_describe(
            [one for video in videos.values() for one in events_of(video, models)], arguments.output / "describe"
        )
    if "judged" in parts:
        judged(videos, models, servers, arguments.output / "larger")
    for model, url in servers.items() if "server" in parts else ():
        end_to_end(model, url, labelled_set(data, "falls")[0])


if __name__ == "__main__":
    main()
