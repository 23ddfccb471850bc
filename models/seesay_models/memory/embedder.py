"""SigLIP2: pictures and phrases as unit vectors in one space."""

import json
from collections.abc import Sequence
from functools import lru_cache

import torch
from tokenizers import Tokenizer
from torch import Tensor, nn

from seesay_models.picture import Pixels, resize
from seesay_models.runtime.int8 import Conditioning, encoder_policy
from seesay_models.runtime.network import Blueprint, Runtime
from seesay_models.samples import calibration_pixels
from seesay_models.sights import Vector
from seesay_models.stopwatch import timed

# The model was trained on lower-case text padded to this length, and reads the last position.
TEXT_TOKENS = 64
CACHED_PHRASES = 4096
CALIBRATION_SENTENCES = ("A person opens a door.", "Cars wait at a red light.", "A dog runs on the beach.")


class PictureTower(nn.Module):
    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, pixels: Tensor) -> tuple[Tensor]:
        scaled = pixels.permute(2, 0, 1)[None].to(next(self.parameters()).dtype) / 127.5 - 1
        return (self.model(pixel_values=scaled).pooler_output,)


class TextTower(nn.Module):
    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, tokens: Tensor) -> tuple[Tensor]:
        return (self.model(input_ids=tokens[None]).pooler_output,)


class Embedder:
    def __init__(self, model: str, runtime: Runtime) -> None:
        self.model = model
        self._source = runtime.folder.source(model)
        self._picture_px = json.loads((self._source / "preprocessor_config.json").read_text())["size"]["width"]
        self._tokenizer = Tokenizer.from_file(str(self._source / "tokenizer.json"))
        self._tokenizer.enable_padding(length=TEXT_TOKENS, pad_id=self._tokenizer.token_to_id("<pad>"))
        self._tokenizer.enable_truncation(TEXT_TOKENS)
        self.picture_tower = runtime.load(
            Blueprint(
                "memory-picture",
                model,
                lambda: PictureTower(self._pretrained("vision_model")),
                lambda: [(self._picture_input(pixels),) for pixels in calibration_pixels()],
                int8=lambda name: encoder_policy(name) if ".encoder." in name else None,
            )
        )
        self.text_tower = runtime.load(
            Blueprint(
                "memory-text",
                model,
                lambda: TextTower(self._pretrained("text_model")),
                lambda: [(self._text_input(sentence),) for sentence in CALIBRATION_SENTENCES],
                int8=lambda name: Conditioning(smooth_channels=True, rotate=True, scale_rows=True),
            )
        )
        self.phrase = lru_cache(CACHED_PHRASES)(self._phrase)

    @timed("memory")
    def picture(self, pixels: Pixels) -> Vector:
        return _unit(self.picture_tower(self._picture_input(pixels)))

    def _phrase(self, text: str) -> Vector:
        return _unit(self.text_tower(self._text_input(text)))

    def _picture_input(self, pixels: Pixels) -> Tensor:
        return torch.from_numpy(resize(pixels, self._picture_px, self._picture_px))

    def _text_input(self, text: str) -> Tensor:
        return torch.tensor(self._tokenizer.encode(text.lower()).ids)

    def _pretrained(self, tower: str) -> nn.Module:
        from transformers import SiglipModel
        from transformers.utils import logging

        logging.set_verbosity_error()
        logging.disable_progress_bar()
        return SiglipModel.from_pretrained(self._source, dtype=torch.float32).get_submodule(tower)


def _unit(outputs: Sequence[Tensor]) -> Vector:
    return nn.functional.normalize(outputs[0][0].float(), dim=0).cpu().numpy()
