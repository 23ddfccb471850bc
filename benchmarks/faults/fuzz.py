"""Runs Schemathesis on a real service that holds some events, and fails on any server error.

It runs itself again in a network namespace that has only loopback, because it makes up addresses.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.rig.loopback import isolate
from benchmarks.rig.running import TOKEN, running_service
from seesay_client import Client
from seesay_models.runtime.samples import busy_jpegs, sample_video

# A subscription never ends. Made-up ids would never get past a 404.
CONFIG = """
[[operations]]
include-path = "/v1/captions"
enabled = false

[[operations]]
include-path-regex = "^/v1/events/"
parameters = {{ "path.id" = "{event_id}" }}

[[operations]]
include-path-regex = "^/v1/streams/.*/captions"
parameters = {{ "path.name" = "door" }}

[[operations]]
include-path-regex = "^/v1/clips/.*/"
parameters = {{ "path.clip_id" = "{clip_id}" }}
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--examples", default="200", help="for each operation")
    parser.add_argument("--phases", default="examples,coverage,fuzzing,stateful")
    parser.add_argument("--seed", default="0")
    arguments = parser.parse_args()
    isolate()
    with (
        tempfile.TemporaryDirectory() as folder,
        running_service(Path(folder), module="benchmarks.faults.impatient", SEESAY_MAX_STREAMS="3") as service,
    ):
        service.api().post("rules", json={"phrase": "a street"})
        client = Client(service.url, TOKEN)
        list(client.push("door", [(0, busy_jpegs()[0])]))
        known = {"event_id": next(client.events()).event_id, "clip_id": client.upload(sample_video()).id}
        (Path(folder) / "schemathesis.toml").write_text(CONFIG.format(**known))
        command = [Path(sys.executable).with_name("schemathesis"), "run", f"{service.url}/openapi.json"]
        command += ["--header", f"Authorization: Bearer {TOKEN}", "--checks", "not_a_server_error", "--warnings", "off"]
        command += ["--max-examples", arguments.examples, "--phases", arguments.phases, "--seed", arguments.seed]
        status = subprocess.call([*command, "--suppress-health-check", "all", "--request-timeout", "30"], cwd=folder)
        if has_failed := "Traceback" in service.log.read_text() or service.process.poll() is not None:
            print(service.log.read_text())
    sys.exit(status or has_failed)


if __name__ == "__main__":
    main()
