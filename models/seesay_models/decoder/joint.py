"""One sentence for several pictures: each is read once, and every token is chosen by all of them together."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import torch
from torch import Tensor

from seesay_models.decoder.drafts import DraftTree
from seesay_models.decoder.generation import Choice, generate
from seesay_models.decoder.language import empty_language_cache
from seesay_models.decoder.smolvlm import SmolVlmDecoder

# Names, numbers and quotations are the decoder's guesses, and it hears nothing. So it is not given the words.
OPENINGS = r" ?(An?|Two|Three|Four|Several|Some|People|Someone)"
WORDS = r"(?! (about|discuss\w*|named|called|titled|possibly|likely|probably)$)( ?[a-z]+|'s|-|\.)"


class Likelihood(NamedTuple):
    """Of a sentence, with its full stop."""

    log_prob: float
    tokens: int
    mean_probability: float
    mean_entropy: float


@dataclass(frozen=True, eq=False)
class KvPrefix:
    """The language model's cache for a picture and all of the question but its last token."""

    picture: Tensor
    cache: Sequence[Tensor]
    likelihoods: dict[str, Likelihood] = field(default_factory=dict)


class JointDecoder:
    def __init__(self, decoder: SmolVlmDecoder) -> None:
        self._decoder = decoder
        *prompt, self._last_token = decoder.prompt
        self._prompt = tuple(prompt)
        self._bans = torch.full((2, decoder.config.vocabulary), -torch.inf)
        for bans, allowed in zip(self._bans, (OPENINGS, WORDS), strict=True):
            bans[decoder.tokens_like(allowed)] = 0

    def read(self, picture: Tensor) -> KvPrefix:
        inputs = DraftTree(self._prompt, []).inputs(picture)
        return KvPrefix(picture, self._decoder.language(*inputs, *empty_language_cache(self._decoder.config))[1:])

    def write(self, weights: dict[KvPrefix, float], opening: str = "") -> str:
        prefixes, generation = list(weights), self._decoder.new_generation()
        cache = [torch.cat(parts, 2) for parts in zip(*(prefix.cache for prefix in prefixes), strict=True)]
        for token in self._decoder.tokenize(opening) if opening else ():
            generation.accept(Choice(token, 0.0, -torch.inf))
        start = self._decoder.speculation(prefixes[0].picture, cache, (self._last_token, *generation.tokens))
        generate(replace(start, shares=list(weights.values()), bans=self._bans.to(cache[0].device)), [generation])
        return self._decoder.phrase_of(generation).text

    def likelihoods(self, prefix: KvPrefix, sentences: Sequence[str]) -> list[Likelihood]:
        if new := {text: self._decoder.tokenize(text) for text in sentences if text not in prefix.likelihoods}:
            tree = DraftTree((self._last_token,), list(new.values()), len(self._prompt))
            log_probs = self._decoder.language(*tree.inputs(prefix.picture), *prefix.cache)[0].float().log_softmax(-1)
            entropies = -(log_probs.exp() * log_probs).sum(-1)
            for text, tokens in new.items():
                rows = tree.rows_of(tokens)
                own = log_probs[rows, list(tokens)]
                prefix.likelihoods[text] = Likelihood(
                    float(own.sum()), len(tokens), float(own.exp().mean()), float(entropies[rows].mean())
                )
        return [prefix.likelihoods[text] for text in sentences]
