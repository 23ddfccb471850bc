"""Captions a camera, or a file played as one, in this process, with no server."""

import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from seesay.ingest.soundtrack import Soundtrack
from seesay_client.video import Video, played
from seesay_models.boundaries.gate import ChangeGate
from seesay_models.errors import ModelError
from seesay_models.events import Close, Closed, DecodedPicture, Failed, Session, Sound
from seesay_models.live.hearing import Hearing
from seesay_models.live.lanes import Lanes
from seesay_models.live.runner import LiveRunner, Report
from seesay_models.models import Models

log = logging.getLogger(__name__)

WATCHED = Session("watched")


def watch_source(models: Models, source: str, show: Callable[[Report], None], speech: bool = False) -> None:
    """Returns after the last final caption, also when the source fails or the user interrupts."""

    def report(_: Session, content: Report) -> None:
        show(content)
        failures.extend([content.reason] if isinstance(content, Failed) else [])
        if isinstance(content, Closed):
            runner.stop()

    models.warm_up()
    hearing, video = Hearing(models, report), Video(source)
    runner, gate, failures, has_skipped = LiveRunner(models, hearing.pass_on), ChangeGate(), list[str](), False
    if speech and (track := video.audio_track) and track.codec_context:
        soundtrack = Soundtrack(lambda t_s, samples: hearing.receive(Sound(WATCHED, t_s, samples)))
        video.on_sound = partial(soundtrack.add_beside, video)
    elif speech:
        log.warning("%s has no sound that can be decoded.", video.name)
    lanes = Lanes(models.lanes, runner.receive)
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(runner.run)
        try:
            for frame in played(video, gate.admits):
                if running.done() or failures:
                    break
                if frame.skipped and not has_skipped:
                    has_skipped = True
                    log.warning("Decoding is behind the camera, so frames are skipped. Its sub-stream costs less.")
                if not frame.is_repeat:
                    lanes.step([DecodedPicture(WATCHED, gate.picture(frame.t_s, frame.pixels, (), frame.key_frame))])
        finally:
            lanes.step([*(DecodedPicture(WATCHED, last) for last in gate.closing()), Close(WATCHED)])
            running.result()
    if failures:
        raise ModelError(f"Captioning failed: {failures[0]}")
