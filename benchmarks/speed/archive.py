"""Times a folder of web clips through `seesay caption`, killed halfway and run again, beside another release."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from pycocoevalcap.cider.cider import Cider

from benchmarks.quality.caption_scores import tokenized
from benchmarks.quality.intervals import paired_interval
from benchmarks.rig.footage import items_of, machine, parser_with_data

CAPTION = [sys.executable, "-m", "seesay", "caption"]


def ours(items: list[dict], folder: Path) -> str:
    (clips := folder / "clips").mkdir()
    for item in items:
        (clips / Path(item["video"]).name).symlink_to(Path(item["video"]).resolve())
    (output := folder / "all.jsonl").touch()
    with subprocess.Popen([*CAPTION, clips, "--output", output]) as first:
        while first.poll() is None and output.read_bytes().count(b"\n") < len(items) / 2:
            time.sleep(0.5)
        first.kill()
    subprocess.run([*CAPTION, clips, "--output", output], check=True)
    return output.read_text()


def theirs(items: list[dict], source: Path, models_dir: Path) -> str:
    """All in one command, so that it loads its models only once."""
    paths = os.pathsep.join(str(source / part) for part in ("models", "service", "clients/python"))
    variables = os.environ | {"PYTHONPATH": paths, "SEESAY_MODELS_DIR": str(models_dir)}
    command = [*CAPTION, "--format", "json", *(item["video"] for item in items)]
    return subprocess.run(command, env=variables, stdout=subprocess.PIPE, text=True, check=True).stdout


def main() -> None:
    parser = parser_with_data(__doc__)
    parser.add_argument("--clips", type=int, default=200)
    parser.add_argument("--release", type=Path, nargs=2, metavar=("SOURCE", "MODELS_DIR"), help="with prepared models")
    parser.add_argument("--output", type=Path, default=Path("benchmark-results"), help="for the captions")
    arguments = parser.parse_args()
    items, scores = items_of(arguments.data, "msrvtt")[: arguments.clips], {}
    flat = iter(tokenized([text for item in items for text in item["captions"]]).values())
    references = {number: [next(flat)[0] for _ in item["captions"]] for number, item in enumerate(items)}
    print(machine())
    arguments.output.mkdir(exist_ok=True)
    for name in ("Seesay", "The release")[: 1 + bool(arguments.release)]:
        with tempfile.TemporaryDirectory() as folder:
            started = time.perf_counter()
            lines = ours(items, Path(folder)) if name == "Seesay" else theirs(items, *arguments.release)
            spent_s = time.perf_counter() - started
        (arguments.output / f"archive-{name.split()[-1].lower()}.jsonl").write_text(lines)
        results = [json.loads(line) for line in lines.splitlines()]
        summaries = {Path(one["source"]).name: one["summary"] for one in results}
        texts = [summaries[Path(item["video"]).name] for item in items]
        scores[name] = 100 * Cider().compute_score(references, tokenized(texts))[1]
        print(
            f"{name}: {len(results)} lines for {len(summaries)} clips in {spent_s:.0f} s,"
            f" {spent_s / sum(item['duration_s'] for item in items):.2f} s a second; CIDEr {scores[name].mean():.1f},"
            f" and {scores[name][len(items) // 2 :].mean():.1f} on the second half",
            flush=True,
        )
    if arguments.release:
        print("CIDEr's lead:", paired_interval(np.mean, *scores.values()))


if __name__ == "__main__":
    main()
