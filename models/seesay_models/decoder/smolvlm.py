"""SmolVLM2, tuned: writes a phrase about a picture, and scores drafts in the same pass."""

import re
from collections.abc import Iterable, Sequence

import torch
from tokenizers import Tokenizer
from torch import Tensor

from seesay_models.decoder.batched import BatchedLanguage
from seesay_models.decoder.checkpoint import load_language_model, load_vision_tower
from seesay_models.decoder.config import ModelConfig
from seesay_models.decoder.decoder import QUESTION, Answer, Phrase, Prompt
from seesay_models.decoder.drafts import DraftTree, NgramDrafter, Tokens
from seesay_models.decoder.generation import Generation, generate
from seesay_models.decoder.language import PICTURE_SLOT, LanguageModel, empty_language_cache
from seesay_models.decoder.patches import PatchCache, Vision, cut_patches
from seesay_models.decoder.speculative import Speculation
from seesay_models.decoder.vision import VisionTower, WholeVisionTower, empty_vision_cache
from seesay_models.runtime.batches import Stage
from seesay_models.runtime.int8 import Conditioning, encoder_policy
from seesay_models.runtime.network import ExportSpec, Runtime, TorchNetwork
from seesay_models.runtime.samples import calibration_pixels

END_OF_TURN = "<end_of_utterance>"
CLAUSE_JOINS = (",", " and", " with", " while", " that", " which")
CALIBRATION_DRAFTS = ("a man riding a bicycle down the street", "two people talking in a parked car")


class SmolVlmDecoder:
    most_pictures = 1

    def __init__(self, model: str, runtime: Runtime, known_phrases: Iterable[str] = ()) -> None:
        """Known phrases make it faster, and change nothing that it writes."""
        self.config = ModelConfig.of(model, runtime.folder)
        self._hardware = runtime.hardware
        self._tokenizer = Tokenizer.from_file(str(runtime.folder.description(model) / "tokenizer.json"))
        self._full_stop = self._encode(".")[0]
        self._endings = {self._encode(text)[0] for text in (".", "\n", END_OF_TURN)}
        self._joins = {self._encode(text)[0] for text in CLAUSE_JOINS}
        self.prompt = self._prompt()
        self._drafter = NgramDrafter(map(self.tokenize, known_phrases))
        self.vision = runtime.load(self._vision_spec(model, runtime))
        self.language = runtime.load(self._language_spec(model, runtime))
        runtime.folder.give_back(model)
        self._vision = Vision(self.vision, self.config, runtime.hardware)
        self.placement, self.encode = self.vision.placement, self._vision.stage
        self.write = Stage("decoder_language", self._write, runtime.hardware.batch)
        self.batched = None
        if isinstance(self.language, TorchNetwork) and isinstance(module := self.language.module, LanguageModel):
            self.batched = BatchedLanguage(module, runtime.hardware, self.prompt, self._full_stop)

    def new_patch_cache(self) -> PatchCache:
        return PatchCache(self._vision)

    def tokenize(self, phrase: str) -> Tokens:
        return self._encode(f" {phrase}")

    def tokens_like(self, pattern: str) -> list[int]:
        texts = self._tokenizer.decode_batch([[token] for token in range(self._tokenizer.get_vocab_size())])
        return [token for token, text in enumerate(texts) if re.fullmatch(pattern, text)]

    def draft_logits(self, picture: Tensor, drafts: Sequence[Tokens]) -> tuple[DraftTree, Tensor]:
        tree = DraftTree(self.prompt, drafts)
        return tree, self.language(*tree.inputs(picture), *empty_language_cache(self.config))[0].float()

    def new_generation(self) -> Generation:
        return Generation(self._endings, self._joins)

    def speculation(self, picture: Tensor, cache: Sequence[Tensor], unread: Tokens) -> Speculation:
        return Speculation(self.language, self._drafter, self._full_stop, picture, cache, unread)

    def phrase_of(self, generation: Generation) -> Phrase:
        tokens = generation.tokens
        log_probs = tuple(choice.log_prob for choice in generation.choices[: len(tokens)])
        return Phrase(self._tokenizer.decode(tokens).strip(), tokens, log_probs)

    def _write(self, prompts: Sequence[Prompt]) -> list[Answer]:
        drafts = [[self.tokenize(text) for text in prompt.drafts] for prompt in prompts]
        generations = [self.new_generation() for _ in prompts]
        if self.batched:
            scores = self.batched.read([prompt.picture for prompt in prompts], drafts)
            generate(self.batched.advance, generations)
        else:
            scores = [self._speculate(*each) for each in zip(prompts, drafts, generations, strict=True)]
        return [
            Answer(self.phrase_of(generation), [*map(Phrase, prompt.drafts, tokens, map(tuple, log_probs))])
            for generation, prompt, tokens, log_probs in zip(generations, prompts, drafts, scores, strict=True)
        ]

    def _speculate(self, prompt: Prompt, drafts: Sequence[Tokens], generation: Generation) -> list[list[float]]:
        """As far as some draft is what would have been written, that costs no pass."""
        speculation = self.speculation(prompt.picture, empty_language_cache(self.config), self.prompt)
        speculation.drafts = drafts
        generate(speculation, [generation])
        return speculation.draft_log_probs

    def _prompt(self) -> Tokens:
        return (
            *self._encode("<|im_start|>User:<fake_token_around_image><global-img>"),
            *[PICTURE_SLOT] * self.config.picture_tokens,
            *self._encode(f"<fake_token_around_image>{QUESTION}{END_OF_TURN}\nAssistant:"),
        )

    def _encode(self, text: str) -> Tokens:
        return tuple(self._tokenizer.encode(text, add_special_tokens=False).ids)

    def _vision_examples(self) -> list[tuple[Tensor, ...]]:
        # Tracing would take one tensor, passed many times, for one input.
        cache = [part.clone() for part in empty_vision_cache(self.config)]
        positions = torch.arange(self.config.patches)
        return [
            (cut_patches(pixels, self.config, self._hardware), positions, *cache) for pixels in calibration_pixels()
        ]

    def _language_examples(self) -> list[tuple[Tensor, ...]]:
        tree = DraftTree(self.prompt, [self.tokenize(draft) for draft in CALIBRATION_DRAFTS])
        # An axis that is traced at length 0 or 1 stays so: hence two cached tokens, which nothing sees.
        cache = empty_language_cache(self.config, 2)
        examples = []
        for example in self._vision_examples():
            tokens, picture, positions, sees, wanted = tree.inputs(self.vision(*example)[0])
            examples.append((tokens, picture, positions, torch.nn.functional.pad(sees, (2, 0)), wanted, *cache))
        return examples

    def _vision_spec(self, model: str, runtime: Runtime) -> ExportSpec:
        cache_axes: tuple[dict, ...] = tuple({} for _ in range(2 * self.config.vision_layers + 1))
        return ExportSpec(
            "decoder-vision",
            model,
            lambda: load_vision_tower(
                runtime.weights(model), self.config, WholeVisionTower if self._hardware.dtype else VisionTower
            ),
            self._vision_examples,
            ({0: "patches"}, {0: "patches"}, cache_axes),
            lambda name: None if name == "patch_embedding" else encoder_policy(name),
        )

    def _language_spec(self, model: str, runtime: Runtime) -> ExportSpec:
        cache_axes = tuple({2: "cached"} for _ in range(2 * self.config.layers))
        return ExportSpec(
            "decoder-language",
            model,
            lambda: load_language_model(runtime.weights(model), self.config),
            self._language_examples,
            ({0: "new"}, {}, {0: "new"}, {0: "new", 1: "all"}, {0: "wanted"}, cache_axes),
            lambda name: Conditioning(smooth_channels=True, rotate=True, scale_rows=True),
            takes_batches=False,
        )
