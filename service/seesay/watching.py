"""Captions a camera, or a file played as one, in this process, with no server."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor

from seesay_client.frames import Frame
from seesay_models.events import Closed, Session
from seesay_models.live import LiveRunner, Report
from seesay_models.models import Models
from seesay_models.picture import Picture

WATCHED = Session("watched")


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
