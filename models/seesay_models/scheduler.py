"""Whose decode points run, and in what order. Plain rules on times, no tensors."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

Stream = TypeVar("Stream")


@dataclass(frozen=True)
class Claim(Generic[Stream]):
    stream: Stream
    since: float
    """When its work fell due, or when it was last served if that is later."""
    head_start_s: float
    is_running: bool


def in_turn(claims: Sequence[Claim[Stream]], batch: int, most: int) -> list[Claim[Stream]]:
    """Those that run or are to start now, the longest kept waiting first.

    A head start is finite, so no stream starves, and under load all wait alike. Work starts no sooner than a batch has
    room for it, because it takes the newest frame when it does. Urgent work overtakes what is under way.
    """
    room = most - sum(claim.is_running for claim in claims)
    chosen = []
    for place, claim in enumerate(sorted(claims, key=lambda claim: claim.since - claim.head_start_s)):
        starts = not claim.is_running and place < batch and room > 0
        room -= starts
        chosen += [claim] * (claim.is_running or starts)
    return chosen
