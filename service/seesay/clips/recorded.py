"""Captions a file, for the command line and for uploads alike."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from importlib.metadata import version

from seesay.clips.transcript import Transcript
from seesay.facts import CaptionedVideo, SeenInClip, fields_of
from seesay_client.clips import SENTENCES, Chapter, ClipRequest, ProminentObject, TimedCaption, VideoResult
from seesay_client.video import Video
from seesay_models.captions.briefing import Briefing
from seesay_models.captions.captioner import Captioner
from seesay_models.clips.chapters import chapters_of
from seesay_models.clips.prominent import appearances
from seesay_models.clips.recording import caption_recording
from seesay_models.clips.summary import Summarizer
from seesay_models.clips.told import Passage, Told, Wording
from seesay_models.events import Analysed, Ended, Output
from seesay_models.live.unpaced import follow_unpaced
from seesay_models.models import Models
from seesay_models.picture import Picture
from seesay_models.records import FrameRecord
from seesay_models.scene.names import word_for

Report = Callable[[float], None]
"""Is told the share that is done."""

# A file's stated duration can be wrong, and the summary is still to come.
ALMOST_DONE = 0.99


def passages_of(models: Models, video: Video, report: Report) -> list[Passage]:
    pictures = (Picture(*frame) for frame in video.frames())
    return caption_recording(models, pictures, lambda: video.read_s, lambda done_s: report(_share(done_s, video)))


def caption_video(models: Models, video: Video, request: ClipRequest, report: Report) -> CaptionedVideo:
    with Transcript(models, video) as transcript:
        return transcript.added_to(_summed_up(models, video, request, passages_of(models, video, report)))


def seen_in(passages: list[Passage]) -> list[SeenInClip]:
    events = (event for passage in passages for event in passage.events)
    return [SeenInClip(_timed_of(event), event.records, event.topic, event.briefing) for event in events]


def _summed_up(models: Models, video: Video, request: ClipRequest, passages: list[Passage]) -> CaptionedVideo:
    summarizer = Summarizer(models)
    told = [event for passage in passages for event in passage.events]
    seen = seen_in(passages)
    summary = summarizer.summarize(passages, request.length, SENTENCES[request.length]).text
    result = _result(models, video, summary, seen, request)
    result.objects = [
        ProminentObject(
            name=word_for(one.name),
            start_s=round(one.start_s, 3),
            end_s=round(one.end_s, 3),
            prominence=round(one.prominence, 4),
        )
        for one in appearances(told)
    ]
    chapters = chapters_of(passages, video.read_s)
    edges_s = [0, *(round(chapter[0].events[0].start_s, 3) for chapter in chapters[1:]), result.duration_s]
    result.chapters = [
        Chapter(start_s=start_s, end_s=end_s, summary=summarizer.summarize(chapter, "short").text)
        for chapter, start_s, end_s in zip(chapters, edges_s, edges_s[1:], strict=False)
    ]
    return CaptionedVideo(result, seen)


def caption_as_live(models: Models, video: Video, request: ClipRequest, report: Report) -> CaptionedVideo:
    """Its summary is the captions that hold for longest and most surely, in the order in which they first came."""
    shown, finals = defaultdict[int, list[FrameRecord]](list), list[tuple[Ended, list[FrameRecord], Briefing | None]]()

    def pictures() -> Iterator[Picture]:
        for frame in video.frames():
            report(_share(frame.t_s, video))
            yield Picture(*frame)

    def note(output: Output) -> None:
        if isinstance(output, Analysed) and models.briefs_server:
            shown[output.number].append(output.record)
        elif isinstance(output, Ended):
            records = shown.pop(output.number, [])
            briefing = Briefing.of_final(records, output) if records else None
            finals.append((output, [one.without_pictures() for one in records], briefing))

    with Transcript(models, video) as transcript:
        follow_unpaced(models, pictures(), Captioner(models, note))
        return transcript.added_to(_of_finals(models, video, request, finals))


def _of_finals(
    models: Models, video: Video, request: ClipRequest, finals: list[tuple[Ended, list[FrameRecord], Briefing | None]]
) -> CaptionedVideo:
    seen, weights = [], dict[str, float]()
    for end, records, briefing in sorted(finals, key=lambda final: final[0].start_s):
        end_s = end.end_s if end.end_s < video.last_frame_s else video.read_s
        seen.append(SeenInClip(_timed(end.start_s, end_s, end, end.confidence), records, end.topic, briefing))
        weights[end.text] = weights.get(end.text, 0) + (end_s - end.start_s) * end.confidence
    chosen = sorted(weights, key=weights.__getitem__, reverse=True)[: SENTENCES[request.length]]
    summary = " ".join(text for text in weights if text in chosen)
    return CaptionedVideo(_result(models, video, summary, seen, request), seen)


def _share(done_s: float, video: Video) -> float:
    return min(ALMOST_DONE, float(done_s) / video.expected_duration_s) if video.expected_duration_s else 0.0


def _timed_of(event: Told) -> TimedCaption:
    return _timed(event.start_s, event.end_s, event.selected, event.score)


def _timed(start_s: float, end_s: float, caption: Wording | Ended, score: float) -> TimedCaption:
    return TimedCaption(
        start_s=round(start_s, 3),
        end_s=round(end_s, 3),
        text=caption.text,
        confidence=round(caption.confidence, 2),
        score=round(score, 2),
        **fields_of(caption.facts),
    )


def _result(models: Models, video: Video, summary: str, seen: list[SeenInClip], request: ClipRequest) -> VideoResult:
    best = sorted((one.caption for one in seen), key=lambda event: -event.score)[: request.top]
    return VideoResult(
        source=video.name,
        duration_s=round(video.read_s, 3),
        version=version("seesay"),
        model=models.decoder_name,
        summary=summary,
        events=sorted(best, key=lambda event: event.start_s),
        objects=[],
        chapters=[],
        warning=video.warning,
    )
