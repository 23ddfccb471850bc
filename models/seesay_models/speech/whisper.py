"""One pass of Whisper over up to 30 s of sound, through faster-whisper."""

import ctypes
import logging
import math
from collections.abc import Sequence
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, distribution
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from faster_whisper import WhisperModel
from faster_whisper.tokenizer import Tokenizer
from faster_whisper.transcribe import get_suppressed_tokens

from seesay_models.errors import ModelError
from seesay_models.events import SAMPLE_RATE, Samples
from seesay_models.options import CPU_SPEECH, GPU_SPEECH, ModelOptions, default_threads
from seesay_models.runtime.folder import ModelsFolder
from seesay_models.runtime.pretrained import config_of, loading

log = logging.getLogger(__name__)

# Whisper was trained on 30 s, most of it padding here. On a CPU it is given less, which costs a third as much.
FULL_S, LEAST_S, PADDING_S = 30, 10, 3
MOST_TOKENS, TOKENS_A_SECOND, SPARE_TOKENS, EARLIER_TOKENS = 448, 20, 16, 48
# Whisper's own test for a window with no speech.
NO_SPEECH, LEAST_LOG_PROB = 0.6, -1.0
RUN_TOKENS, LEAST_NEW_RUNS = 8, 0.5
BEAMS = 3
CUBLAS = ("libcublasLt.so.12", "libcublas.so.12")


class Aligned(NamedTuple):
    """A word with its punctuation, timed from the start of the sound."""

    start_s: float
    end_s: float
    text: str
    tokens: list[int]
    chance: float


class Encoded(NamedTuple):
    samples: Samples
    states: Any
    is_full: bool


class Whisper:
    def __init__(self, options: ModelOptions, on_gpu: bool, threads: int | None = None) -> None:
        """Fetches and converts the model if it is not yet in the models folder."""
        if on_gpu and not (on_gpu := _has_cublas()):
            log.warning("Speech runs on the CPU, because cuBLAS 12 is missing. Install Seesay with its `gpu` extra.")
        (self.name, folder), self._on_gpu = prepare_speech(options, on_gpu), on_gpu
        with loading(self.name, "Whisper"):
            self._model = WhisperModel(
                str(folder),
                "cuda" if on_gpu else "cpu",
                compute_type="auto" if on_gpu else "int8",
                cpu_threads=threads or options.threads or default_threads(),
            )

    def encode(self, samples: Samples, *, full: bool = False) -> Encoded:
        needed_s = max(LEAST_S, math.ceil(len(samples) / SAMPLE_RATE) + PADDING_S)
        length_s = FULL_S if full or self._on_gpu else min(FULL_S, needed_s)
        padded = np.pad(samples, (0, length_s * SAMPLE_RATE - len(samples)))
        features = self._model.feature_extractor(padded)[:, : length_s * self._model.frames_per_second]
        return Encoded(samples, self._model.encode(features), length_s == FULL_S)

    def languages(self, sound: Encoded) -> dict[str, float]:
        if not self._model.model.is_multilingual:
            return {"en": 1.0}
        return {token[2:-2]: chance for token, chance in self._model.model.detect_language(sound.states)[0]}

    def words(
        self, sound: Encoded, language: str, known: Sequence[int], earlier: Sequence[int]
    ) -> list[Aligned] | None:
        """Those that follow the `known` tokens, with which the sound begins. `earlier` ones were said before it.

        None if there are more than one pass can write, or the decoder is stuck in a loop.
        """
        model = self._model
        if model.model.is_multilingual and language not in model.supported_languages:
            raise ModelError(f"{self.name} knows no language {language!r}.")
        tokenizer = Tokenizer(model.hf_tokenizer, model.model.is_multilingual, "transcribe", language)
        prompt = [*model.get_prompt(tokenizer, [*earlier[-EARLIER_TOKENS:]], without_timestamps=True), *known]
        most = SPARE_TOKENS + round(TOKENS_A_SECOND * len(sound.samples) / SAMPLE_RATE)
        result = model.model.generate(
            sound.states,
            [prompt],
            beam_size=BEAMS,
            max_length=min(MOST_TOKENS, 2 * (len(prompt) + most)),
            return_scores=True,
            return_no_speech_prob=True,
            suppress_blank=not known,
            suppress_tokens=get_suppressed_tokens(tokenizer, [-1]),
        )[0]
        new = [token for token in result.sequences_ids[0][len(known) :] if token < tokenizer.eot]
        if len(new) >= min(most, MOST_TOKENS // 2 - len(known) - 1) or _is_looping(new):
            return None if sound.is_full else self.words(self.encode(sound.samples, full=True), language, known, ())
        if not new or (result.no_speech_prob > NO_SPEECH and result.scores[0] < LEAST_LOG_PROB):
            return []
        frames = len(sound.samples) // model.feature_extractor.hop_length
        return _after(len(known), model.find_alignment(tokenizer, [[*known, *new]], sound.states, frames)[0])


def prepare_speech(options: ModelOptions, on_gpu: bool) -> tuple[str, Path]:
    """The model's name, and its files as CTranslate2 reads them, from either that format or transformers'."""
    model, folder = options.speech_model or (GPU_SPEECH if on_gpu else CPU_SPEECH), ModelsFolder(options.models_dir)

    def convert(target: Path) -> None:
        from ctranslate2.converters import TransformersConverter

        source = folder.borrowed(model)
        with loading(model, "Whisper"):
            converter = TransformersConverter(str(source), copy_files=["tokenizer.json", "preprocessor_config.json"])
            converter.convert(str(target), quantization="int8", force=True)

    if "model_type" not in config_of(folder.description(model)):  # only transformers' format names one
        return model, folder.source(model)
    converted = folder.derived(model, "ctranslate2-int8", convert)
    folder.give_back(model)
    return model, converted


def _is_looping(tokens: list[int]) -> bool:
    """By tokens, since Whisper's own test of how text compresses takes ordinary Hindi or Thai for a loop."""
    runs = [tuple(tokens[at : at + RUN_TOKENS]) for at in range(len(tokens) - RUN_TOKENS + 1)]
    return len(set(runs)) < LEAST_NEW_RUNS * len(runs)


def _after(known_tokens: int, pieces: list[dict[str, Any]]) -> list[Aligned]:
    """Punctuation joins the word before it, but the pause that it is aligned with does not."""
    words: list[Aligned] = []
    for piece in pieces:
        text, tokens = piece["word"], piece["tokens"]
        known_tokens -= len(tokens)
        if known_tokens >= 0:
            continue
        is_spoken = any(map(str.isalnum, text))
        if words and not text.startswith(" ") and not (is_spoken and _is_unspaced(text)):
            last = words.pop()
            end_s = float(piece["end"]) if is_spoken else last.end_s
            words.append(Aligned(last.start_s, end_s, last.text + text, last.tokens + tokens, last.chance))
        elif is_spoken or text.startswith(" "):
            words.append(
                Aligned(float(piece["start"]), float(piece["end"]), text, tokens[known_tokens:], piece["probability"])
            )
    return words


def _is_unspaced(text: str) -> bool:
    """From Thai on, Unicode has the scripts that are written without spaces."""
    return text[0] >= "\u0e00"


def _has_cublas() -> bool:
    """CTranslate2 is built for CUDA 12, and torch may have brought another."""
    with suppress(PackageNotFoundError, OSError):
        for name in CUBLAS:
            ctypes.CDLL(str(distribution("nvidia-cublas-cu12").locate_file(f"nvidia/cublas/lib/{name}")))
    with suppress(OSError):
        return bool(ctypes.CDLL(CUBLAS[-1]))
    return False
