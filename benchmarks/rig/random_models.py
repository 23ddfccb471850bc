"""Models with random weights in given shapes, for machines that cannot reach the hub."""

import itertools
import json
import math
import string
from pathlib import Path

import torch
from tokenizers import Regex, Tokenizer, models, pre_tokenizers
from transformers import (
    DetrConfig,
    DetrForObjectDetection,
    ResNetConfig,
    ResNetModel,
    SiglipConfig,
    SiglipModel,
    SmolVLMConfig,
    SmolVLMForConditionalGeneration,
)

from seesay_models.options import ModelOptions

TINY = {"hidden_size": 64, "intermediate_size": 128, "num_hidden_layers": 2, "num_attention_heads": 2}
TINY_LOGIT_SCALE, TINY_TEXT_TOKENS = 50, 32
RESNET_18 = {"layer_type": "basic", "depths": [2, 2, 2, 2], "hidden_sizes": [64, 128, 256, 512]}
DECODER_500M = {
    "vision_config": {"hidden_size": 768, "num_attention_heads": 12, "image_size": 512, "patch_size": 16},
    "text_config": {
        "model_type": "llama",
        "hidden_size": 960,
        "intermediate_size": 2560,
        "num_hidden_layers": 32,
        "num_attention_heads": 15,
        "num_key_value_heads": 5,
        "vocab_size": 49280,
    },
    "scale_factor": 4,
}
# The 2.2B decoder's picture, patches and pixel shuffle, on tiny layers.
DECODER_TINY = {
    "vision_config": TINY | {"image_size": 384, "patch_size": 14},
    "text_config": TINY
    | {"model_type": "llama", "num_key_value_heads": 1, "vocab_size": 512, "initializer_range": 0.2},
    "scale_factor": 3,
}


def write_random_models(folder: Path, *, tiny: bool) -> ModelOptions:
    """Full size is the 500M decoder, ResNet-18, SigLIP2 base and DETR."""
    torch.manual_seed(0)
    config = SmolVLMConfig(**(DECODER_TINY if tiny else DECODER_500M), image_token_id=1, pad_token_id=2)
    SmolVLMForConditionalGeneration(config).save_pretrained(folder / "decoder")
    _write_tokenizer(folder / "decoder", config.text_config.vocab_size)

    resnet = {"depths": [1, 1, 1, 1], "hidden_sizes": [16, 16, 32, 32]} if tiny else RESNET_18
    ResNetModel(ResNetConfig(**resnet)).save_pretrained(folder / "resnet")

    tower, words = (TINY, 512) if tiny else ({}, 256_000)
    siglip = SiglipConfig(
        text_config=tower | {"vocab_size": words, "max_position_embeddings": TINY_TEXT_TOKENS if tiny else 64},
        vision_config=dict(tower),
    )
    embedder = SiglipModel(siglip)
    embedder.logit_scale.data.fill_(math.log(TINY_LOGIT_SCALE if tiny else 112))
    embedder.save_pretrained(folder / "embedder")
    (folder / "embedder/preprocessor_config.json").write_text(json.dumps({"size": {"width": 224, "height": 224}}))
    (folder / "embedder/tokenizer_config.json").write_text(json.dumps({"pad_token": "<pad>"}))
    _write_tokenizer(folder / "embedder", words)

    backbone = ResNetConfig(**(resnet if tiny else {}), out_features=["stage4"])
    layers = {"encoder_layers": 1, "decoder_layers": 1} if tiny else {}
    names = {number: "person" if number == 1 else f"thing {number}" for number in range(91)}
    DetrForObjectDetection(DetrConfig(backbone_config=backbone, id2label=names, **layers)).save_pretrained(
        folder / "detector"
    )
    paths = {name: str(folder / name) for name in ("decoder", "resnet", "embedder", "detector")}
    return ModelOptions(models_dir=folder / "prepared", **paths)


def _write_tokenizer(folder: Path, size: int) -> None:
    """One token a word, as near as the real ones give. Real words are all unknown to it."""
    words = map("".join, itertools.product(string.ascii_lowercase, repeat=4))
    vocabulary = {word: number for number, word in enumerate(["<pad>", *itertools.islice(words, size - 1)])}
    tokenizer = Tokenizer(models.WordLevel(vocabulary, "<pad>"))
    tokenizer.pre_tokenizer = pre_tokenizers.Split(Regex(r"<[^>]+>| ?\w+|\W"), "isolated")
    tokenizer.save(str(folder / "tokenizer.json"))
