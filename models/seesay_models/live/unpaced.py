"""The live pipeline with all the time it wants: it sees no future frame, and drops none."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from seesay_models import pipeline
from seesay_models.boundaries.decode_points import DecodePoints, MotionEnded, Offer
from seesay_models.boundaries.gate import admitted
from seesay_models.captions.captioner import Captioner
from seesay_models.events import Analysed, InView, Output
from seesay_models.models import Models
from seesay_models.picture import Picture

Item = TypeVar("Item")

MOST_AHEAD = 16


def follow_unpaced(models: Models, pictures: Iterable[Picture], captioner: Captioner) -> None:
    # Reading and the lane hear nothing from the captions, so running them ahead changes no result.
    with (
        ThreadPoolExecutor(1) as reader,
        ThreadPoolExecutor(1, initializer=models.hardware.limit_library_threads) as lane,
    ):
        for offer in _ahead(_offers(models.lanes.decode_points(), _ahead(admitted(pictures), reader)), lane):
            if isinstance(offer, MotionEnded):
                captioner.end(offer)
            else:
                pipeline.offer(models, {captioner: offer})


def caption_unpaced(
    models: Models, pictures: Iterable[Picture], *, records: bool = False, stream: str | None = None
) -> list[Output]:
    outputs: list[Output] = []

    def keep(output: Output) -> None:
        if records or not isinstance(output, Analysed | InView):
            outputs.append(output)

    follow_unpaced(models, pictures, Captioner(models, keep, stream))
    return outputs


def _offers(points: DecodePoints, pictures: Iterable[Picture]) -> Iterator[Offer]:
    for picture in pictures:
        yield from points.observe(picture)
    yield from points.finish()


def _ahead(items: Iterator[Item], thread: ThreadPoolExecutor) -> Iterator[Item]:
    coming = deque(thread.submit(next, items, None) for _ in range(MOST_AHEAD))
    while item := coming.popleft().result():
        coming.append(thread.submit(next, items, None))
        yield item
