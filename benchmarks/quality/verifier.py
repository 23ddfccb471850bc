"""Fits the shipped verifier on claims.toml. With --labels, only writes them out for `seesay models fit-verifier`."""

import json
import tomllib
from pathlib import Path

from benchmarks.rig.footage import half_of, parser_with_data
from seesay.cli.commands import app
from seesay_models.verifier import SHIPPED_WEIGHTS

LABELS = tomllib.loads(Path(__file__).with_name("claims.toml").read_text())


def main() -> None:
    parser = parser_with_data(__doc__)
    parser.add_argument("--labels", type=Path, help="the file to write")
    arguments = parser.parse_args()
    lines = [
        {"source": str(Path(item["video"]).resolve()), "group": f"{name} {item.get('group', item['id'])}"}
        | labels[item["id"]]
        for name, labels in LABELS.items()
        for item in half_of(arguments.data, name, "tuning")
    ]
    file = arguments.labels or Path("benchmark-results/claims.jsonl")
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text("".join(f"{json.dumps(line)}\n" for line in lines))
    if not arguments.labels:
        app(["models", "fit-verifier", "--labels", str(file), "--output", str(SHIPPED_WEIGHTS)])


if __name__ == "__main__":
    main()
