"""The stock decoder: transformers' `generate` on one tile, greedy, in the faster of fp32 and bf16."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from PIL import Image
from threadpoolctl import threadpool_limits
from transformers import AutoModelForImageTextToText

from seesay_models.decoder.processor import load_processor
from seesay_models.picture import Pixels
from seesay_models.runtime.hardware import Hardware

QUESTION = "Who is doing what? Answer in one short sentence."
MAX_NEW_TOKENS = 32


class Baseline:
    def __init__(self, source: Path, hardware: Hardware, dtype: torch.dtype = torch.float32) -> None:
        self.dtype, self._hardware = dtype, hardware
        self._processor = load_processor(source)
        self._model = AutoModelForImageTextToText.from_pretrained(source, dtype=dtype).to(hardware.device).eval()

    @classmethod
    def fastest(cls, source: Path, hardware: Hardware, pixels: Pixels) -> "Baseline":
        timed = []
        for dtype in (torch.float32, torch.bfloat16):
            baseline = cls(source, hardware, dtype)
            baseline.caption(pixels)
            started = time.perf_counter()
            baseline.caption(pixels)
            timed.append((time.perf_counter() - started, baseline))
        return min(timed, key=lambda entry: entry[0])[1]

    def caption(self, pixels: Pixels) -> str:
        inputs = self.inputs(pixels, QUESTION)
        with self._all_cores():
            tokens = self._model.generate(**inputs, max_new_tokens=MAX_NEW_TOKENS, do_sample=False, use_cache=True)
        return self._processor.decode(tokens[0, inputs["input_ids"].shape[1] :], skip_special_tokens=True).strip()

    def continuation(self, pixels: Pixels, question: str, most: int) -> tuple[int, ...]:
        """The greedy tokens to the end of the answer's first sentence."""
        inputs = self.inputs(pixels, question)
        endings = self._processor.tokenizer.convert_tokens_to_ids([".", "<end_of_utterance>"])
        with self._all_cores():
            tokens = self._model.generate(
                **inputs, max_new_tokens=most, do_sample=False, use_cache=True, eos_token_id=endings
            )
        return tuple(tokens[0, inputs["input_ids"].shape[1] :].tolist())

    def inputs(self, pixels: Pixels, question: str) -> dict:
        turn = {"role": "user", "content": [{"type": "image"}, {"type": "text", "text": question}]}
        text = self._processor.apply_chat_template([turn], add_generation_prompt=True)
        inputs = self._processor(
            text=text, images=[Image.fromarray(pixels)], do_image_splitting=False, return_tensors="pt"
        )
        return inputs.to(self._hardware.device, self.dtype)

    @contextmanager
    def _all_cores(self) -> Iterator[None]:
        torch.set_num_threads(self._hardware.threads)
        with threadpool_limits(self._hardware.threads), torch.inference_mode():
            yield
        self._hardware.limit_library_threads()
