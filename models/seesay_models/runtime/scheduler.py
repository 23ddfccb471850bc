"""Whose decode points run next. Plain rules on times, no tensors."""

import heapq
from collections.abc import Iterable
from typing import Generic, NamedTuple, TypeVar

Stream = TypeVar("Stream")


class Request(NamedTuple, Generic[Stream]):
    stream: Stream
    since: float
    """When its work fell due, or when it was last served if that is later."""
    head_start_s: float


def in_turn(requests: Iterable[Request[Stream]], batch: int) -> list[Stream]:
    """Those kept waiting longest. A head start is finite, so no stream starves, and under load all wait alike."""
    return [one.stream for one in heapq.nsmallest(batch, requests, key=lambda one: one.since - one.head_start_s)]
