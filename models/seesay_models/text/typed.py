"""Text files that people type, in whichever encoding their editor or shell chose."""

import math
from pathlib import Path

from charset_normalizer import from_path

from seesay_models.errors import ModelError

ENCODINGS = ["utf_8", "utf_16", "cp1252"]
MAX_BYTES = 50_000_000


def read_typed(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ModelError(f"{path} is over {MAX_BYTES // 10**6} MB.")
        # A password looks like no language, so the list's order decides, and not how likely each reading looks.
        readings = from_path(path, cp_isolation=ENCODINGS, threshold=math.inf, preemptive_behaviour=False)
        text = min(readings, key=lambda reading: ENCODINGS.index(reading.encoding), default=None)
    except OSError as error:
        raise ModelError(f"{path} cannot be read: {error.strerror}.") from error
    if text is None or "\0" in str(text):
        raise ModelError(f"{path} is not a plain text file.")
    return str(text)
