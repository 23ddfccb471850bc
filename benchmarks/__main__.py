"""Lists the benchmarks, or runs one. None is imported here, since each needs other packages."""

import ast
import os
import sys
from pathlib import Path

FOLDERS = [Path(__file__).with_name(name) for name in ("quality", "speed", "faults")]


def commands_in(folder: Path) -> dict[str, Path]:
    files = sorted(folder.glob("*.py"))
    return {file.stem.replace("_", "-"): file for file in files if "\ndef main(" in file.read_text("utf-8")}


def summary_of(file: Path) -> str:
    return (ast.get_docstring(ast.parse(file.read_text("utf-8"))) or "").partition("\n")[0]


def listing() -> str:
    lines = ["usage: python -m benchmarks NAME [--help] ..."]
    for folder in FOLDERS:
        lines.append(f"\n{folder.name}: {summary_of(folder / '__init__.py')}")
        lines += (f"  {name:15} {summary_of(file)}" for name, file in commands_in(folder).items())
    return "\n".join(lines)


def main() -> None:
    name, *arguments = sys.argv[1:] or ["--help"]
    for folder in FOLDERS:
        if file := commands_in(folder).get(name):
            # As the main module of its own process, which is where the processes that it spawns look for it.
            os.execv(sys.executable, [sys.executable, "-m", f"benchmarks.{folder.name}.{file.stem}", *arguments])
    if name not in ("-h", "--help"):
        sys.exit(f"There is no benchmark named {name!r}.\n{listing()}")
    print(listing())


if __name__ == "__main__":
    main()
