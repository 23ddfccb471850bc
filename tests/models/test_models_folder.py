"""What is downloaded, and what stays. The hub is a folder of tiny models."""

import shutil
import sys
from fnmatch import fnmatch
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from seesay_models import options
from seesay_models.boundaries.features import Backbone
from seesay_models.boundaries.networks import INPUT_PX
from seesay_models.errors import ModelError
from seesay_models.memory.embedder import Embedder
from seesay_models.models import prepare_for_gpu
from seesay_models.preparing import prepare_exports
from seesay_models.runtime.folder import ModelsFolder
from seesay_models.runtime.network import EXPORT_VERSION, Runtime
from seesay_models.scene.detector import load_detector
from tests.media import in_torch

KINDS = ("decoder", "resnet", "embedder", "detector")


class Hub:
    def __init__(self, tiny):
        self.files = {f"tiny/{kind}": list(Path(getattr(tiny, kind)).iterdir()) for kind in KINDS}
        self.newest, self.is_reachable, self.given = "first", True, []

    def model_info(self, name):
        return SimpleNamespace(sha=self.newest)

    def snapshot_download(self, name, revision, local_dir, allow_patterns, ignore_patterns):
        for file in self.files[name] if self.is_reachable else ():
            is_allowed, is_ignored = (
                any(fnmatch(file.name, pattern) for pattern in patterns)
                for patterns in (allow_patterns, ignore_patterns)
            )
            if is_allowed and not is_ignored:
                self.given.append((file.name, revision))
                shutil.copy(file, local_dir)

    def weights_given(self):
        return [revision for name, revision in self.given if name.endswith(".safetensors")]


@pytest.fixture
def hub(tiny, monkeypatch):
    hub = Hub(tiny)
    for name in ("model_info", "snapshot_download"):
        monkeypatch.setattr(f"huggingface_hub.{name}", getattr(hub, name))
    return hub


@pytest.fixture
def named(tmp_path):
    return options.ModelOptions(models_dir=tmp_path, device="cpu", threads=2, **{one: f"tiny/{one}" for one in KINDS})


def checkpoints_in(folder):
    return sorted(str(file.parent.relative_to(folder)) for file in folder.rglob("*.safetensors"))


def test_a_checkpoint_is_gone_once_exported_and_a_new_export_fetches_the_same_revision(hub, named, monkeypatch):
    runtime = Runtime.start(named)
    first = Embedder(named.embedder, runtime).phrase("aaaa aaab")
    assert checkpoints_in(named.models_dir) == []
    assert (Embedder(named.embedder, runtime).phrase("aaaa aaab") == first).all()
    assert hub.weights_given() == ["first"]

    hub.newest = "second"
    monkeypatch.setattr("seesay_models.runtime.network.EXPORT_VERSION", EXPORT_VERSION + 1)
    assert Embedder(named.embedder, runtime).phrase("aaaa aaab") == pytest.approx(first, abs=0.1)
    assert hub.weights_given() == ["first", "first"] and checkpoints_in(named.models_dir) == []


@pytest.mark.slow
def test_exports_are_made_side_by_side_and_leave_no_checkpoint(hub, named):
    runtime = Runtime.start(named)
    for kind in KINDS:  # the processes that export know only the real hub
        runtime.folder.borrowed(f"tiny/{kind}")
    prepare_exports(named, named.decoder, runtime)
    assert len(list(named.models_dir.glob(f"prepared/*/*-{EXPORT_VERSION}/network.onnx"))) == 7
    assert checkpoints_in(named.models_dir) == []


def test_a_folder_for_a_gpu_keeps_what_torch_runs_and_needs_no_hub(hub, named):
    prepare_for_gpu(named)
    kept = ["hub/tiny--decoder", "hub/tiny--detector", "hub/tiny--embedder"]
    assert checkpoints_in(named.models_dir) == kept
    hub.is_reachable = False
    Embedder(named.embedder, in_torch(named.models_dir))
    load_detector(named.detector, in_torch(named.models_dir))
    assert checkpoints_in(named.models_dir) == kept


def test_a_users_own_folder_is_left_as_it_is(tiny, tmp_path):
    before = {file: file.stat().st_mtime_ns for file in Path(tiny.embedder).iterdir()}
    Embedder(tiny.embedder, Runtime.start(tiny.model_copy(update={"models_dir": tmp_path, "device": "cpu"})))
    assert {file: file.stat().st_mtime_ns for file in Path(tiny.embedder).iterdir()} == before


def test_weights_that_did_not_come_are_asked_for_again(hub, tmp_path):
    folder = ModelsFolder(tmp_path)
    folder.description("tiny/resnet")
    hub.is_reachable = False
    with pytest.raises(ModelError, match="could not be downloaded"):
        folder.borrowed("tiny/resnet")
    hub.is_reachable = True
    assert (folder.borrowed("tiny/resnet") / "model.safetensors").exists()


def test_a_default_model_is_fetched_at_a_fixed_revision_and_any_other_at_its_newest(hub, tmp_path):
    kinds = ("CPU_DECODER", "GPU_DECODER", "RESNET", "DEEP_RESNET", "EMBEDDER", "DETECTOR", "CPU_SPEECH", "GPU_SPEECH")
    for name in (*(getattr(options, kind) for kind in kinds), "someone/else"):
        hub.files[name] = hub.files["tiny/resnet"]
        ModelsFolder(tmp_path).source(name)
    *fixed, other = hub.weights_given()
    assert [len(commit) for commit in fixed] == [40] * 8 and other == hub.newest


def test_a_resnet_that_only_timm_has_names_the_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "timm", None)
    (tmp_path / "config.json").write_text('{"architecture": "resnet50d"}')
    with pytest.raises(ModelError, match="`other-models` extra"):
        Backbone(tmp_path)


def test_the_default_resnet_gives_what_timm_gives(models):
    ramp = (np.arange(INPUT_PX * INPUT_PX * 3) % 251).astype(np.uint8).reshape(1, INPUT_PX, INPUT_PX, 3)
    ((cells,),) = models.lanes.extractor.network(ramp)
    in_timm = [33.7144, 35.3020, 30.9213, 31.3232, 36.4403, 33.5212]
    assert np.linalg.norm(cells[:6], axis=1) == pytest.approx(in_timm, abs=0.001)
