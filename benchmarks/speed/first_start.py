"""Times a first `make demo` to its first caption, in a fresh clone with empty caches, and weighs what it leaves."""

import argparse
import json
import os
import re
import signal
import subprocess
import tempfile
import time
from contextlib import nullcontext
from pathlib import Path
from urllib.request import Request, urlopen

TOKEN = "a-token-for-loopback"
CACHES = ("PIP_CACHE_DIR", "UV_CACHE_DIR", "HF_HOME", "XDG_CACHE_HOME")
REPOSITORY = Path(__file__).parents[2]


def measure(commit: str, folder: Path) -> None:
    clone, models, log = folder / "seesay", folder / "models", folder / "demo.log"
    commit = subprocess.check_output(["git", "rev-parse", commit], cwd=REPOSITORY, text=True).strip()
    subprocess.run(["git", "clone", "--quiet", "--no-checkout", REPOSITORY, clone], check=True)
    subprocess.run(["git", "checkout", "--quiet", commit], cwd=clone, check=True)
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("SEESAY_", "PYTHONPATH"))}
    environment |= {name: str(folder / "caches" / name) for name in CACHES}
    environment |= {"SEESAY_MODELS_DIR": str(models), "SEESAY_DATA_DIR": str(folder / "data")}
    environment |= {"SEESAY_PORT": "0", "SEESAY_TOKEN": TOKEN}
    started = time.monotonic()
    with log.open("w") as output:
        demo = subprocess.Popen(
            ["make", "demo"], cwd=clone, env=environment, stdout=output, stderr=output, start_new_session=True
        )

    def logged(pattern: str, stage: str) -> str:
        while not (found := re.search(pattern, log.read_text(errors="replace"))):
            if demo.poll() is not None:
                raise SystemExit(f"The demo stopped:\n{log.read_text(errors='replace')}")
            time.sleep(0.2)
        print(f"{time.monotonic() - started:6.1f} s  {stage}", flush=True)
        return found[1]

    try:
        logged(r"(seesay demo)", "installed")
        text = first_caption(logged(r"(http://\S+)/#sign-in=", "models ready"))
        print(f"{time.monotonic() - started:6.1f} s  first caption: {text}")
    finally:
        if demo.poll() is None:
            os.killpg(demo.pid, signal.SIGTERM)
            demo.wait()
    for path in (clone / ".venv", models):
        size = int(subprocess.check_output(["du", "--summarize", "--block-size=1", path]).split()[0])
        print(f"{size / 1e9:6.2f} GB {path.name}")


def first_caption(address: str) -> str:
    with urlopen(Request(f"{address}/v1/captions?after=0", headers={"Authorization": f"Bearer {TOKEN}"})) as feed:
        messages = (json.loads(line.removeprefix(b"data:")) for line in feed if line.startswith(b"data:"))
        return next(message["text"] for message in messages if message.get("text"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commit", nargs="?", default="HEAD")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="a new folder in which to leave everything")
    arguments = parser.parse_args()
    with nullcontext(arguments.keep) if arguments.keep else tempfile.TemporaryDirectory() as folder:
        measure(arguments.commit, Path(folder).resolve())


if __name__ == "__main__":
    main()
