"""What one stream's vision tower last saw, and which patches must be computed again."""

import cv2
import numpy as np
import torch
from torch import Tensor

from seesay_models.decoder.shapes import Shapes
from seesay_models.decoder.vision import empty_vision_cache
from seesay_models.picture import Pixels, resize
from seesay_models.runtime.network import Network

# Set by benchmarks/agreement.py.
CHANGED_PATCH_LEVELS = (3.0, 6.0)
# Between those bounds, this share of the picture's contrast: on bare asphalt, a faint change is all there is.
CHANGED_PATCH_CONTRAST = 0.2
MIN_STALE_REFRESHED = 96
STALE_REFRESHED_PER_CHANGED = 0.4
FULL_PASS_SHARE = 0.85


def cut_patches(pixels: Pixels, shapes: Shapes) -> np.ndarray:
    """One row of bytes a patch. Like the model's own processor, this stretches the picture to a square."""
    side, patch_px = shapes.patches_per_side, shapes.patch_px
    square = resize(pixels, shapes.image_px, shapes.image_px)[: side * patch_px, : side * patch_px]
    return square.reshape(side, patch_px, side, -1).swapaxes(1, 2).reshape(side * side, -1)


class PatchCache:
    def __init__(self, tower: Network, shapes: Shapes) -> None:
        self._tower, self._shapes = tower, shapes
        self._patches: np.ndarray | None = None
        self._cache: list[Tensor] = []
        self._staleness = np.zeros(shapes.patches)
        self.recomputed_share = 0.0

    def encode(self, pixels: Pixels, *, exact: bool = False) -> Tensor:
        """The picture's tokens. `exact` recomputes every patch, so that none remembers an earlier scene."""
        patches = cut_patches(pixels, self._shapes)
        if self._patches is None:
            self._patches, self._cache, exact = patches.copy(), empty_vision_cache(self._shapes), True
        positions = np.arange(len(patches)) if exact else self._choose(patches, self._patches)
        tokens, *self._cache = self._tower(
            torch.from_numpy(patches[positions]), torch.from_numpy(positions), *self._cache
        )
        self._patches[positions] = patches[positions]
        self._staleness[positions] = 0
        self.recomputed_share = len(positions) / len(patches)
        return tokens

    def _choose(self, patches: np.ndarray, cached: np.ndarray) -> np.ndarray:
        """The changed patches, and the unchanged ones around which most has changed since their last turn."""
        levels = cv2.absdiff(patches, cached).mean(1, dtype=np.float32)
        changed = levels > np.clip(CHANGED_PATCH_CONTRAST * patches[:, ::16].std(), *CHANGED_PATCH_LEVELS)
        side = self._shapes.patches_per_side
        nearby = cv2.GaussianBlur(changed.reshape(side, side).astype(np.float32), (0, 0), 1.5).ravel()
        self._staleness += nearby + changed.mean() + 0.02 * levels
        count = int(changed.sum())
        count += max(MIN_STALE_REFRESHED, int(STALE_REFRESHED_PER_CHANGED * count))
        if count > FULL_PASS_SHARE * len(changed):
            return np.arange(len(changed))
        # The tower keeps what it knows of the whole scene in a few background patches, whose outputs are long.
        # A tenth of the unchanged patches holds two thirds of the error of leaving them all alone.
        lengths = self._cache[-1].float().norm(dim=1).cpu().numpy()
        need = np.where(changed, np.inf, self._staleness * lengths**3)
        return np.sort(np.argsort(-need, kind="stable")[:count])
