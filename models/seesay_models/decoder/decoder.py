"""Writes a phrase about a picture, and scores drafts in the same pass."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import torch
from tokenizers import Tokenizer
from torch import Tensor

from seesay_models.decoder.checkpoint import load_language_model, load_vision_tower
from seesay_models.decoder.drafts import DraftTree, Guesser, Tokens
from seesay_models.decoder.language import PICTURE_SLOT, empty_language_cache
from seesay_models.decoder.patches import PatchCache, cut_patches
from seesay_models.decoder.shapes import Shapes
from seesay_models.decoder.vision import empty_vision_cache
from seesay_models.runtime.int8 import Conditioning, encoder_policy
from seesay_models.runtime.network import Blueprint, Runtime
from seesay_models.samples import calibration_pixels

# Asked who is doing what, the small decoders invent someone. The first clause of a description is far truer.
QUESTION = "Describe this image in one short sentence."
ANSWER_OPENING = "The image shows"
END_OF_TURN = "<end_of_utterance>"
MAX_TOKENS = 18
MIN_TOKENS = 4
# Before one of these, a phrase ends if the decoder thinks that it could.
CLAUSE_JOINS = (",", " and", " with", " while", " that", " which")
COULD_END_LOG_PROB = -4.5
CALIBRATION_DRAFTS = ("a man riding a bicycle down the street", "two people talking in a parked car")


@dataclass(frozen=True)
class Phrase:
    text: str
    tokens: Tokens
    log_probs: tuple[float, ...]

    @property
    def mean_log_prob(self) -> float:
        return sum(self.log_probs) / len(self.log_probs)


class Decoder:
    def __init__(self, model: str, runtime: Runtime, known_phrases: Iterable[str] = ()) -> None:
        """Known phrases make it faster, and change nothing that it writes."""
        self.shapes = Shapes.of(model, runtime.folder)
        self._source = runtime.folder.source(model)
        self._tokenizer = Tokenizer.from_file(str(self._source / "tokenizer.json"))
        self._full_stop = self._encode(".")[0]
        self._endings = {self._encode(text)[0] for text in (".", "\n", END_OF_TURN)}
        self._joins = {self._encode(text)[0] for text in CLAUSE_JOINS}
        self.prompt = self.prompt_for(QUESTION, f" {ANSWER_OPENING}")
        self._guesser = Guesser(map(self.tokenize, known_phrases))
        self.vision = runtime.load(self._vision_blueprint(model))
        self.language = runtime.load(self._language_blueprint(model))

    def new_patch_cache(self) -> PatchCache:
        return PatchCache(self.vision, self.shapes)

    def prompt_for(self, question: str, opening: str = "") -> Tokens:
        return (
            *self._encode("<|im_start|>User:<fake_token_around_image><global-img>"),
            *[PICTURE_SLOT] * self.shapes.picture_tokens,
            *self._encode(f"<fake_token_around_image>{question}{END_OF_TURN}\nAssistant:{opening}"),
        )

    def tokenize(self, phrase: str) -> Tokens:
        return self._encode(f" {phrase}")

    def tokens_like(self, pattern: str) -> list[int]:
        texts = self._tokenizer.decode_batch([[token] for token in range(self._tokenizer.get_vocab_size())])
        return [token for token, text in enumerate(texts) if re.fullmatch(pattern, text)]

    def draft_logits(self, picture: Tensor, drafts: Sequence[Tokens]) -> tuple[DraftTree, Tensor, list[Tensor]]:
        tree = DraftTree(self.prompt, drafts)
        logits, *cache = self.language(*tree.inputs(picture), *empty_language_cache(self.shapes))
        return tree, logits.float(), cache

    def write(self, picture: Tensor, drafts: Sequence[str] = ()) -> tuple[Phrase, list[Phrase]]:
        """The decoder's own greedy phrase, and each draft with its probabilities.

        As far as some draft is what the decoder would have written, that costs no further pass.
        """
        draft_tokens = [self.tokenize(draft) for draft in drafts]
        tree, logits, cache = self.draft_logits(picture, [*draft_tokens, self._guesser.guess(())])
        log_probs = logits.log_softmax(-1)
        scored = []
        for draft, tokens in zip(drafts, draft_tokens, strict=True):
            scored.append(Phrase(draft, tokens, tuple(log_probs[tree.rows_of(tokens), list(tokens)].tolist())))

        branch: Tokens = ()

        def following(written: Tokens) -> Tensor:
            nonlocal tree, branch, cache, log_probs
            if (*branch, *written[-1:]) in tree.rows:
                branch += written[-1:]
            else:
                kept = tree.cache_rows(branch).to(cache[0].device)
                tree, branch = DraftTree(written[-1:], [self._guesser.guess(written)], len(kept)), ()
                logits, *cache = self.language(*tree.inputs(picture), *(part.index_select(2, kept) for part in cache))
                log_probs = logits.float().log_softmax(-1)
            return log_probs[tree.rows[branch]]

        return self.greedy(following), scored

    def greedy(self, following: Callable[[Tokens], Tensor]) -> Phrase:
        """`following` gives the next token's log probabilities, and is asked once for each length, from 0."""
        written: Tokens = ()
        chances: list[float] = []
        end_chances: list[float] = []
        log_probs = following(written)
        while not written or not self._ends_here(len(written), log_probs):
            end_chances.append(float(log_probs[self._full_stop]))
            if len(written) == MAX_TOKENS:
                # Out of room: go back to where the phrase was most complete.
                written = written[: max(range(MIN_TOKENS, MAX_TOKENS + 1), key=end_chances.__getitem__)]
                break
            token = int(log_probs.argmax())
            chances.append(float(log_probs[token]))
            written += (token,)
            log_probs = following(written)
        return Phrase(self._tokenizer.decode(written).strip(), written, tuple(chances[: len(written)]))

    def _ends_here(self, length: int, following: Tensor) -> bool:
        token = int(following.argmax())
        could_end = length >= MIN_TOKENS and float(following[self._full_stop]) > COULD_END_LOG_PROB
        return token in self._endings or (token in self._joins and could_end)

    def _encode(self, text: str) -> Tokens:
        return tuple(self._tokenizer.encode(text, add_special_tokens=False).ids)

    def _vision_examples(self) -> list[tuple[Tensor, ...]]:
        # Tracing would take one tensor, passed many times, for one input.
        cache = [part.clone() for part in empty_vision_cache(self.shapes)]
        positions = torch.arange(self.shapes.patches)
        return [
            (torch.from_numpy(cut_patches(pixels, self.shapes)), positions, *cache) for pixels in calibration_pixels()
        ]

    def _language_examples(self) -> list[tuple[Tensor, ...]]:
        tree = DraftTree(self.prompt, [self.tokenize(draft) for draft in CALIBRATION_DRAFTS])
        # An axis that is traced at length 0 or 1 stays so: hence two cached tokens, which nothing sees.
        cache = empty_language_cache(self.shapes, 2)
        examples = []
        for example in self._vision_examples():
            tokens, picture, positions, sees, wanted = tree.inputs(self.vision(*example)[0])
            examples.append((tokens, picture, positions, torch.nn.functional.pad(sees, (2, 0)), wanted, *cache))
        return examples

    def _vision_blueprint(self, model: str) -> Blueprint:
        cache_axes: tuple[dict, ...] = tuple({} for _ in range(2 * self.shapes.vision_layers + 1))
        return Blueprint(
            "decoder-vision",
            model,
            lambda: load_vision_tower(self._source, self.shapes),
            self._vision_examples,
            ({0: "patches"}, {0: "patches"}, cache_axes),
            lambda name: None if name == "patch_embedding" else encoder_policy(name),
        )

    def _language_blueprint(self, model: str) -> Blueprint:
        cache_axes = tuple({2: "cached"} for _ in range(2 * self.shapes.layers))
        return Blueprint(
            "decoder-language",
            model,
            lambda: load_language_model(self._source, self.shapes),
            self._language_examples,
            ({0: "new"}, {}, {0: "new"}, {0: "new", 1: "all"}, {0: "wanted"}, cache_axes),
            lambda name: Conditioning(smooth_channels=True, rotate=True, scale_rows=True),
        )
