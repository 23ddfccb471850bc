"""Which worker gets a stream. Plain rules on how the streams keep up."""

from collections.abc import Iterable, Sequence

from seesay.streams.stream import LiveStream
from seesay.workers.pool import Worker

# One stream that is behind may be sending too much, whatever room its worker has.
LEAST_BEHIND = 2


class Loads:
    def __init__(self, workers: Sequence[Worker], streams: Iterable[LiveStream]) -> None:
        self.streams: dict[Worker, list[LiveStream]] = {worker: [] for worker in workers}
        for stream in streams:
            if stream.worker in self.streams and not stream.closing:
                self.streams[stream.worker].append(stream)

    def is_full(self, worker: Worker) -> bool:
        behind = sum(stream.health.stays_behind for stream in self.streams[worker])
        return behind >= max(LEAST_BEHIND, len(self.streams[worker]) / 2)

    def least(self) -> Worker | None:
        return min(self.streams, key=lambda worker: (self.is_full(worker), len(self.streams[worker])), default=None)

    def refusal(self) -> str | None:
        """Why no further stream can be taken."""
        if not self.streams or not all(map(self.is_full, self.streams)):
            return None
        streams = [stream for own in self.streams.values() for stream in own]
        behind = sum(stream.health.stays_behind for stream in streams)
        return f"The service is at its capacity: {behind} of its {len(streams)} streams are behind."

    def to_relieve(self) -> LiveStream | None:
        """A stream of a full worker, if another has clearly fewer."""
        least = self.least()
        if least is None or self.is_full(least):
            return None
        fullest = max((own for worker, own in self.streams.items() if self.is_full(worker)), key=len, default=[])
        if len(fullest) < len(self.streams[least]) + 2:
            return None
        return min(fullest, key=LiveStream.count_uncaptioned)
