"""Any image-text-to-text model that transformers loads, through its own processor and chat template."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from seesay_models.decoder.decoder import Answer, Phrase, Prompt
from seesay_models.decoder.patches import View
from seesay_models.decoder.processor import load_processor
from seesay_models.errors import ModelError
from seesay_models.runtime.batches import Stage
from seesay_models.runtime.network import Runtime
from seesay_models.runtime.pretrained import config_of, loading

MOST_PICTURES, MAX_NEW_TOKENS = 5, 64
# A large model's caches are many times those that the batch size is reckoned for.
LARGEST_BATCH = 8


class GeneralDecoder:
    def __init__(self, model: str, runtime: Runtime) -> None:
        from transformers import AutoModelForImageTextToText

        source, self._hardware = runtime.folder.source(model), runtime.hardware
        dtype = self._hardware.dtype or torch.float32
        if dtype == torch.float16 and config_of(source).get("model_type", "").startswith("gemma"):
            dtype = torch.float32  # it overflows, on a card too old for bfloat16
        with loading(model, "an image-text-to-text model with a chat template"):
            self.model: Any = AutoModelForImageTextToText.from_pretrained(source, dtype=dtype, trust_remote_code=False)
            self.model.to(self._hardware.device)
            self._processor = load_processor(source)
            tokenizer = self._processor.tokenizer
            tokenizer.padding_side, tokenizer.pad_token = "left", tokenizer.pad_token or tokenizer.eos_token
            if hasattr(self._processor.image_processor, "do_image_splitting"):
                self._processor.image_processor.do_image_splitting = False  # it would enlarge a frame to many tiles
            opening = tokenizer.decode(self._inputs([_blank_prompt(1)])["input_ids"][0])
        if opening.rstrip().endswith("<think>"):
            raise ModelError(f"{model} always thinks before it answers, which takes too long. Use its Instruct model.")
        self.most_pictures = MOST_PICTURES if self._takes(MOST_PICTURES) else 1
        self.placement = f"{self._hardware.device.type}, transformers {str(dtype).removeprefix('torch.')}"
        most = min(LARGEST_BATCH, self._hardware.batch)
        self.encode = Stage("decoder_vision", _pixels_of, most)
        self.write = Stage("decoder_language", self._write, most)

    def _takes(self, pictures: int) -> bool:
        try:
            self._inputs([_blank_prompt(pictures)])
        except Exception:  # processors and templates each refuse in their own way
            return False
        return True

    def _write(self, prompts: Sequence[Prompt]) -> list[Answer]:
        inputs, tokenizer = self._inputs(prompts), self._processor.tokenizer
        with self._hardware.torch_threads():
            written = self.model.generate(
                **inputs.to(self._hardware.device, self.model.dtype),
                max_new_tokens=MAX_NEW_TOKENS,
                do_sample=False,
                use_cache=True,
                pad_token_id=tokenizer.pad_token_id,
            )
        first = 0 if self.model.config.is_encoder_decoder else inputs["input_ids"].shape[1]
        rows = (tuple(token for token in row if token != tokenizer.pad_token_id) for row in written[:, first:].tolist())
        return [Answer(Phrase(self._text_of(row), row), []) for row in rows]

    def _text_of(self, tokens: tuple[int, ...]) -> str:
        """Of an answer that ran out of room, only its first sentence."""
        text = self._processor.tokenizer.decode(tokens, skip_special_tokens=True).strip()
        return text if len(tokens) < MAX_NEW_TOKENS else text[: text.find(". ") + 1]

    def _inputs(self, prompts: Sequence[Prompt]) -> Any:
        return self._processor.apply_chat_template(
            [[_turn_of(prompt)] for prompt in prompts],
            add_generation_prompt=True,
            tokenize=True,
            return_dict=True,
            return_tensors="pt",
            processor_kwargs={"padding": True},
            **{"enable_thinking": False} if "enable_thinking" in str(self._processor.chat_template) else {},
        )


def _pixels_of(views: Sequence[View]) -> list[Tensor]:
    return [torch.from_numpy(np.array(view.pixels)) for view in views]


def _turn_of(prompt: Prompt) -> dict[str, Any]:
    images = [{"type": "image", "image": Image.fromarray(one.numpy())} for one in (prompt.picture, *prompt.further)]
    return {"role": "user", "content": [*images, {"type": "text", "text": prompt.question}]}


def _blank_prompt(pictures: int) -> Prompt:
    blank = torch.zeros((64, 64, 3), dtype=torch.uint8)
    return Prompt(blank, further=[blank] * (pictures - 1))
