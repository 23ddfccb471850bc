import json
import subprocess
import sys

import pytest

from seesay_models import options
from seesay_models.runtime.folder import ModelsFolder


@pytest.mark.needs("ip", "unshare", "nstat")
def test_with_prepared_models_nothing_is_contacted_and_no_library_leaves_an_id(models):
    run = subprocess.run([sys.executable, "-m", "benchmarks", "contacts"], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    outcome = json.loads(run.stdout)
    assert outcome["events found"] > 0
    assert (outcome["tries to get out"], outcome["files left at home"]) == (0, [])


def test_a_default_model_is_fetched_at_a_fixed_revision_and_any_other_at_its_newest(tmp_path, monkeypatch):
    asked = {}
    monkeypatch.setattr(
        "huggingface_hub.snapshot_download", lambda name, **how: asked.update({name: how.get("revision")})
    )
    kinds = ("CPU_DECODER", "GPU_DECODER", "RESNET", "DEEP_RESNET", "EMBEDDER", "DETECTOR")
    for name in (*(getattr(options, kind) for kind in kinds), "someone/else"):
        ModelsFolder(tmp_path).source(name)
    assert asked.pop("someone/else") is None and [len(commit or "") for commit in asked.values()] == [40] * 6
