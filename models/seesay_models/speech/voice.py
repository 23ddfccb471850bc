"""Tells a voice from other sound, with the Silero detector that faster-whisper brings."""

import numpy as np
from faster_whisper.vad import get_vad_model
from numpy.typing import NDArray

from seesay_models.events import SAMPLE_RATE, Samples

FRAME, CONTEXT = 512, 64
FRAME_S = FRAME / SAMPLE_RATE
OPENS, CLOSES = 0.5, 0.35


class VoiceDetector:
    """Keeps its state from one piece of a stream to the next, which faster-whisper's own wrapper does not."""

    def __init__(self) -> None:
        self._unjudged = np.zeros(CONTEXT, np.float32)
        self._h = self._c = np.zeros((1, 1, 128), np.float32)
        self._is_voiced = False

    def voiced(self, samples: Samples) -> NDArray[np.bool_]:
        """For each frame that these complete."""
        self._unjudged = np.concatenate([self._unjudged, samples])
        voiced = np.zeros((len(self._unjudged) - CONTEXT) // FRAME, bool)
        if len(voiced):
            frames = np.lib.stride_tricks.sliding_window_view(self._unjudged, CONTEXT + FRAME)[::FRAME].copy()
            inputs = {"input": frames, "h": self._h, "c": self._c}
            chances, self._h, self._c = get_vad_model().session.run(None, inputs)
            for at, chance in enumerate(chances.ravel()):
                voiced[at] = self._is_voiced = chance >= (CLOSES if self._is_voiced else OPENS)
            self._unjudged = self._unjudged[len(voiced) * FRAME :]
        return voiced
