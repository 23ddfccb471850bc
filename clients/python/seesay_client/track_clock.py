"""Times a video track's packets or frames: by their stamps, or else by their arrival or an assumed rate."""

from typing import Literal

import av
from av.format import Flags

from seesay_client.timing import MAX_FPS, MAX_GAP_S, StreamClock

ASSUMED_FPS = 25
# These carry no times, so a camera's are timed as they arrive.
MJPEG_FORMATS = ("mpjpeg", "mjpeg", "jpeg_pipe")
# Pictures end to end. FFmpeg makes up stamps for them.
PICTURE_FORMATS = ("image2", "_pipe")
# In a feed, or a format made for feeds, a longer gap is a new clock and not a pause. FFmpeg draws the same line.
LONGEST_GAP_IN_FEED_S = 10.0

TimedBy = Literal["stamps", "arrival", "assumed rate"]


def timed_by(track: av.VideoStream, is_remote: bool) -> TimedBy:
    kind = track.container.format
    is_raw = Flags.no_timestamps in Flags(kind.flags) or kind.name.endswith(PICTURE_FORMATS)
    # Some encoders put the rate of their clock where that of the frames belongs.
    states_rate = 0 < (track.codec_context.framerate or 0) <= MAX_FPS
    is_untimed = is_raw and not states_rate
    if is_remote and (is_untimed or kind.name in MJPEG_FORMATS):
        return "arrival"
    return "assumed rate" if is_untimed else "stamps"


def frame_s_of(track: av.VideoStream) -> float:
    return 1 / float(track.guessed_rate or ASSUMED_FPS)


class TrackClock:
    def __init__(self, track: av.VideoStream, is_remote: bool, *, from_zero: bool = True) -> None:
        self._timed_by = timed_by(track, is_remote)
        self._frame_s = 1 / ASSUMED_FPS if self._timed_by == "assumed rate" else frame_s_of(track)
        is_feed = is_remote or Flags.ts_discont in Flags(track.container.format.flags)
        self._clock = StreamClock(max_gap_s=max(LONGEST_GAP_IN_FEED_S, 3 * self._frame_s) if is_feed else MAX_GAP_S)
        self._first_s, self._source_s = None if from_zero else 0.0, 0.0
        self.shown_s = self._frame_s
        """How long the last one lasts."""

    def time(self, item: av.Packet | av.VideoFrame, stamp: int | None, arrived_at: float) -> float:
        unit_s = float(item.time_base or 0)
        if self._timed_by == "assumed rate":
            stamp = None
        else:
            self.shown_s = (item.duration or 0) * unit_s or self._frame_s
        if self._timed_by == "arrival":
            self._source_s = arrived_at
        else:
            self._source_s = self._source_s + self.shown_s if stamp is None else stamp * unit_s
        if self._first_s is None:
            self._first_s = self._source_s
        return self._clock.time(self._source_s - self._first_s)

    def skip(self, skipped_s: float) -> None:
        self._source_s += skipped_s
        self._clock.skip(skipped_s)
