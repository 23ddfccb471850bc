"""A summary from events' captions, refined until no prominent object is missing (ProCap, section III-C)."""

import re
from dataclasses import dataclass
from functools import cache

import numpy as np
from torch import Tensor

from seesay_models.clips.prominent import overall_prominence
from seesay_models.clips.told import Passage, Told
from seesay_models.decoder.joint import JointDecoder
from seesay_models.memory.concepts import Rank
from seesay_models.memory.embedder import Embedder
from seesay_models.models import Models
from seesay_models.scene.names import mention, word_for
from seesay_models.text.phrases import DANGLING, as_sentence, cleaned, phrase_of, uncapitalized, with_article

ROUNDS = {"short": 3, "medium": 4, "long": 6}
# An object must be this prominent over the whole clip to belong in its summary.
MIN_PROMINENCE = {"short": 0.06, "medium": 0.05, "long": 0.03}
MOST_WORDS = 14
# Two captions that share this much of their words tell the same thing.
SAME_WORDS = 0.6
# A round is discarded if the sentence's fit to the pictures, or its tokens' mean log probability, falls this far.
MAX_FIT_LOSS_LOGITS, MAX_FLUENCY_LOSS = 1.5, 0.7
PLACINGS = ("with", "near", "on", "in", "at")
NEWS = {Rank.SCENE: 0.2, Rank.POSTURE: 0.4, Rank.TRAVEL: 1, Rank.ACTIVITY: 1, Rank.CHANGE: 2, Rank.INCIDENT: 20}
PERSON_OPENINGS = ("A person", "People are")


@dataclass(frozen=True)
class Summary:
    text: str
    unrefined: str


class Summarizer:
    def __init__(self, models: Models) -> None:
        self._models = models

    def summarize(self, passages: list[Passage], length: str, sentences: int = 1) -> Summary:
        events = [event for passage in passages for event in passage.events]
        main = _most_typical(passages)
        lead, others = main.sentences[0], _other_sentences(main.sentences[0], events, sentences - 1)
        lead_s = max(main.events, key=lambda event: likeness(lead, event.selected.text)).start_s

        def text() -> str:
            return " ".join(sentence for _, sentence in sorted([(lead_s, lead), *others], key=lambda entry: entry[0]))

        unrefined, unplaced = text(), []
        if main.key.picture is None:  # a larger model has chosen what to name
            return Summary(unrefined, unrefined)
        prominent = [name for name, value in overall_prominence(events).items() if value >= MIN_PROMINENCE[length]]
        rewriter = _Rewriter(self._models.joint_decoder, self._models.embedder, main, main.key.picture)
        for _ in range(ROUNDS[length]):
            missing = next((name for name in prominent if not mention(name, text().lower())), None)
            if missing is None:
                break
            prominent.remove(missing)
            if (rewritten := rewriter.naming(missing, lead)) is not None:
                lead = rewritten
            elif length != "short":
                unplaced.append(missing)
        return Summary(" ".join([text(), *_also_in_view(unplaced)]), unrefined)


class _Rewriter:
    """Of one passage's sentence."""

    def __init__(self, decoder: JointDecoder, embedder: Embedder, passage: Passage, picture: Tensor) -> None:
        self._decoder, self._embedder, self._passage = decoder, embedder, passage
        self._reading = cache(lambda: decoder.read(picture))
        self._seen = {name for event in passage.events for name in event.objects}

    def naming(self, name: str, sentence: str) -> str | None:
        """The likeliest sentence that names this object too. None if each is less true or less fluent."""
        kept = [name, *(other for other in self._seen if mention(other, sentence.lower()))]
        options = [one for one in self._options(name, sentence) if all(mention(each, one.lower()) for each in kept)]
        if not options:
            return None
        standing, *likelihoods = self._decoder.likelihoods(self._reading(), [sentence, *options])
        least_fluency = standing.log_prob / standing.tokens - MAX_FLUENCY_LOSS
        for option, likelihood in sorted(zip(options, likelihoods, strict=True), key=lambda entry: -entry[1].log_prob):
            is_fluent = likelihood.log_prob / likelihood.tokens >= least_fluency
            if is_fluent and self._fit(option) >= self._fit(sentence) - MAX_FIT_LOSS_LOGITS:
                return option
        return None

    def _options(self, name: str, sentence: str) -> list[str]:
        """The passage's other sentences; new ones that open with a person; or this one with a thing placed."""
        composed = next(
            (one.selected for one in self._passage.events if one.selected.topic and one.selected.text == sentence), None
        )
        options = [one for one in self._passage.sentences if mention(name, one.lower())]
        # A large thing that the decoder never speaks of is furniture, and a screen is often the video itself.
        if name not in self._seen or name == "tv" or not (options or composed or name == "person"):
            return []
        if name == "person" and not composed:
            written = (self._decoder.write({self._reading(): 1.0}, opening) for opening in PERSON_OPENINGS)
            options += [as_sentence(phrase) for text in written if (phrase := cleaned(uncapitalized(text)))]
        elif (
            name != "person"
            and len(sentence.split()) + 3 <= MOST_WORDS
            and (not composed or composed.rank == Rank.POSTURE)
        ):
            stem, thing = sentence.removesuffix("."), with_article(word_for(name))
            # On a small figure, "on" and "with" are guesses.
            placings = ("near",) if composed else PLACINGS
            options += [f"{stem} {word} {thing}." for word in placings if f" {word} " not in stem]
        return options

    def _fit(self, sentence: str) -> float:
        return float(self._embedder.phrase(phrase_of(sentence)) @ self._passage.key.vector)


def newsworthiness(event: Told) -> float:
    return event.score * NEWS[event.selected.rank] * event.duration_s**0.5


def _most_typical(passages: list[Passage]) -> Passage:
    words = [_words(passage.sentences[0]) for passage in passages]
    weights = {frozenset[str](): 0.0}
    for told, passage in zip(words, passages, strict=True):
        weights[told] = weights.get(told, 0) + max(map(newsworthiness, passage.events))
    support = {one: sum(weight * _overlap(one, other) for other, weight in weights.items()) for one in weights}
    return passages[int(np.argmax([support[told] for told in words]))]


def _other_sentences(lead: str, events: list[Told], most: int) -> list[tuple[float, str]]:
    chosen: list[tuple[float, str]] = []
    for event in sorted(events, key=newsworthiness, reverse=True):
        text, topic = event.selected.text, event.selected.topic
        said = [lead, *(sentence for _, sentence in chosen)]
        if topic:
            # Two composed captions can share all their words but the one that matters.
            is_new = topic != "scene" and all(
                one.selected.topic != topic for one in events if one.selected.text in said
            )
        else:
            is_new = all(likeness(text, sentence) < SAME_WORDS for sentence in said)
        if is_new and len(chosen) < most:
            chosen.append((event.start_s, text))
    return chosen


def _also_in_view(names: list[str]) -> list[str]:
    things = [with_article(word_for(name)) for name in names]
    listed = " and ".join(filter(None, [", ".join(things[:-1]), *things[-1:]]))
    return [as_sentence(f"{listed} can also be seen")] if things else []


def _words(sentence: str) -> frozenset[str]:
    return frozenset(re.findall(r"\w+", sentence.lower())) - DANGLING - {"is", "are", "there"}


def _overlap(first: frozenset[str], second: frozenset[str]) -> float:
    return len(first & second) / max(1, min(len(first), len(second)) + len(first ^ second) / 4)


def likeness(first: str, second: str) -> float:
    return _overlap(_words(first), _words(second))
