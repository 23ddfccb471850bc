"""Downloads from Hugging Face, in two parts: a model's small files, and later its weights."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from seesay_models.errors import ModelError
from seesay_models.options import REVISIONS

DESCRIPTION_FILES = ["*.json", "*.jinja", "merges.txt", "vocabulary.txt"]
WEIGHT_FILES = ["*.safetensors", "model.bin"]
# The same weights again, for other runtimes.
UNUSED_FILES = ["*/*", "consolidated*"]
REVISION_FILE = "revision.txt"


def download_description(name: str, target: Path) -> None:
    from huggingface_hub import model_info, snapshot_download

    with _explained(name):
        revision = REVISIONS.get(name) or str(model_info(name).sha)
        snapshot_download(
            name, revision=revision, local_dir=target, allow_patterns=DESCRIPTION_FILES, ignore_patterns=UNUSED_FILES
        )
    (target / REVISION_FILE).write_text(revision)


def download_weights(name: str, target: Path) -> None:
    """Into a copy of the description, and of its revision, however long ago that was fetched."""
    from huggingface_hub import snapshot_download

    revision = (target / REVISION_FILE).read_text()
    with _explained(name):
        snapshot_download(
            name, revision=revision, local_dir=target, allow_patterns=WEIGHT_FILES, ignore_patterns=UNUSED_FILES
        )
    # Where the hub is out of reach, its client returns a folder that has any files as it is.
    if not any(file for pattern in WEIGHT_FILES for file in target.glob(pattern)):
        raise _unavailable(name, "the hub gave no safetensors weights")


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise _unavailable(name, str(error).strip().partition("\n")[0]) from error


def _unavailable(name: str, reason: str) -> ModelError:
    return ModelError(
        f"The model {name!r} is not a folder, is not prepared and could not be downloaded ({reason}). For an offline "
        "machine, run `seesay models prepare DIR` elsewhere, copy DIR and set SEESAY_MODELS_DIR to it."
    )
