"""Fills the decoder's modules from a SmolVLM checkpoint."""

from pathlib import Path

import torch
from safetensors import safe_open
from torch import Tensor

from seesay_models.decoder.config import ModelConfig
from seesay_models.decoder.language import LanguageModel
from seesay_models.decoder.vision import VisionTower

FUSED = {"qkv_proj": ("q_proj", "k_proj", "v_proj"), "gate_up_proj": ("gate_proj", "up_proj")}
LEVELS_LEFT_OUT = {"model", "embeddings", "encoder", "self_attn", "mlp", "modality_projection", "proj"}


def load_vision_tower(source: Path, config: ModelConfig, kind: type[VisionTower]) -> VisionTower:
    weights = _read(source, ("model.vision_model.", "model.connector."))
    # A convolution whose stride is its size is a linear layer on each patch's bytes.
    weights["patch_embedding.weight"] = weights["patch_embedding.weight"].permute(0, 2, 3, 1).flatten(1)
    with torch.device("meta"):
        tower = kind(config)
    tower.load_state_dict(weights, assign=True)
    return tower


def load_language_model(source: Path, config: ModelConfig) -> LanguageModel:
    weights = _read(source, ("model.text_model.", "lm_head."))
    weights.setdefault("lm_head.weight", weights["embed_tokens.weight"])  # tied weights are stored once
    with torch.device("meta"):
        model = LanguageModel(config)
    model.load_state_dict(weights, assign=True)
    return model


def _read(source: Path, prefixes: tuple[str, ...]) -> dict[str, Tensor]:
    weights = {}
    for file in source.glob("*.safetensors"):
        with safe_open(file, "pt") as stored:
            for name in filter(lambda name: name.startswith(prefixes), stored.keys()):
                levels = [
                    level for level in name.split(".") if level not in LEVELS_LEFT_OUT and not level.endswith("_model")
                ]
                weights[".".join(levels)] = stored.get_tensor(name).float()
    for fused, parts in FUSED.items():
        for name in [name for name in weights if f".{parts[0]}." in name]:
            pieces = [weights.pop(name.replace(parts[0], part)) for part in parts]
            weights[name.replace(parts[0], fused)] = torch.cat(pieces)
    return weights
