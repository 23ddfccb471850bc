"""What a rule would have done, from the looks that are kept of past events."""

from dataclasses import replace
from datetime import datetime, timedelta

from pydantic import BaseModel

from seesay.alerts.rules import RuleSettings
from seesay.store.history import HistoryStore
from seesay.store.scope import Scope
from seesay_client.history import PastEvent
from seesay_models.watchwords import THRESHOLD, Watchword

MOST_TRIED, MOST_LISTED = 5_000, 100


class Trial(BaseModel):
    tried: int
    """The period's newest events, up to a limit."""
    fired: int
    events: list[PastEvent]
    """The newest on which it would have fired."""


def try_rule(rule: RuleSettings, watchword: Watchword, history: HistoryStore, period: Scope) -> Trial:
    events = history.finals(replace(period, streams=rule.streams), None, MOST_TRIED)
    sights = history.sights([event.event_id for event in events])
    last_alerts: dict[str, datetime] = {}
    fired, spent = [], set[str | None]()
    for event in reversed(events):
        if event.continues in spent:
            spent.add(event.event_id)
            continue
        scores = [(sight.t_s, watchword.in_sight(sight)) for sight in sights.get(event.event_id, ())]
        is_taught = event.worded_by in ("memory", "person")
        heard = (event.text, 1.0) if is_taught else (event.original_text, event.confidence)
        for t_s, score in [*scores, (event.end_s, watchword.in_caption(*heard))]:
            time = event.start_time + timedelta(seconds=t_s - event.start_s)
            if score >= THRESHOLD and rule.is_armed(event.stream, time, last_alerts.get(event.stream)):
                last_alerts[event.stream] = time
                spent.add(event.event_id)
                fired.append(event.model_copy(update={"score": round(score, 2)}))
                break
    return Trial(tried=len(events), fired=len(fired), events=fired[::-1][:MOST_LISTED])
