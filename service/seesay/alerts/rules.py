"""What a user says about a rule."""

import re
from datetime import datetime, time, timedelta
from typing import Annotated, Literal, get_args
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, ConfigDict, Field

from seesay.fields import Name, Sentence, TimeZone, Typed
from seesay_models.text.words import NEGATION, key_words

Day = Literal["mon", "tue", "wed", "thu", "fri", "sat", "sun"]


def _can_be_seen(phrase: str) -> str:
    if NEGATION.search(phrase):
        raise ValueError("A phrase says what is in the picture. The models would read “no helmet” as “helmet”.")
    if re.search(r"\bor\b", phrase, re.IGNORECASE):
        raise ValueError("Make one rule for each side of the “or”.")
    if not key_words(phrase):
        raise ValueError("A phrase names something that can be seen, such as “a person lying on the floor”.")
    return phrase


def _on_the_clock(moment: time) -> time:
    if moment.tzinfo:
        raise ValueError("A time has no offset: `time_zone` gives it.")
    return moment


ClockTime = Annotated[time, AfterValidator(_on_the_clock)]


class Hours(Typed):
    start: ClockTime
    end: ClockTime = Field(description="At or before `start`, it is on the next day.")
    time_zone: TimeZone
    days: list[Day] = Field(list(get_args(Day)), min_length=1, max_length=7, description="On which the hours start.")

    def include(self, moment: datetime) -> bool:
        local = moment.astimezone(ZoneInfo(self.time_zone))
        if local.time() >= self.start:
            is_within = self.end <= self.start or local.time() < self.end
        else:
            is_within, local = local.time() < self.end <= self.start, local - timedelta(days=1)
        return is_within and get_args(Day)[local.weekday()] in self.days


class RuleSettings(Typed):
    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {
                    "phrase": "a person lying on the floor",
                    "streams": ["hall"],
                    "hours": {"start": "22:00", "end": "06:00", "time_zone": "Europe/London"},
                    "cooldown_s": 60,
                }
            ]
        }
    )

    phrase: Annotated[Sentence, AfterValidator(_can_be_seen)]
    streams: list[Name] = Field([], max_length=1000, description="All, if none is named.")
    hours: Hours | None = None
    cooldown_s: float = Field(60, ge=0, le=30 * 24 * 3600, description="After an alert, on that stream.")
    second_opinion: bool = Field(False, description="Asks the larger model first, and fires unless it says no in time.")

    def is_armed(self, stream: str, moment: datetime, last_alert: datetime | None) -> bool:
        is_cool = last_alert is None or abs((moment - last_alert).total_seconds()) >= self.cooldown_s
        return (
            is_cool and (not self.streams or stream in self.streams) and (not self.hours or self.hours.include(moment))
        )


class RuleChange(RuleSettings):
    id: str | None = Field(None, description="Ignored, so that a rule can be sent back as it was read.")


class Rule(RuleSettings):
    id: str
