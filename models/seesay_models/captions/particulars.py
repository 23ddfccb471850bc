"""What someone wears and which way they go: too unsteady for one look, but sure over an event's worth."""

import re
from collections import Counter
from dataclasses import replace

import numpy as np

from seesay_models.captions.actions import Step
from seesay_models.captions.describer import CLOTHES, Description
from seesay_models.phrases import sentence_of, split, verb_of

# A single look has to be surer than the mean of several.
MIN_CLOTHES_PROBABILITY, MIN_SINGLE_LOOK_PROBABILITY = 0.6, 0.8
MIN_HEADING_SHARE = 0.7


def with_particulars(description: Description, steps: list[Step]) -> Description:
    who, doing = split(description.phrase)
    if who != "a person" or not doing or description.source == "site":
        return description
    sights = [step.description for step in steps if verb_of(step.description.phrase) == verb_of(description.phrase)]
    if heading := _heading(sights):
        doing = re.sub(r"^(walking|running)(?=$| (near|in|on) )", rf"\1 to the {heading}", doing)
    clothes = _clothes([step.description for step in steps])
    phrase = f"{who} in {clothes} {doing}" if clothes else f"{who} {doing}"
    return replace(description, phrase=phrase, sentence=sentence_of(phrase))


def _heading(sights: list[Description]) -> str | None:
    counts = Counter(sight.heading for sight in sights)
    return next((heading for heading, count in counts.items() if count >= MIN_HEADING_SHARE * len(sights)), None)


def _clothes(sights: list[Description]) -> str | None:
    seen = [sight.clothes for sight in sights if sight.clothes]
    if not seen:
        return None
    probabilities = np.mean(seen, axis=0)
    least = MIN_CLOTHES_PROBABILITY if len(seen) > 1 else MIN_SINGLE_LOOK_PROBABILITY
    return CLOTHES[int(probabilities.argmax())] if probabilities.max() >= least else None
