import importlib
import re
import subprocess
import sys
from pathlib import Path

from benchmarks.__main__ import FOLDERS, commands_in

ROOT = Path(__file__).parents[2]
NAMES = [name for folder in FOLDERS for name in commands_in(folder)]


def python(*arguments):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True, cwd=ROOT)


def test_each_benchmark_is_listed_once_with_a_line_about_it():
    assert re.findall(r"^  (\S+) +\S.+\.$", python("-m", "benchmarks").stdout, re.MULTILINE) == NAMES
    assert len(set(NAMES)) == len(NAMES)


def test_each_benchmark_still_imports():
    for folder in FOLDERS:
        for file in commands_in(folder).values():
            assert callable(importlib.import_module(f"benchmarks.{folder.name}.{file.stem}").main)


def test_a_benchmark_gets_its_arguments_and_an_unknown_one_is_refused():
    assert "unrecognized arguments: --colour" in python("-m", "benchmarks", "gpu", "--colour").stderr
    unknown = python("-m", "benchmarks", "colour")
    assert unknown.returncode == 1 and "no benchmark named 'colour'" in unknown.stderr


def test_the_docs_name_only_benchmarks_that_exist():
    text = "".join(page.read_text("utf-8") for page in ROOT.glob("docs/*.md"))
    named = set(re.findall(r"-m benchmarks[ .]([a-z][\w-]*)", text))
    assert named and named <= set(NAMES)
