"""The models folder: downloads and their exports, complete enough to copy to an offline machine."""

import hashlib
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from seesay_models.errors import ModelError
from seesay_models.options import REVISIONS

MODEL_FILES = ["*.json", "*.safetensors", "*.jinja", "merges.txt", "model.bin", "vocabulary.txt"]


@dataclass(frozen=True)
class ModelsFolder:
    root: Path

    def source(self, model: str) -> Path:
        """The files of a model given by folder or by hub name. The hub is asked only once."""
        if Path(model).is_dir():
            return Path(model)
        return self.built_once(f"hub/{_slug(model)}", lambda target: _download(model, target))

    def derived(self, model: str, product: str, build: Callable[[Path], None]) -> Path:
        """A folder of files made from a model. A user's own folder may be retrained in place."""
        label = _slug(model)
        if Path(model).is_dir():
            files = sorted(file for pattern in MODEL_FILES for file in Path(model).glob(pattern))
            stamps = [(file.name, file.stat().st_size, int(file.stat().st_mtime)) for file in files]
            label = f"{Path(model).resolve().name}-{hashlib.sha256(repr(stamps).encode()).hexdigest()[:12]}"
        return self.built_once(f"prepared/{label}/{product}", build)

    def built_once(self, name: str, build: Callable[[Path], None]) -> Path:
        """The folder appears whole or not at all, whoever else is building it or was killed doing so."""
        target = self.root / name
        if target.exists():
            return target
        unfinished = Path(f"{target}.unfinished")
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(f"{target}.lock"):
                if not target.exists():
                    shutil.rmtree(unfinished, ignore_errors=True)
                    unfinished.mkdir()
                    build(unfinished)
                    unfinished.rename(target)
        except OSError as error:
            raise ModelError(f"{target} cannot be prepared: {error.strerror or error}.") from error
        return target


def _slug(hub_name: str) -> str:
    return hub_name.replace("/", "--")


def _download(hub_name: str, target: Path) -> None:
    from huggingface_hub import snapshot_download

    try:
        snapshot_download(
            hub_name,
            revision=REVISIONS.get(hub_name),
            local_dir=target,
            allow_patterns=MODEL_FILES,
            ignore_patterns="*/*",
        )
    except Exception as error:
        raise ModelError(
            f"The model {hub_name!r} is not a folder, is not prepared and could not be downloaded "
            f"({str(error).strip().splitlines()[0]}). For an offline machine, run "
            "`seesay models prepare DIR` elsewhere, copy DIR and set SEESAY_MODELS_DIR to it."
        ) from error
