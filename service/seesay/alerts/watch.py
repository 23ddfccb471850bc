"""Rules about time, place and number. They go by who is in view, so they hold while nothing moves."""

import math
import time
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from seesay.alerts.opinions import Sighting
from seesay.alerts.rules import Rule, is_bare
from seesay.streams.hub import Hub
from seesay.streams.occupancy import LOST_S, WHOLE_VIEW, Occupancy, Visitor
from seesay.streams.stream import LiveStream
from seesay_models.captions.queries import Match, RuleQuery, says
from seesay_models.captions.render import PLURALS
from seesay_models.records import LIKELY, Facts
from seesay_models.text.phrases import with_article
from seesay_models.text.words import key_words, subject_in

# A camera's previews, by which its clock is known, come about this often.
MOST_AHEAD_S = 1.0
ANY_OF_A_KIND = key_words("car vehicle animal")

Raise = Callable[[Rule, Sighting, Match], bool]
"""False if the rule is cooling down."""


@dataclass
class _Spell:
    """Of one rule on one stream, while it is armed and the stream is up."""

    armed_s: float
    since_s: float | None = None
    broken_s: float = math.inf
    has_fired: bool = False


class Watch:
    def __init__(self, hub: Hub, raise_alert: Raise) -> None:
        self._hub, self._raise = hub, raise_alert
        self._spells: dict[tuple[RuleQuery, str], _Spell] = {}

    def check(self, rules: Iterable[tuple[Rule, RuleQuery]]) -> None:
        earlier, self._spells, now = self._spells, {}, datetime.now(UTC)
        for rule, query in rules:
            if rule.hours and not rule.hours.include(now):
                continue
            for name in rule.streams or (self._hub.pulled if rule.offline else self._hub.streams):
                stream = self._hub.streams.get(name)
                is_up = stream is not None and stream.health.status.state in ("live", "behind")
                if rule.offline and not is_up:
                    self._spells[query, name] = spell = earlier.get((query, name)) or _Spell(time.monotonic())
                    self._check_offline(rule, name, spell)
                elif not rule.offline and stream and is_up and (now_s := self._clock_for(rule, stream)) is not None:
                    self._spells[query, name] = spell = earlier.get((query, name)) or _Spell(now_s)
                    self._check_view(rule, query, stream, spell, now_s)

    def _clock_for(self, rule: Rule, stream: LiveStream) -> float | None:
        has_zone = not rule.zone or any(zone.name == rule.zone for zone in self._hub.zones.get(stream.name, ()))
        return stream.now_s(MOST_AHEAD_S) if has_zone and stream.occupancy.view else None

    def _check_offline(self, rule: Rule, name: str, spell: _Spell) -> None:
        if not spell.has_fired and time.monotonic() - spell.armed_s >= rule.min_duration_s:
            stream = self._hub.streams.get(name)
            sighting = (
                _sighting(stream, stream.clock.last_s or 0) if stream else Sighting(name, "", 0, datetime.now(UTC))
            )
            text = f"The camera has been offline or frozen for {_span(rule.min_duration_s)}."
            spell.has_fired = self._raise(rule, replace(sighting, facts=Facts()), Match(1.0, text))

    def _check_view(self, rule: Rule, query: RuleQuery, stream: LiveStream, spell: _Spell, now_s: float) -> None:
        occupancy, view = stream.occupancy, stream.occupancy.view
        assert view
        match, came_s = _seen(rule, query, occupancy, now_s)
        is_seen = match.score >= LIKELY and len(came_s) >= rule.min_count
        if (is_seen or (rule.absent and subject_in(rule.looks_for) in view.hidden)) == rule.absent:
            spell.broken_s = min(spell.broken_s, now_s)
            if rule.absent or now_s - spell.broken_s > LOST_S:
                spell.since_s, spell.has_fired = None, False
            return
        spell.broken_s, spell.since_s = math.inf, view.since_s if spell.since_s is None else spell.since_s
        # Passers-by who follow each other are not one who stays.
        own_s = min(came_s) if rule.min_count == 1 and came_s else -math.inf
        has_lasted = now_s - max(spell.armed_s, spell.since_s, own_s) >= rule.min_duration_s
        # Under overload, someone may have come or gone in frames that are still to be examined.
        if has_lasted and not spell.has_fired and not (rule.min_duration_s and stream.health.is_examined_late):
            told = Match(1.0 if rule.absent else match.score, _told(rule, match.text, len(came_s)))
            spell.has_fired = self._raise(rule, _sighting(stream, now_s), told)


def _seen(rule: Rule, query: RuleQuery, occupancy: Occupancy, now_s: float) -> tuple[Match, list[float]]:
    """How well the phrase fits, and since when each of its figures has been in the rule's place."""
    kind, zone = subject_in(rule.looks_for), rule.zone or WHOLE_VIEW
    if is_bare(rule.looks_for):
        stays = occupancy.stays(zone, math.inf)
        return Match(1.0, ""), [stay.since_s for one, stay in stays if one.kind == kind and _is_named(one, rule)]
    match = query.in_frame(occupancy.record) if occupancy.record else Match(0.0, "")
    if not rule.zone and rule.min_count == 1:
        return match, [-math.inf]
    # The detector often loses someone as they fall.
    return match, [stay.since_s for one, stay in occupancy.stays(zone, now_s - LOST_S) if one.kind == kind]


def _is_named(visitor: Visitor, rule: Rule) -> bool:
    is_any = visitor.kind == "person" or key_words(rule.looks_for) <= ANY_OF_A_KIND
    return is_any or says(f"a {visitor.last.name}", rule.looks_for)


def _sighting(stream: LiveStream, t_s: float) -> Sighting:
    occupancy = stream.occupancy
    visitors = [visitor for visitor, _ in occupancy.stays(WHOLE_VIEW, math.inf)]
    counts = dict(Counter(visitor.kind for visitor in visitors))
    facts = Facts({}, tuple(visitor.last for visitor in visitors), counts)
    shown = [replace(occupancy.record, t_s=t_s, jpeg=occupancy.jpeg, close_view=b"")] if occupancy.record else []
    return Sighting(stream.name, stream.last_event_id, t_s, datetime.now(UTC), facts, occupancy.jpeg, shown)


def _told(rule: Rule, caption: str, count: int) -> str:
    where = f'in the zone "{rule.zone}"' if rule.zone else "in view"
    when = f" for {_span(rule.min_duration_s)}" * bool(rule.min_duration_s)
    if caption:
        return f"{caption.rstrip('.')}, {where}{when}."
    noun = rule.looks_for.split()[-1]
    several = PLURALS.get(noun, f"{noun}s")
    if rule.absent:
        return f"{'Nobody' if noun == 'person' else f'No {noun}'} has been {where}{when}."
    if rule.min_count == 1:
        return f"{with_article(noun).capitalize()} {'has been' if when else 'is'} {where}{when}."
    return f"{count} {several} {'have been' if when else 'are'} {where}{when}."


def _span(seconds: float) -> str:
    return f"{seconds:g} s" if seconds < 120 else f"{round(seconds / 60, 1):g} minutes"
