"""A period in a few lines: alerts first, then what was not examined, incidents, what was rare, and the usual."""

from collections import defaultdict
from datetime import datetime, tzinfo
from typing import Any

from seesay.store.history import HistoryStore
from seesay.store.scope import Scope
from seesay_client.history import Digest, Happening, StreamDigest, not_examined

MOST_LISTED, MOST_TOLD = 50, 8


def digest(history: HistoryStore, scope: Scope, zone: tzinfo | None) -> Digest:
    tallies = history.tally(scope)
    events, alerts = map(_by_stream_and_kind, tallies)
    incidents = {row[:2] for row in tallies[0] if row[-1]}
    streams = []
    for name in sorted(events.keys() | alerts.keys()):
        count, unexamined = sum(one.count for one in events[name].values()), events[name].pop(None, None)
        kinds = sorted(events[name].items(), key=lambda item: ((name, item[0]) not in incidents, _dullness(*item)))
        streams.append(
            StreamDigest(
                stream=name,
                events=count,
                alerts=sorted(alerts[name].values(), key=lambda one: one.first_time),
                happenings=[one for _, one in kinds if one.text][:MOST_LISTED],
                unexamined=unexamined,
            )
        )
    text = "\n\n".join(_told(stream, zone) for stream in streams) or "There are no events in this period."
    return Digest(since=scope.since, until=scope.until, text=text, worded_by="seesay", streams=streams)


def _by_stream_and_kind(rows: list[Any]) -> defaultdict[str, dict[str | None, Happening]]:
    """A kind goes by its shortest caption, which claims the least about the others."""
    streams: defaultdict[str, dict[str | None, Happening]] = defaultdict(dict)
    for stream, kind, text, count, first, last, event_id, _ in sorted(rows, key=lambda row: len(row[2])):
        empty = Happening(text=text, count=0, first_time=first, last_time=last, event_id=event_id)
        one = streams[stream].setdefault(kind, empty)
        one.count, one.first_time, one.last_time = (
            one.count + count,
            min(one.first_time, first),
            max(one.last_time, last),
        )
    return streams


def _dullness(kind: str | None, happening: Happening) -> tuple[bool, int, datetime]:
    return kind == "scene", happening.count, happening.first_time


def _told(stream: StreamDigest, zone: tzinfo | None) -> str:
    def when(one: Happening) -> str:
        first, last = (f"{time.astimezone(zone):%d %b %H:%M}".lstrip("0") for time in (one.first_time, one.last_time))
        return first if first == last else f"{first} to {last}"

    lines = [f"{stream.stream}: {stream.events:,} event{'s' * (stream.events != 1)}."]
    lines += [
        f"{when(one)}: Alert for “{one.text}”{f', {one.count:,} times' * (one.count > 1)}." for one in stream.alerts
    ]
    unexamined = stream.unexamined.count if stream.unexamined else 0
    if stream.unexamined:
        lines.append(f"{when(stream.unexamined)}: {not_examined(unexamined)}")
    told = stream.happenings[:MOST_TOLD]
    lines += [f"{when(one)}: {one.text}{f' And {one.count - 1:,} more like it.' * (one.count > 1)}" for one in told]
    if others := stream.events - unexamined - sum(one.count for one in told):
        lines.append(f"Others: {others:,}.")
    return "\n".join(lines)
