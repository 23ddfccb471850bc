"""Claims as English."""

import itertools
from collections.abc import Sequence

from seesay_models.captions.claims import Claim
from seesay_models.memory.concepts import Rank
from seesay_models.text.phrases import as_sentence, with_article

PAST = {"walking": "walked", "running": "ran", "driving": "drove", "riding": "rode", "moving": "moved"}
PLURALS = {"person": "people", "bus": "buses", "sheep": "sheep"}
MANY = 9


def named(noun: str, count: int) -> str:
    """Past two, a count is seldom exact."""
    if count == 1:
        return with_article(noun)
    number = {2: "two", 3: "two or three"}.get(count, "many" if count >= MANY else "several")
    return f"{number} {PLURALS.get(noun, f'{noun}s')}"


def statement_of(claim: Claim) -> str:
    """As rules read it."""
    subject = named(claim.noun, claim.count) if claim.noun else ""
    tag = claim.tag if claim.rank == Rank.CHANGE and not claim.sentence else ""
    return " ".join(filter(None, [subject, claim.action, tag, claim.place]))


def render(claims: Sequence[Claim], counts: dict[str, int]) -> str:
    if claims[0].sentence:
        return claims[0].sentence
    clauses = [_clause(list(own)) for _, own in itertools.groupby(claims, lambda claim: (claim.noun, claim.count))]
    main = claims[0]
    others = counts.get("person", 0) - main.count
    if len(claims) == 1 and main.noun == "person" and main.rank < Rank.CHANGE and others >= main.count:
        return as_sentence(f"{clauses[0]}, with {'another' if others == 1 else 'others'} nearby")
    return as_sentence((", and " if main.rank == Rank.INCIDENT else " while ").join(clauses))


def _clause(claims: list[Claim]) -> str:
    first = claims[0]
    if not first.noun:
        return " and ".join(f"{claim.action} {claim.place}".strip() for claim in claims)
    parts = [_predicate(claim, claim.is_over or claim is not claims[-1]) for claim in claims]
    for at, (claim, following) in reversed(list(enumerate(itertools.pairwise(claims)))):
        # "Came into view, walked" is "walked into view", and "walked, left" is "walked out of view".
        if claim.tag == "arriving" and following.action in PAST and not following.place:
            has_left = claims[-1].action == "left"
            parts[at : at + 2] = [f"{PAST[following.action]} {'past' if has_left else 'into view'}"]
        elif following.action == "left" and claim.action in PAST and not claim.place:
            parts[at : at + 2] = [f"{PAST[claim.action]} out of view"]
        elif following.rank == Rank.POSTURE and claim.is_over:
            parts[at + 1] = parts[at + 1].replace(" ", " now ", 1)
    return f"{named(first.noun, first.count)} {' and '.join(filter(None, [', '.join(parts[:-1]), parts[-1]]))}"


def _predicate(claim: Claim, is_past: bool) -> str:
    verb, _, rest = claim.action.partition(" ")
    if claim.rank == Rank.CHANGE or claim.tag == "fall":
        opening = verb
    elif is_past and verb in PAST and (rest or claim.place):
        opening = PAST[verb]
    else:
        opening = f"{(('is', 'are'), ('was', 'were'))[is_past][claim.count > 1]} {verb}".strip()
    if claim.count > 1 and verb == "riding":
        rest = f"{rest.removeprefix('a ')}s"
    return " ".join(filter(None, [opening, rest, claim.place or ("" if claim.action else "in view")]))
