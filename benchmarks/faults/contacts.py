"""Uses Seesay with prepared models in a network namespace that has only loopback, and counts its tries to get out."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.rig.loopback import isolate
from benchmarks.rig.running import TOKEN, running_service
from seesay.settings import load_settings
from seesay_client import Client
from seesay_models.runtime.samples import sample_video

# No route leads out of the namespace. A name is looked up either out there, or at a loopback port that is closed.
REFUSALS = ("IpOutNoRoutes", "Ip6OutNoRoutes", "UdpNoPorts", "Udp6NoPorts")


def refusals() -> int:
    counters = json.loads(subprocess.check_output(["nstat", "--json", "--zeros", "--ignore", "--noupdate"]))["kernel"]
    return sum(counters.get(name, 0) for name in REFUSALS)


def main() -> None:
    isolate()
    video = sample_video("carphone_pristine.mp4")
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryDirectory() as home:
        # No switch is inherited, nor CI, on seeing which ONNX Runtime keeps quiet by itself.
        kept = {name: os.environ[name] for name in ("PATH", "PYTHONPATH") if name in os.environ}
        models_dir = str(load_settings().models_dir)
        os.environ.clear()
        os.environ |= kept | {"HOME": home, "SEESAY_MODELS_DIR": models_dir}
        subprocess.run([sys.executable, "-m", "seesay", "caption", video], check=True, capture_output=True)
        with running_service(Path(scratch)) as service:
            client = Client(service.url, TOKEN)
            list(client.caption(video))
            client.caption_clip(video)
            found = len(list(client.events("a man")))
        left = [str(path.relative_to(home)) for path in Path(home).rglob("*") if path.is_file()]
        print(json.dumps({"events found": found, "tries to get out": refusals(), "files left at home": left}))


if __name__ == "__main__":
    main()
