"""A checkpoint's own processor, which turns pictures and a question into the model's inputs."""

from pathlib import Path
from types import SimpleNamespace
from typing import Any


def load_processor(source: Path) -> Any:
    from transformers import PROCESSOR_MAPPING, AutoConfig, AutoProcessor
    from transformers.utils import is_torchvision_available

    if not is_torchvision_available():
        kind: Any = PROCESSOR_MAPPING.get(type(AutoConfig.from_pretrained(source, trust_remote_code=False)), None)
        if kind and kind.get_attributes()[-1] == "video_processor":
            return without_video(kind).from_pretrained(source, video_processor=None, trust_remote_code=False)
    return AutoProcessor.from_pretrained(source, trust_remote_code=False)


def without_video(kind: Any) -> Any:
    """Only a processor's part for video needs torchvision, and a decoder is shown pictures."""
    parts = [part for part in kind.get_attributes() if part != "video_processor"]
    # SmolVLM's reads these two whatever it is shown.
    unused = SimpleNamespace(num_frames=None, fps=None)
    return type(kind.__name__, (kind,), {"get_attributes": staticmethod(parts.copy), "video_processor": unused})
