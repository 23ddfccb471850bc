"""Writes a sentence about a picture, and scores drafts in the same pass."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from tokenizers import Tokenizer
from torch import Tensor

from seesay_models.decoder.checkpoint import load_language_model, load_vision_tower
from seesay_models.decoder.drafts import DraftTree, Tokens
from seesay_models.decoder.language import PICTURE_SLOT, empty_language_cache
from seesay_models.decoder.patches import PatchCache, cut_patches
from seesay_models.decoder.shapes import Shapes
from seesay_models.decoder.vision import empty_vision_cache
from seesay_models.runtime.int8 import Conditioning, encoder_policy
from seesay_models.runtime.network import Blueprint, Runtime
from seesay_models.samples import calibration_pixels

QUESTION = "Who is doing what? Answer in one short sentence."
END_OF_TURN = "<end_of_utterance>"
MAX_TOKENS = 24
CALIBRATION_DRAFTS = ("A man rides a bicycle down the street.", "Two people are talking in a parked car.")


@dataclass(frozen=True)
class Sentence:
    text: str
    tokens: Tokens
    log_probs: tuple[float, ...]

    @property
    def mean_log_prob(self) -> float:
        return sum(self.log_probs) / len(self.log_probs)


class Decoder:
    def __init__(self, model: str, runtime: Runtime, question: str = QUESTION) -> None:
        self.shapes = Shapes.of(model, runtime.folder)
        self._source = runtime.folder.source(model)
        self._tokenizer = Tokenizer.from_file(str(self._source / "tokenizer.json"))
        self._end_of_turn = self._tokenizer.token_to_id(END_OF_TURN)
        self.prompt = (
            *self._encode("<|im_start|>User:<fake_token_around_image><global-img>"),
            *[PICTURE_SLOT] * self.shapes.picture_tokens,
            *self._encode(f"<fake_token_around_image>{question}{END_OF_TURN}\nAssistant:"),
        )
        self.vision = runtime.load(self._vision_blueprint(model))
        self.language = runtime.load(self._language_blueprint(model))

    def new_patch_cache(self) -> PatchCache:
        return PatchCache(self.vision, self.shapes)

    def tokenize(self, sentence: str) -> Tokens:
        return self._encode(f" {sentence}")

    def draft_logits(self, picture: Tensor, drafts: Sequence[Tokens]) -> tuple[DraftTree, Tensor, list[Tensor]]:
        tree = DraftTree(self.prompt, drafts)
        logits, *cache = self.language(*tree.inputs(picture), *empty_language_cache(self.shapes))
        return tree, logits.float(), cache

    def write(
        self, picture: Tensor, drafts: Sequence[str] = (), max_tokens: int = MAX_TOKENS
    ) -> tuple[Sentence, list[Sentence]]:
        """The decoder's own greedy sentence, and each draft with its probabilities.

        As far as some draft is what the decoder would have written, that costs no further pass.
        """
        draft_tokens = [self.tokenize(draft) for draft in drafts]
        tree, logits, cache = self.draft_logits(picture, draft_tokens)
        log_probs = logits.log_softmax(-1)
        scored = []
        for draft, tokens in zip(drafts, draft_tokens, strict=True):
            rows = [tree.rows[tokens[:length]] for length in range(len(tokens))]
            scored.append(Sentence(draft, tokens, tuple(log_probs[rows, list(tokens)].tolist())))

        written: Tokens = ()
        written_log_probs = []
        on_draft = True
        while len(written) < max_tokens and not self._is_finished(written):
            if on_draft and written not in tree.rows:
                on_draft = False
                kept = tree.cache_rows(written[:-1]).to(cache[0].device)
                cache = [part.index_select(2, kept) for part in cache]
            if on_draft:
                following = log_probs[tree.rows[written]]
            else:
                following, cache = self._step(written[-1], picture, cache)
            log_prob, token = following.max(0)
            written += (int(token),)
            written_log_probs.append(float(log_prob))
        return Sentence(self._tokenizer.decode(written).strip(), written, tuple(written_log_probs)), scored

    def _step(self, token: int, picture: Tensor, cache: list[Tensor]) -> tuple[Tensor, list[Tensor]]:
        position = cache[0].shape[2]
        sees = torch.ones(1, position + 1, dtype=torch.bool)
        logits, *cache = self.language(
            torch.tensor([token]), picture, torch.tensor([position]), sees, torch.tensor([0]), *cache
        )
        return logits[0].float().log_softmax(-1), cache

    def _is_finished(self, written: Tokens) -> bool:
        if not written:
            return False
        return written[-1] == self._end_of_turn or self._tokenizer.decode(written[-1:]).endswith((".", "!", "?"))

    def _encode(self, text: str) -> Tokens:
        return tuple(self._tokenizer.encode(text, add_special_tokens=False).ids)

    def _vision_examples(self) -> list[tuple[Tensor, ...]]:
        cache, positions = empty_vision_cache(self.shapes), torch.arange(self.shapes.patches)
        return [
            (torch.from_numpy(cut_patches(pixels, self.shapes)), positions, *cache)
            for pixels in calibration_pixels()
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
        cache_axes = tuple({} for _ in range(2 * self.shapes.vision_layers + 1))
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
