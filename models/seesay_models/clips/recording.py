"""A clip from end to end: survey, propose, caption."""

from collections.abc import Callable, Iterable, Iterator

from seesay_models.clips.partition import PartitionOptions
from seesay_models.clips.passage import PassageCaptioner
from seesay_models.clips.proposals import WINDOW_S, passages
from seesay_models.clips.survey import FOLLOWING, SurveyFrame, survey
from seesay_models.clips.told import Passage
from seesay_models.models import Models
from seesay_models.picture import Picture

SURVEY_SHARE = 0.2


def caption_recording(
    models: Models, pictures: Iterable[Picture], end_s: Callable[[], float], report: Callable[[float], None]
) -> list[Passage]:
    """`end_s` gives the clip's duration once it has been read. `report` is told how many seconds' worth are done."""
    surveyed_s = captioned_s = 0.0

    def note(surveyed: float = 0, captioned: float = 0) -> None:
        nonlocal surveyed_s, captioned_s
        surveyed_s, captioned_s = max(surveyed_s, surveyed), max(captioned_s, captioned)
        report(SURVEY_SHARE * surveyed_s + (1 - SURVEY_SHARE) * captioned_s)

    def moments() -> Iterator[SurveyFrame]:
        for moment in survey(pictures, end_s, models.lanes.frame_lane(FOLLOWING)):
            note(surveyed=moment.t_s, captioned=moment.t_s - WINDOW_S)
            yield moment

    captioner, captioned = PassageCaptioner(models), []
    for proposals in passages(moments(), end_s, PartitionOptions()):
        if proposals:
            captioned.append(captioner.caption(proposals, lambda t_s: note(captioned=t_s)))
    return captioned
