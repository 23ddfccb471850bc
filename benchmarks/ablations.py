"""Each stage of captioning switched off, by patching it out of the product's own pipeline."""

from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from dataclasses import replace
from unittest.mock import patch

from seesay_models.captions import captioner, look
from seesay_models.captions.cues import Cues, cues_of
from seesay_models.captions.describer import Describer, Proposal
from seesay_models.captions.story import Story, Telling, movement
from seesay_models.objects.detector import Detector
from seesay_models.picture import WHOLE_PICTURE


def _all(*patches: AbstractContextManager) -> ExitStack:
    stack = ExitStack()
    for each in patches:
        stack.enter_context(each)
    return stack


def _no_rectifier() -> AbstractContextManager:
    return patch.object(Describer, "rectify", lambda self, phrase, *_: phrase)


def _blind_cues(*arguments, **flags) -> Cues:
    return replace(cues_of(*arguments, **flags), found=Cues().found)


def _last_sight(story: Story, span) -> Telling:
    steps = story._within(span)[1]
    return Telling(steps[-1].description.sentence, steps[-1].description.confidence) if steps else movement(span)


ABLATIONS: dict[str, Callable[[], AbstractContextManager]] = {
    "memory": lambda: patch.object(Describer, "_retrieved", lambda *_: []),
    "decoder": lambda: patch.object(
        Describer, "propose", lambda self, looked, **_: Proposal(looked.seen, None, None, 0, {})
    ),
    "detector": lambda: _all(
        patch.object(Detector, "__call__", lambda *_: []), patch.object(look, "cues_of", _blind_cues), _no_rectifier()
    ),
    "rectifier": _no_rectifier,
    "motion": lambda: patch.object(Cues, "reconciled", lambda self, phrase: phrase),
    "close-views": lambda: _all(
        patch.object(look, "close_view", lambda *_: WHOLE_PICTURE), patch.object(captioner, "MAX_SECOND_VIEW_AREA", 0)
    ),
    "running-memory": lambda: patch.object(Story, "final", _last_sight),
}
