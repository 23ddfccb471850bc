"""Captions a file, for the command line and for uploads alike."""

from collections.abc import Callable, Iterator
from importlib.metadata import version

from seesay.facts import SeenInClip, fields_of
from seesay_client.clips import Chapter, ClipRequest, ProminentObject, TimedCaption, VideoResult
from seesay_client.video import Video
from seesay_models.clips.chapters import chapters_of
from seesay_models.clips.prominent import appearances
from seesay_models.clips.recording import caption_recording
from seesay_models.clips.summary import SENTENCES, Summarizer
from seesay_models.clips.told import Passage, Told, Wording
from seesay_models.events import Ended
from seesay_models.live.unpaced import caption_unpaced
from seesay_models.models import Models
from seesay_models.picture import Picture
from seesay_models.scene.names import word_for

Report = Callable[[float], None]
"""Is told the share that is done."""

# A file's stated duration can be wrong, and the summary is still to come.
ALMOST_DONE = 0.99


def passages_of(models: Models, video: Video, report: Report) -> list[Passage]:
    pictures = (Picture(*frame) for frame in video.frames())
    return caption_recording(models, pictures, lambda: video.read_s, lambda done_s: report(_share(done_s, video)))


def caption_video(models: Models, video: Video, request: ClipRequest, report: Report) -> VideoResult:
    return result_of(models, video, request, passages_of(models, video, report))


def seen_in(passages: list[Passage]) -> list[SeenInClip]:
    return [SeenInClip(_timed_of(event), event.records) for passage in passages for event in passage.events]


def result_of(models: Models, video: Video, request: ClipRequest, passages: list[Passage]) -> VideoResult:
    summarizer = Summarizer(models.joint_decoder, models.embedder)
    told = [event for passage in passages for event in passage.events]
    events = [_timed_of(event) for event in told]
    result = _result(models, video, summarizer.summarize(passages, request.length).text, events, request)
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
    return result


def caption_as_live(models: Models, video: Video, request: ClipRequest, report: Report) -> VideoResult:
    """Its summary is the captions that hold for longest and most surely, in the order in which they first came."""

    def pictures() -> Iterator[Picture]:
        for frame in video.frames():
            report(_share(frame.t_s, video))
            yield Picture(*frame)

    finals = sorted(
        (one for one in caption_unpaced(models, pictures()) if isinstance(one, Ended)), key=lambda end: end.start_s
    )
    events, weights = [], dict[str, float]()
    for end in finals:
        end_s = end.end_s if end.end_s < video.last_frame_s else video.read_s
        events.append(_timed(end.start_s, end_s, end, end.confidence))
        weights[end.text] = weights.get(end.text, 0) + (end_s - end.start_s) * end.confidence
    chosen = sorted(weights, key=weights.__getitem__, reverse=True)[: SENTENCES[request.length]]
    return _result(models, video, " ".join(text for text in weights if text in chosen), events, request)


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


def _result(
    models: Models, video: Video, summary: str, events: list[TimedCaption], request: ClipRequest
) -> VideoResult:
    best = sorted(events, key=lambda event: -event.score)[: request.top]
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
