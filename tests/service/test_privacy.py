import json
import subprocess
import sys

import pytest


@pytest.mark.needs("ip", "unshare", "nstat")
def test_with_prepared_models_nothing_is_contacted_and_no_library_leaves_an_id(models):
    run = subprocess.run([sys.executable, "-m", "benchmarks", "contacts"], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    outcome = json.loads(run.stdout)
    assert outcome["events found"] > 0
    assert (outcome["tries to get out"], outcome["files left at home"]) == (0, [])
