"""One stream's decode points that wait for the models. Under load the telling ones are kept, to be examined late."""

from collections.abc import Callable
from dataclasses import dataclass

from seesay_models.boundaries.decode_points import DecodePoint, MotionEnded, Offer

# In a busy stream, what is no descent is given up sooner, or it would always hold a descent up.
MOST_POINTS, LONGEST_WAIT_S, LONGEST_USUAL_WAIT_S = 12, 60.0, 20.0
# A fall is told by comparing it with a frame from this long before.
BEFORE_DESCENT_S = 0.7
# A later frame stands in for an earlier one unless the motion has faded to under this share.
FADED_SHARE = 0.5
# Over other streams' work, in seconds. Whoever walks towards a camera seems to descend, so a first look leads.
FIRST_HEAD_START_S, DESCENT_HEAD_START_S, REST_HEAD_START_S = 8.0, 4.0, 1.0
# On top of those, so that a quiet camera has several turns in a row when something happens there.
QUIET_HEAD_START_S = 60.0
FULL_DESCENT = 0.3


@dataclass(eq=False)
class _Waiting:
    offer: Offer
    at: float
    descent: float = 0.0
    """Its own, or that of a frame which it is to be compared with."""
    motion: float = 0.0


class Backlog:
    """Offers leave in the order in which they came. Times are on the caller's clock."""

    def __init__(self) -> None:
        self._waiting: list[_Waiting] = []
        self._examined: set[int] = set()
        self._is_busy = False

    def __bool__(self) -> bool:
        return bool(self._waiting)

    @property
    def count(self) -> int:
        return len(self._points())

    @property
    def since(self) -> float:
        return self._waiting[0].at

    @property
    def head_start_s(self) -> float:
        own_s = max((self._head_start_s(waiting, point) for waiting, point in self._points()), default=0)
        return own_s + QUIET_HEAD_START_S * (not self._is_busy)

    def add(self, offer: Offer, now: float) -> None:
        if isinstance(offer, MotionEnded):
            self._waiting.append(_Waiting(offer, now))
            return
        self._is_busy = offer.is_busy
        if offer.descent:
            earlier = [(one, point) for one, point in self._points() if point.span.number == offer.span.number]
            for one, point in reversed(earlier):
                one.descent = max(one.descent, offer.descent)
                if point.t_s <= offer.t_s - BEFORE_DESCENT_S:
                    break
        self._waiting.append(_Waiting(offer, now, offer.descent, float(offer.span.motion.sum()) * (not offer.at_rest)))
        points = [waiting for waiting, _ in self._points()]
        if len(points) > MOST_POINTS:
            # Each motion's last point goes only when nothing else is left, since it might then end unexamined.
            self._waiting.remove(min(points[:-2], key=lambda one: (self._is_only(one), one.descent, one.motion)))
        longest_usual_s = LONGEST_USUAL_WAIT_S if self._is_busy else LONGEST_WAIT_S
        self._keep(lambda one: now - one.at <= (LONGEST_WAIT_S if one.descent else longest_usual_s))

    def give_up(self) -> None:
        self._keep(lambda _: False)

    def take_ended(self) -> list[MotionEnded]:
        """Those that have no decode point left before them."""
        ended = []
        while self._waiting and isinstance(offer := self._waiting[0].offer, MotionEnded):
            ended.append(offer)
            if offer.span.number in self._examined and offer.successor:
                self._examined.add(offer.successor.number)
            self._examined.discard(offer.span.number)
            del self._waiting[0]
        return ended

    def take_point(self) -> DecodePoint | None:
        """The oldest that no later one can stand in for."""
        while self._waiting and isinstance(point := self._waiting[0].offer, DecodePoint):
            first = self._waiting.pop(0)
            later = (one for one, other in self._points() if other.span.number == point.span.number)
            if first.descent or not any(one.motion >= FADED_SHARE * first.motion for one in later):
                self._examined.add(point.span.number)
                return point
        return None

    def _keep(self, is_kept: Callable[[_Waiting], bool]) -> None:
        self._waiting = [one for one in self._waiting if isinstance(one.offer, MotionEnded) or is_kept(one)]

    def _points(self) -> list[tuple[_Waiting, DecodePoint]]:
        return [(one, one.offer) for one in self._waiting if isinstance(one.offer, DecodePoint)]

    def _is_only(self, waiting: _Waiting) -> bool:
        number = waiting.offer.span.number
        return sum(point.span.number == number for _, point in self._points()) == 1

    def _head_start_s(self, waiting: _Waiting, point: DecodePoint) -> float:
        is_first = point.span.number not in self._examined
        descent_s = DESCENT_HEAD_START_S * min(1, waiting.descent / FULL_DESCENT)
        return max(descent_s, FIRST_HEAD_START_S * is_first, REST_HEAD_START_S * point.at_rest)
