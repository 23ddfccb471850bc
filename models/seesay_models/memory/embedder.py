"""SigLIP or SigLIP2: pictures and phrases as vectors in one space."""

from collections import OrderedDict
from collections.abc import Sequence
from pathlib import Path

import torch
from safetensors import safe_open
from tokenizers import Tokenizer
from torch import Tensor, nn

from seesay_models.errors import ModelError
from seesay_models.picture import Pixels
from seesay_models.records import Vector
from seesay_models.runtime.batches import Stage
from seesay_models.runtime.folder import ModelsFolder
from seesay_models.runtime.int8 import Conditioning, encoder_policy
from seesay_models.runtime.network import ExportSpec, Runtime
from seesay_models.runtime.pretrained import config_of, loading
from seesay_models.runtime.samples import calibration_pixels

# Where a config does not say, transformers takes this.
DEFAULT_TEXT_TOKENS = 64
CACHED_PHRASES = 4096
CALIBRATION_SENTENCES = ("A person opens a door.", "Cars wait at a red light.", "A dog runs on the beach.")


class PictureTower(nn.Module):
    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, pixels: Tensor) -> tuple[Tensor]:
        scaled = pixels.permute(0, 3, 1, 2).to(next(self.parameters()).dtype) / 127.5 - 1
        return (self.model(pixel_values=scaled).pooler_output,)


class TextTower(nn.Module):
    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, tokens: Tensor) -> tuple[Tensor]:
        return (self.model(input_ids=tokens).pooler_output,)


class Embedder:
    def __init__(self, model: str, runtime: Runtime) -> None:
        self.model, self._hardware = model, runtime.hardware
        description = runtime.folder.description(model)
        config = config_of(description)
        if (kind := config.get("model_type")) != "siglip":
            raise ModelError(
                f"The embedder must be a SigLIP or SigLIP2 model of a fixed size, and {model} is {kind!r}."
            )
        size = config_of(description, "preprocessor_config.json")["size"]
        self._width, self._height = size["width"], size["height"]
        # It was trained on lower-case text padded to its full length, and reads the last position.
        self.text_tokens = config.get("text_config", {}).get("max_position_embeddings", DEFAULT_TEXT_TOKENS)
        pad = config_of(description, "tokenizer_config.json")["pad_token"]
        self._tokenizer = Tokenizer.from_file(str(description / "tokenizer.json"))
        self._tokenizer.enable_padding(length=self.text_tokens, pad_id=self._tokenizer.token_to_id(pad))
        self._tokenizer.enable_truncation(self.text_tokens)
        self.picture_tower = runtime.load(
            ExportSpec(
                "memory-picture",
                model,
                lambda: PictureTower(_pretrained(model, runtime, "vision_model")),
                lambda: [(self._picture_input([pixels]),) for pixels in calibration_pixels()],
                int8=lambda name: encoder_policy(name) if ".encoder." in name else None,
            )
        )
        self.text_tower = runtime.load(
            ExportSpec(
                "memory-text",
                model,
                lambda: TextTower(_pretrained(model, runtime, "text_model")),
                lambda: [(self._text_input([sentence]),) for sentence in CALIBRATION_SENTENCES],
                int8=lambda name: Conditioning(smooth_channels=True, rotate=True, scale_rows=True),
                float16_tables=("model.embeddings.token_embedding",),
            )
        )
        self.logit_scale = _logit_scale(model, runtime.folder)
        runtime.folder.give_back(model)
        self.pictures = Stage("memory", self._embed_pictures, runtime.hardware.batch)
        self.new_phrases = Stage("phrases", self._embed_phrases, runtime.hardware.batch)
        self.known_phrases: OrderedDict[str, Vector] = OrderedDict()

    def picture(self, pixels: Pixels) -> Vector:
        return self.pictures([pixels])[0]

    def phrase(self, text: str) -> Vector:
        return self.phrases([text])[0]

    def phrases(self, texts: Sequence[str]) -> list[Vector]:
        """The latest are remembered, so only one thread may call this."""
        known = self.known_phrases
        if new := [text for text in dict.fromkeys(texts) if text not in known]:
            known.update(zip(new, self.new_phrases(new), strict=True))
        for text in texts:
            known.move_to_end(text)
        while len(known) > max(CACHED_PHRASES, len(texts)):
            known.popitem(last=False)
        return [known[text] for text in texts]

    def _embed_pictures(self, pictures: Sequence[Pixels]) -> list[Vector]:
        return _units(self.picture_tower(self._picture_input(pictures)))

    def _embed_phrases(self, texts: Sequence[str]) -> list[Vector]:
        return [self.logit_scale * one for one in _units(self.text_tower(self._text_input(texts)))]

    def _picture_input(self, pictures: Sequence[Pixels]) -> Tensor:
        return torch.stack([self._hardware.resized(pixels, self._width, self._height) for pixels in pictures])

    def _text_input(self, texts: Sequence[str]) -> Tensor:
        return torch.tensor([self._tokenizer.encode(text.lower()).ids for text in texts])


def _pretrained(model: str, runtime: Runtime, tower: str) -> nn.Module:
    from transformers import SiglipModel

    source = runtime.weights(model)
    with loading(model, "an embedder"):
        return SiglipModel.from_pretrained(source, dtype=torch.float32).get_submodule(tower)


def _logit_scale(model: str, folder: ModelsFolder) -> float:
    def write(target: Path) -> None:
        (target / "scale.txt").write_text(str(_stored_logit_scale(folder.borrowed(model))))

    if checkpoint := folder.kept(model):
        return _stored_logit_scale(checkpoint)
    return float((folder.derived(model, "logit-scale", write) / "scale.txt").read_text())


def _stored_logit_scale(source: Path) -> float:
    for file in source.glob("*.safetensors"):
        with safe_open(file, "pt") as stored:
            if "logit_scale" in stored.keys():  # noqa: SIM118  (it is no dict)
                return float(stored.get_tensor("logit_scale").float().exp())
    raise ModelError(f"{source} has no logit_scale in a safetensors file.")


def _units(outputs: Sequence[Tensor]) -> list[Vector]:
    return [vector.copy() for vector in nn.functional.normalize(outputs[0].float(), dim=1).cpu().numpy()]
