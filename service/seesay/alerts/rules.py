"""What a user says about a rule."""

import re
from datetime import datetime, time, timedelta
from typing import Annotated, Literal, get_args
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, ConfigDict, Field

from seesay.camera_settings import PlaceName
from seesay.fields import Name, Sentence, TimeZone, Typed
from seesay_models.text.phrases import SUBJECT_NOUNS

Day = Literal["mon", "tue", "wed", "thu", "fri", "sat", "sun"]


NOUN = "|".join(SUBJECT_NOUNS.values())


def is_bare(phrase: str) -> bool:
    """Whether it names a kind of figure and nothing more."""
    return bool(re.fullmatch(rf"(an? |the )?({NOUN})s?", phrase))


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

    phrase: Sentence
    streams: list[Name] = Field([], max_length=1000, description="All, if none is named.")
    hours: Hours | None = None
    cooldown_s: float = Field(60, ge=0, le=30 * 24 * 3600, description="After an alert, on that stream.")
    zone: PlaceName | None = Field(None, description="The name of one that is drawn on the rule's cameras.")
    min_duration_s: float = Field(0, ge=0, le=7 * 24 * 3600, description="How long it has to go on.")
    min_count: int = Field(1, ge=1, le=100, description="How many there have to be at once.")
    absent: bool = Field(False, description="Fires when there has been none for `min_duration_s`.")
    offline: bool = Field(False, description="Fires when a camera has been offline or frozen for `min_duration_s`.")
    spoken: bool = Field(False, description="Fires when the phrase's words are said, and not on pictures.")
    notify: list[str] = Field([], max_length=20, description="Notifiers' ids.")
    second_opinion: bool = Field(False, description="Asks the larger model first, and fires unless it says no in time.")

    @property
    def is_about_tracks(self) -> bool:
        """Or about the camera itself."""
        return bool(self.zone or self.min_duration_s or self.min_count > 1 or self.absent or self.offline)

    def is_armed(self, stream: str, moment: datetime, last_alert: datetime | None) -> bool:
        is_cool = last_alert is None or abs((moment - last_alert).total_seconds()) >= self.cooldown_s
        return (
            is_cool and (not self.streams or stream in self.streams) and (not self.hours or self.hours.include(moment))
        )


class UnderstoodRule(RuleSettings):
    looks_for: str = Field("", description="The phrase, less what has gone into fields. Ignored when sent.")
    understood: str = Field("", description="In a sentence. Ignored when sent.")

    @property
    def is_watched(self) -> bool:
        """Whether it is checked all the time, and not against events."""
        is_timed = bool(self.min_duration_s) or self.min_count > 1
        return is_timed or bool(self.zone and is_bare(self.looks_for))


class RuleChange(UnderstoodRule):
    id: str | None = Field(None, description="Ignored, so that a rule can be sent back as it was read.")


class Rule(UnderstoodRule):
    id: str
