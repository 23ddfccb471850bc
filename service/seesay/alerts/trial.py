"""What a rule would have done, from the records that are kept of past events, or from what was said."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta
from typing import NamedTuple

from pydantic import BaseModel

from seesay.alerts.alerter import in_description, in_final
from seesay.alerts.rules import RuleSettings, UnderstoodRule
from seesay.alerts.spoken import times_said
from seesay.store.history import PAGE, HistoryStore
from seesay.store.scope import Scope
from seesay.store.transcripts import TranscriptStore
from seesay_client.history import PastEvent, Utterance
from seesay_models.captions.description import Description
from seesay_models.captions.queries import RuleQuery
from seesay_models.records import LIKELY, FrameRecord

MOST_TRIED, MOST_LISTED = 5_000, 100


class Trial(BaseModel):
    tried: int
    """The period's newest events or utterances, up to a limit."""
    fired: int
    events: list[PastEvent] = []
    """The newest on which it would have fired."""
    utterances: list[Utterance] = []
    """In their place, for a rule about speech."""


class _Hit(NamedTuple):
    shown_time: datetime
    """When the live rule was shown it. A final caption follows all of its event's records, even those past its end."""
    time: datetime
    score: float
    event: PastEvent


def try_rule(rule: RuleSettings, query: RuleQuery, history: HistoryStore, period: Scope) -> Trial:
    """Events overlap, so their matches are gone through in the order in which they came."""
    events = history.finals(replace(period, streams=rule.streams), None, MOST_TRIED)
    hits: list[_Hit] = []
    for at in range(0, len(events), PAGE):
        records = history.records([event.event_id for event in events[at : at + PAGE]])
        for event in events[at : at + PAGE]:
            hits += _hits(query, event, records.get(event.event_id, []))
    firsts: dict[str, str] = {}
    for event in sorted(events, key=lambda event: event.start_time):
        firsts[event.event_id] = firsts.get(event.continues, event.continues) if event.continues else event.event_id
    last_alerts: dict[str, datetime] = {}
    fired: dict[str, PastEvent] = {}
    for _, time, score, event in sorted(hits, key=lambda hit: hit.shown_time):
        if firsts[event.event_id] not in fired and rule.is_armed(event.stream, time, last_alerts.get(event.stream)):
            last_alerts[event.stream] = time
            fired[firsts[event.event_id]] = event.model_copy(update={"score": round(score, 2)})
    return Trial(tried=len(events), fired=len(fired), events=[*reversed(fired.values())][:MOST_LISTED])


def try_spoken_rule(rule: UnderstoodRule, transcripts: TranscriptStore, period: Scope) -> Trial:
    utterances = transcripts.newest(replace(period, streams=rule.streams), None, MOST_TRIED)
    last_alerts: dict[str, datetime] = {}
    fired: list[Utterance] = []
    for one in reversed(utterances):
        assert one.stream
        for t_s, time in times_said(rule, one):
            if rule.is_armed(one.stream, time, last_alerts.get(one.stream)):
                last_alerts[one.stream] = time
                fired.append(one.model_copy(update={"found_s": t_s}))
                break
    return Trial(tried=len(utterances), fired=len(fired), utterances=fired[::-1][:MOST_LISTED])


def _hits(query: RuleQuery, event: PastEvent, records: list[FrameRecord]) -> Iterator[_Hit]:
    taught = event.text if event.worded_by in ("memory", "person") else None
    final = in_final(query, event.original_text, event.confidence, taught)
    if event.worded_by == "model" and (description := Description.of(event.text)):
        final = max(final, in_description(query, description, event.text))
    shown_time = event.start_time
    for t_s, match in [*((record.t_s, query.in_frame(record)) for record in records), (event.end_s, final)]:
        time = event.start_time + timedelta(seconds=t_s - event.start_s)
        shown_time = max(shown_time, time)
        if match.score >= LIKELY:
            yield _Hit(shown_time, time, match.score, event)
