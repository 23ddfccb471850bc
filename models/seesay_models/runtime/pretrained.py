"""Checkpoints that transformers loads."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from seesay_models.errors import ModelError


def config_of(source: Path, name: str = "config.json") -> dict[str, Any]:
    """Without transformers, which takes seconds to import."""
    try:
        return json.loads((source / name).read_text("utf-8"))
    except (OSError, ValueError):
        raise ModelError(f"{source} has no {name} that can be read, so it is not a model.") from None


@contextmanager
def loading(model: object, kind: str) -> Iterator[None]:
    """Keeps transformers quiet, and names the model in whatever it raises."""
    from transformers.utils import logging

    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    except Exception as error:
        reason = str(error).strip().partition("\n")[0] or type(error).__name__
        if re.search(r"(requires|named|import of)\b.{,8}\b(timm|torchvision)\b", str(error), re.IGNORECASE):
            reason = "it needs torchvision or timm. Install Seesay with its `other-models` extra."
        raise ModelError(f"{model} cannot be loaded as {kind}: {reason}") from error
