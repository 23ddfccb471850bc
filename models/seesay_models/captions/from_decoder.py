"""What the decoder claims. Its sentence is parsed once, and keeps what the other sources bear out (ProCap)."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from statistics import fmean

from seesay_models.captions.claims import Claim
from seesay_models.captions.evidence import Evidence
from seesay_models.captions.groups import Group
from seesay_models.captions.queries import concepts_in
from seesay_models.memory.concepts import CONCEPTS, EVEN_AT, Rank, lead
from seesay_models.records import LIKELY, Vector
from seesay_models.scene.names import mention
from seesay_models.text.phrases import (
    CACHED_PHRASES,
    NUMBERS,
    SETTING,
    as_sentence,
    cleaned,
    cut_before,
    phrase_of,
    sentence_of,
    split,
    subject_of,
    uncapitalized,
    verb_of,
    without_action,
)
from seesay_models.text.words import subject_in
from seesay_models.verifier import probability

# The verbs that another source can check, by its tag.
CHECKED = {
    "person": {"walking": "walking", "standing": "standing", "sitting": "sitting", "lying": "lying"},
    "vehicle": {"driving": "driving", "moving": "driving", "parked": "parked"},
}
TRAVEL_VERBS = ("walking", "running", "riding", "driving", "moving")
# On small figures from a security camera, the decoder is wrong more often than right. On other footage it is mostly
# right, and holds unless it is refuted: a score may be this much lower, and another source's probability this much.
TRUSTED_LOGITS, TRUSTED_PROBABILITY = 9.0, 0.42
# A longer phrase nearly always fits a little better, whatever it adds.
SUPPORT_LOGITS = 1.5
# A sentence is stale once it fits this much worse than the frame that it was written of.
STALE_LOGITS = 2.5
LACKS_VERB = re.compile(r"(an?|two|three) \w+ \w+ing (an?|the|on|in) (?!.*\b(is|are)\b)")

Embed = Callable[[str], Vector]


@dataclass(frozen=True, eq=False)
class Written:
    text: str
    frame: Evidence


def trust_in(frame: Evidence) -> float:
    return 1 - probability("concept", score=frame.scores["surveillance"])


def margin(phrase: str, frames: Sequence[Evidence], embed: Embed) -> float:
    """How much better than the memory's best it suits the frames, in logits."""
    vector = embed(phrase_of(phrase))
    return fmean(frame.recall.margin(vector) for frame in frames)


def is_stale(written: Written, frame: Evidence, embed: Embed) -> bool:
    if not (phrase := cleaned(uncapitalized(written.text))):
        return False
    return margin(phrase, [frame], embed) < min(2, margin(phrase, [written.frame], embed)) - STALE_LOGITS


def phrases_in(written: Written) -> list[str]:
    """Those that checking it is likely to embed, so that a batch can embed them together."""
    phrase = cleaned(uncapitalized(written.text))
    return [phrase_of(phrase), without_action(phrase)] if phrase else []


def claim_of_written(
    written: Written, groups: dict[str, Group], others: Sequence[Claim], names: frozenset[str], embed: Embed
) -> Claim | None:
    """`names` are all that the detector knows."""
    frames, trust = groups["person"].frames, trust_in(written.frame)
    if not (phrase := cleaned(uncapitalized(written.text))) or (written.frame.zones and "blur" in phrase):
        return None
    phrase = _with_known_objects(phrase, frames, names, embed)
    subject, verb, chances = subject_in(phrase), verb_of(phrase), {claim.tag: claim.probability for claim in others}
    chances["lying"] = max(chances.get("lying", 0), chances.get("down", 0))
    group = groups.get("person" if subject == "hand" else subject or "")
    tag = CHECKED.get(subject or "", {}).get(verb)
    allowance = TRUSTED_PROBABILITY * (trust + all(frame.camera_moves for frame in frames) / 2)
    # An edit's camera follows its subject, so only a still picture refutes that it travels.
    allowance += trust * (verb in TRAVEL_VERBS and not frames[-1].at_rest)
    checks = [chances.get(name, 0) + allowance * (CONCEPTS[name].rank != Rank.INCIDENT) for name in concepts_in(phrase)]
    checks += [chances.get(tag, 0.3) + allowance] if tag else []
    if group:
        remembered = probability("concept", score=max(frame.scores[group.kind] for frame in frames) + 3)
        checks.append(max(group.presence, trust * remembered))
    vector, plain = embed(phrase_of(phrase)), embed(without_action(phrase))
    score = fmean(lead(one.recall.fused, vector, [plain], one.recall.best_logit) for one in frames)
    if not tag:
        checks.append(probability("concept", score=score - EVEN_AT * bool(subject) + TRUSTED_LOGITS * trust))
    chance, t_s = min(1.0, *checks), written.frame.t_s
    if trust >= LIKELY or not group:
        phrase = _recounted(phrase, group)
        text = sentence_of(phrase) if LACKS_VERB.match(phrase) else as_sentence(re.sub(r" (is|are)$", "", phrase))
        is_news = subject or (trust >= LIKELY and (score > 0 or groups["person"].presence < LIKELY))
        rank = Rank.ACTIVITY if is_news else Rank.SCENE
        kind, tag = group.kind if group else "", tag or (verb if subject else "scene")
        return Claim(tag or kind, chance, rank, t_s, kind, action=phrase_of(phrase), sentence=text, share=0.01)
    # Who and where are left to the tracks and the memory, which know them better.
    action, same = SETTING.sub("", split(phrase)[1]), next((claim for claim in others if claim.tag == tag), None)
    if same:
        adds_detail = action != verb and margin(f"a {subject} {action}", frames, embed) > SUPPORT_LOGITS + margin(
            f"a {subject} {verb}", frames, embed
        )
        is_placed = " " in same.place and same.place.split()[1] == "the"
        return (
            replace(same, action=action, place="", share=same.share + 1e-3) if adds_detail and not is_placed else None
        )
    claim = group.claim(verb, chance, Rank.ACTIVITY, -1, action)
    return replace(claim, t_s=t_s, count=claim.count if " are " in phrase else 1) if action else None


def _with_known_objects(phrase: str, frames: Sequence[Evidence], names: frozenset[str], embed: Embed) -> str:
    """An object goes if the detector has never found it and the memory does not miss it."""
    found = {"person", *(track.name for frame in frames for track in frame.tracks)}
    mentioned = _mentions(phrase, names)
    # "A car" is supported by a truck, and "a bike" by a bicycle or a motorcycle.
    places = {*mentioned.values()} - {place for name, place in mentioned.items() if name in found}
    for place in sorted(places, reverse=True):
        shorter = cut_before(phrase, place)
        if shorter and margin(phrase, frames, embed) < margin(shorter, frames, embed) + SUPPORT_LOGITS:
            return _with_known_objects(shorter, frames, names, embed)
    return phrase


@lru_cache(CACHED_PHRASES)
def _mentions(phrase: str, names: frozenset[str]) -> dict[str, int]:
    return {name: match.start() for name in names if (match := mention(name, phrase))}


def _recounted(phrase: str, group: Group | None) -> str:
    """Its opening number goes, unless the tracks count the same."""
    number, _, rest = phrase.partition(" ")
    if not (group and subject_of(phrase)) or NUMBERS.get(number, group.count) == group.count:
        return phrase
    is_one = group.kind == "person" and group.count == 1 and group.presence >= LIKELY
    return f"a person is {split(phrase)[1]}" if is_one and verb_of(phrase) else rest
