"""What one stream's vision tower last saw, and which patches must be computed again."""

import time
from collections.abc import Sequence
from typing import NamedTuple
from weakref import WeakSet

import cv2
import numpy as np
import torch
from torch import Tensor

from seesay_models.decoder.config import ModelConfig
from seesay_models.decoder.vision import empty_vision_cache
from seesay_models.picture import Pixels
from seesay_models.runtime.batches import Stage
from seesay_models.runtime.hardware import Hardware
from seesay_models.runtime.network import Network

# Set by benchmarks/quality/agreement.py.
CHANGED_PATCH_LEVELS = (3.0, 6.0)
# Between those bounds, this share of the picture's contrast: on bare asphalt, a faint change is all there is.
CHANGED_PATCH_CONTRAST = 0.2
MIN_STALE_REFRESHED = 96
STALE_REFRESHED_PER_CHANGED = 0.4
FULL_PASS_SHARE = 0.85


def cut_patches(pixels: Pixels, config: ModelConfig, hardware: Hardware) -> Tensor:
    """One row of bytes a patch. Like the model's own processor, this stretches the picture to a square."""
    side, patch_px = config.patches_per_side, config.patch_px
    square = hardware.resized(pixels, config.image_px, config.image_px)[: side * patch_px, : side * patch_px]
    return square.reshape(side, patch_px, side, -1).transpose(1, 2).reshape(side * side, -1)


class View(NamedTuple):
    cache: "PatchCache | None"
    pixels: Pixels
    exact: bool = False
    """Recomputes every patch, so that none remembers an earlier scene."""


class Vision:
    """The tower, for all streams. A CPU keeps their caches within its budget. A GPU batches whole pictures."""

    def __init__(self, tower: Network, config: ModelConfig, hardware: Hardware) -> None:
        self.tower, self.config, self._hardware = tower, config, hardware
        self.stage = Stage("decoder_vision", self._encode, hardware.batch)
        self._filled: WeakSet[PatchCache] = WeakSet()
        self._most_filled = hardware.cache_bytes // sum(part.nbytes for part in empty_vision_cache(config))

    def _encode(self, asked: Sequence[View]) -> Sequence[Tensor]:
        patches = [cut_patches(pixels, self.config, self._hardware) for _, pixels, _ in asked]
        if self._hardware.dtype is not None:
            return self.tower(torch.stack(patches))[0].unbind()
        ((cache, _, exact),) = asked
        cache = cache or PatchCache(self)
        tokens = cache.update(patches[0].numpy(), exact)
        self._filled.add(cache)
        for idle in sorted(self._filled, key=lambda one: -one.used_at)[self._most_filled :]:
            self._filled.remove(idle)
            idle.clear()
        return [tokens]


class PatchCache:
    def __init__(self, vision: Vision) -> None:
        self._vision, self._config = vision, vision.config
        self._staleness = np.zeros(vision.config.patches)
        self.recomputed_share, self.used_at = 1.0, 0.0
        self.clear()

    def clear(self) -> None:
        self._patches: np.ndarray | None = None
        self._cache: list[Tensor] = []

    def encode(self, pixels: Pixels, *, exact: bool = False) -> Tensor:
        """The picture's tokens."""
        return self._vision.stage([View(self, pixels, exact)])[0]

    def update(self, patches: np.ndarray, exact: bool) -> Tensor:
        if self._patches is None:
            self._patches, self._cache, exact = patches.copy(), empty_vision_cache(self._config), True
        positions = np.arange(len(patches)) if exact else self._choose(patches, self._patches)
        tokens, *self._cache = self._vision.tower(
            torch.from_numpy(patches[positions]), torch.from_numpy(positions), *self._cache
        )
        self._patches[positions] = patches[positions]
        self._staleness[positions] = 0
        self.recomputed_share, self.used_at = len(positions) / len(patches), time.monotonic()
        return tokens

    def _choose(self, patches: np.ndarray, cached: np.ndarray) -> np.ndarray:
        """The changed patches, and the unchanged ones around which most has changed since their last turn."""
        levels = cv2.absdiff(patches, cached).mean(1, dtype=np.float32)
        changed = levels > np.clip(CHANGED_PATCH_CONTRAST * patches[:, ::16].std(), *CHANGED_PATCH_LEVELS)
        side = self._config.patches_per_side
        nearby = cv2.GaussianBlur(changed.reshape(side, side).astype(np.float32), (0, 0), 1.5).ravel()
        self._staleness += nearby + changed.mean() + 0.02 * levels
        count = int(changed.sum())
        count += max(MIN_STALE_REFRESHED, int(STALE_REFRESHED_PER_CHANGED * count))
        if count > FULL_PASS_SHARE * len(changed):
            return np.arange(len(changed))
        # The tower keeps what it knows of the whole scene in a few background patches, whose outputs are long.
        # A tenth of the unchanged patches holds two thirds of the error of leaving them all alone.
        lengths = self._cache[-1].norm(dim=1).numpy()
        need = np.where(changed, np.inf, self._staleness * lengths**3)
        return np.sort(np.argsort(-need, kind="stable")[:count])
