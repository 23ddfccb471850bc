"""Text files that people type, in whichever encoding their editor or shell chose."""

from pathlib import Path

from charset_normalizer import from_path

from seesay_models.errors import ModelError

ENCODINGS = ["utf_8", "utf_16", "cp1252"]
MAX_BYTES = 50_000_000


def read_typed(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ModelError(f"{path} is over {MAX_BYTES // 10**6} MB.")
        # The list of encodings is what rules out other files. Text that merely looks untidy is still text.
        text = from_path(path, cp_isolation=ENCODINGS, threshold=1.0).best()
    except OSError as error:
        raise ModelError(f"{path} cannot be read: {error.strerror}.") from error
    if text is None or "\0" in str(text):
        raise ModelError(f"{path} is not a plain text file.")
    return str(text)
