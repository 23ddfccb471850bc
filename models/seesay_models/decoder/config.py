"""A SmolVLM checkpoint's dimensions."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from seesay_models.runtime.folder import ModelsFolder


@dataclass(frozen=True)
class ModelConfig:
    image_px: int
    patch_px: int
    shuffle: int
    vision_width: int
    vision_hidden: int
    vision_heads: int
    vision_layers: int
    vision_eps: float
    width: int
    hidden: int
    heads: int
    kv_heads: int
    head_width: int
    layers: int
    eps: float
    rope_theta: float
    vocabulary: int

    @property
    def patches_per_side(self) -> int:
        return self.image_px // self.patch_px

    @property
    def patches(self) -> int:
        return self.patches_per_side**2

    @property
    def picture_tokens(self) -> int:
        return self.patches // self.shuffle**2

    @classmethod
    def of(cls, model: str, folder: ModelsFolder) -> "ModelConfig":
        """Kept on disk, because importing transformers to fill in a config's defaults takes seconds."""

        def write(target: Path) -> None:
            (target / "shapes.json").write_text(json.dumps(asdict(cls._from_config(folder.description(model)))))

        return cls(**json.loads((folder.derived(model, "shapes", write) / "shapes.json").read_text()))

    @classmethod
    def _from_config(cls, source: Path) -> "ModelConfig":
        from transformers import AutoConfig

        stock = AutoConfig.from_pretrained(source)
        vision, text = stock.vision_config, stock.text_config
        return cls(
            image_px=vision.image_size,
            patch_px=vision.patch_size,
            shuffle=stock.scale_factor,
            vision_width=vision.hidden_size,
            vision_hidden=vision.intermediate_size,
            vision_heads=vision.num_attention_heads,
            vision_layers=vision.num_hidden_layers,
            vision_eps=vision.layer_norm_eps,
            width=text.hidden_size,
            hidden=text.intermediate_size,
            heads=text.num_attention_heads,
            kv_heads=text.num_key_value_heads,
            head_width=text.head_dim,
            layers=text.num_hidden_layers,
            eps=text.rms_norm_eps,
            rope_theta=text.rope_parameters["rope_theta"],
            vocabulary=text.vocab_size,
        )
