"""Captions a file or a camera in this process, with no server."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor

from tqdm import tqdm

from seesay.results import Length, TimedCaption, VideoResult, summarize
from seesay_client.frames import Frame
from seesay_client.video import Video
from seesay_models.events import Closed, Ended, Session
from seesay_models.live import LiveRunner, Report
from seesay_models.models import Models
from seesay_models.picture import Picture

WATCHED = Session("watched")


def caption_video(models: Models, video: Video, length: Length = Length.short) -> VideoResult:
    outputs = models.caption_unpaced(_with_progress(video))
    finals = sorted((output for output in outputs if isinstance(output, Ended)), key=lambda end: end.number)
    events = [
        TimedCaption(
            start_s=round(end.start_s, 3),
            end_s=round(end.end_s if end.end_s < video.last_frame_s else video.read_s, 3),
            text=end.text,
            confidence=end.confidence,
        )
        for end in finals
    ]
    return VideoResult(
        source=video.name,
        duration_s=round(video.read_s, 3),
        model=models.decoder_name,
        summary=summarize(events, length),
        events=events,
    )


def _with_progress(video: Video) -> Iterator[Picture]:
    total = round(video.stated_duration_s or 0) or None
    with tqdm(desc=video.name, total=total, unit="s", leave=False, disable=None) as progress:
        for frame in video.frames():
            progress.update(int(frame.t_s) - progress.n)
            yield Picture(*frame)


def watch_frames(models: Models, frames: Iterable[Frame], show: Callable[[Report], None]) -> None:
    """Returns after the last final caption, also when the source fails or the user interrupts."""

    def report(_: Session, content: Report) -> None:
        show(content)
        if isinstance(content, Closed):
            runner.stop()

    models.warm_up()
    runner = LiveRunner(models, report)
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(runner.run)
        try:
            for frame in frames:
                if running.done():
                    break
                runner.push(WATCHED, Picture(*frame))
        finally:
            runner.close(WATCHED)
            running.result()
