"""Captions a camera, or a file played as one, in this process, with no server."""

import logging
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor

from seesay_client.frames import LiveFrame
from seesay_models.events import Closed, Session
from seesay_models.live import LiveRunner, Report
from seesay_models.models import Models
from seesay_models.picture import Picture

log = logging.getLogger(__name__)

WATCHED = Session("watched")


def watch_frames(models: Models, frames: Iterable[LiveFrame], show: Callable[[Report], None]) -> None:
    """Returns after the last final caption, also when the source fails or the user interrupts."""

    def report(_: Session, content: Report) -> None:
        show(content)
        if isinstance(content, Closed):
            runner.stop()

    models.warm_up()
    runner, has_skipped = LiveRunner(models, report), False
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(runner.run)
        try:
            for frame in frames:
                if running.done():
                    break
                if frame.skipped and not has_skipped:
                    has_skipped = True
                    log.warning("Decoding is behind the camera, so frames are skipped. Its sub-stream costs less.")
                runner.push(WATCHED, Picture(frame.t_s, frame.pixels, key_frame=frame.key_frame), frame.skipped)
        finally:
            runner.close(WATCHED)
            running.result()
