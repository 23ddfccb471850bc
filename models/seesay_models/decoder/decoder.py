"""Writes a phrase about a picture, and scores drafts in the same pass."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import torch
from tokenizers import Tokenizer
from torch import Tensor

from seesay_models.decoder.checkpoint import load_language_model, load_vision_tower
from seesay_models.decoder.drafts import Choice, DraftTree, Guesser, Tokens, as_choice, choices_of
from seesay_models.decoder.language import PICTURE_SLOT, LanguageModel, empty_language_cache
from seesay_models.decoder.patches import PatchCache, Vision, cut_patches
from seesay_models.decoder.shapes import Shapes
from seesay_models.decoder.slots import Slots
from seesay_models.decoder.vision import VisionTower, WholeVisionTower, empty_vision_cache
from seesay_models.runtime.int8 import Conditioning, encoder_policy
from seesay_models.runtime.network import Blueprint, Runtime, TorchNetwork
from seesay_models.runtime.stages import Stage
from seesay_models.samples import calibration_pixels

# Asked to describe the image, the small decoders list the furniture. Asked this, they say who does what, and invent
# someone where nobody is, which the tracks then refute.
QUESTION = "What is happening in this video? Answer in one short sentence."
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
        self._source, self._hardware = runtime.folder.source(model), runtime.hardware
        self._tokenizer = Tokenizer.from_file(str(self._source / "tokenizer.json"))
        self._full_stop = self._encode(".")[0]
        self._endings = {self._encode(text)[0] for text in (".", "\n", END_OF_TURN)}
        self._joins = {self._encode(text)[0] for text in CLAUSE_JOINS}
        self.prompt = self._prompt()
        self._guesser = Guesser(map(self.tokenize, known_phrases))
        self.vision = runtime.load(self._vision_blueprint(model))
        self.language = runtime.load(self._language_blueprint(model))
        self._vision = Vision(self.vision, self.shapes, runtime.hardware)
        self._pass = Stage[Sequence[Tensor], Sequence[Tensor]]("decoder_language", lambda one: [self.language(*one[0])])
        self.slots = None
        if isinstance(self.language, TorchNetwork) and isinstance(module := self.language.module, LanguageModel):
            self.slots = Slots(module, runtime.hardware, self.prompt, self._full_stop, MAX_TOKENS)

    def new_patch_cache(self) -> PatchCache:
        return PatchCache(self._vision)

    def tokenize(self, phrase: str) -> Tokens:
        return self._encode(f" {phrase}")

    def tokens_like(self, pattern: str) -> list[int]:
        texts = self._tokenizer.decode_batch([[token] for token in range(self._tokenizer.get_vocab_size())])
        return [token for token, text in enumerate(texts) if re.fullmatch(pattern, text)]

    def draft_logits(self, picture: Tensor, drafts: Sequence[Tokens]) -> tuple[DraftTree, Tensor, list[Tensor]]:
        tree = DraftTree(self.prompt, drafts)
        logits, *cache = self._pass([*tree.inputs(picture), *empty_language_cache(self.shapes)])
        return tree, logits.float(), cache

    def write(self, picture: Tensor, drafts: Sequence[str] = ()) -> tuple[Phrase, list[Phrase]]:
        """The decoder's own greedy phrase, and each draft with its probabilities."""
        if (slots := self.slots) is None:
            return self.write_from_drafts(picture, drafts)
        draft_tokens, scored = [self.tokenize(draft) for draft in drafts], []
        with slots.writing(picture, draft_tokens) as writing:
            for draft, tokens in zip(drafts, draft_tokens, strict=True):
                rows = (writing.tree.rows[tokens[: place + 1]] for place in range(len(tokens)))
                scored.append(Phrase(draft, tokens, tuple(writing.draft_log_probs[row - 1] for row in rows)))
            return self.greedy(lambda written: slots.choice(writing, len(written))), scored

    def write_from_drafts(self, picture: Tensor, drafts: Sequence[str] = ()) -> tuple[Phrase, list[Phrase]]:
        """For one stream at a time. As far as some draft is what would have been written, that costs no pass."""
        draft_tokens = [self.tokenize(draft) for draft in drafts]
        tree, logits, cache = self.draft_logits(picture, [*draft_tokens, self._guesser.guess(())])
        log_probs = logits.log_softmax(-1)
        scored = []
        for draft, tokens in zip(drafts, draft_tokens, strict=True):
            scored.append(Phrase(draft, tokens, tuple(log_probs[tree.rows_of(tokens), list(tokens)].tolist())))

        branch: Tokens = ()

        def following(written: Tokens) -> Choice:
            nonlocal tree, branch, cache, log_probs
            if (*branch, *written[-1:]) in tree.rows:
                branch += written[-1:]
            else:
                kept = tree.cache_rows(branch).to(cache[0].device)
                tree, branch = DraftTree(written[-1:], [self._guesser.guess(written)], len(kept)), ()
                logits, *cache = self._pass([*tree.inputs(picture), *(part.index_select(2, kept) for part in cache)])
                log_probs = logits.float().log_softmax(-1)
            return self.choice(log_probs[tree.rows[branch]])

        return self.greedy(following), scored

    def choice(self, log_probs: Tensor) -> Choice:
        return as_choice(choices_of(log_probs, self._full_stop).tolist())

    def greedy(self, following: Callable[[Tokens], Choice]) -> Phrase:
        """`following` is asked once for each length, from 0."""
        written: Tokens = ()
        chances: list[float] = []
        end_chances: list[float] = []
        choice = following(written)
        while not written or not self._ends_here(len(written), choice):
            end_chances.append(choice.full_stop_log_prob)
            if len(written) == MAX_TOKENS:
                # Out of room: go back to where the phrase was most complete.
                written = written[: max(range(MIN_TOKENS, MAX_TOKENS + 1), key=end_chances.__getitem__)]
                break
            chances.append(choice.log_prob)
            written += (choice.token,)
            choice = following(written)
        return Phrase(self._tokenizer.decode(written).strip(), written, tuple(chances[: len(written)]))

    def _prompt(self) -> Tokens:
        return (
            *self._encode("<|im_start|>User:<fake_token_around_image><global-img>"),
            *[PICTURE_SLOT] * self.shapes.picture_tokens,
            *self._encode(f"<fake_token_around_image>{QUESTION}{END_OF_TURN}\nAssistant:"),
        )

    def _ends_here(self, length: int, following: Choice) -> bool:
        could_end = length >= MIN_TOKENS and following.full_stop_log_prob > COULD_END_LOG_PROB
        return following.token in self._endings or (following.token in self._joins and could_end)

    def _encode(self, text: str) -> Tokens:
        return tuple(self._tokenizer.encode(text, add_special_tokens=False).ids)

    def _vision_examples(self) -> list[tuple[Tensor, ...]]:
        # Tracing would take one tensor, passed many times, for one input.
        cache = [part.clone() for part in empty_vision_cache(self.shapes)]
        positions = torch.arange(self.shapes.patches)
        return [
            (cut_patches(pixels, self.shapes, self._hardware), positions, *cache) for pixels in calibration_pixels()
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
            lambda: load_vision_tower(
                self._source, self.shapes, WholeVisionTower if self._hardware.dtype else VisionTower
            ),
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
            takes_batches=False,
        )
