"""The models folder, complete enough to copy to an offline machine.

`hub/` has the checkpoints that are run as they are, `prepared/` what was made from checkpoints, and `borrowed/` a
checkpoint for as long as it is being exported.
"""

import hashlib
import shutil
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from filelock import FileLock

from seesay_models.errors import ModelError
from seesay_models.runtime.hub import DESCRIPTION_FILES, WEIGHT_FILES, download_description, download_weights


@dataclass(frozen=True)
class ModelsFolder:
    root: Path

    def kept(self, model: str) -> Path | None:
        """Its checkpoint, if that is here to stay."""
        return next((path for path in (Path(model), self.root / "hub" / _slug(model)) if path.is_dir()), None)

    def source(self, model: str) -> Path:
        """The checkpoint of a model given by folder or by hub name. It is downloaded once, and kept."""
        return self.kept(model) or self.built_once(f"hub/{_slug(model)}", partial(self._download, model))

    def description(self, model: str) -> Path:
        """Its configuration and tokenizer, which need not have the weights beside them."""
        return self.kept(model) or self.derived(model, "description", partial(download_description, model))

    def borrowed(self, model: str) -> Path:
        """Its checkpoint, until `give_back`."""
        return self.kept(model) or self.built_once(f"borrowed/{_slug(model)}", partial(self._download, model))

    def give_back(self, model: str) -> None:
        """Once all that is made from it is there, so that no other process has need of it either."""
        copy = self.root / "borrowed" / _slug(model)
        if copy.exists() and not Path(model).is_dir():
            with suppress(OSError), FileLock(f"{copy}.lock"):  # a folder that is read-only works as it is
                shutil.rmtree(copy.rename(f"{copy}.unfinished"))

    def has_prepared(self, model: str, products: str) -> bool:
        """Whether a hub's model has any product of this pattern."""
        return any((self.root / "prepared" / _slug(model)).glob(products))

    def derived(self, model: str, product: str, build: Callable[[Path], None]) -> Path:
        """A folder of files made from a model. A user's own folder may be retrained in place."""
        label = _slug(model)
        if Path(model).is_dir():
            files = sorted(file for pattern in DESCRIPTION_FILES + WEIGHT_FILES for file in Path(model).glob(pattern))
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

    def _download(self, model: str, target: Path) -> None:
        shutil.copytree(self.description(model), target, dirs_exist_ok=True)
        download_weights(model, target)


def _slug(hub_name: str) -> str:
    return hub_name.replace("/", "--")
