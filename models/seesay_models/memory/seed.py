"""The seed bank: its sentences, and their vectors, which are too slow to compute at every first start."""

import hashlib
import math
import tomllib
from pathlib import Path

import numpy as np
from tqdm import tqdm

from seesay_models.memory.bank import Entry
from seesay_models.memory.embedder import Embedder
from seesay_models.options import ModelOptions
from seesay_models.phrases import phrase_of
from seesay_models.runtime.folder import ModelsFolder
from seesay_models.runtime.network import Runtime

SENTENCES_FILE = Path(__file__).with_name("seed.toml")
SHIPPED_VECTORS = Path(__file__).with_name("seed.npz")


def seed_entries() -> list[Entry]:
    seed = tomllib.loads(SENTENCES_FILE.read_text("utf-8"))
    entries = []
    for group in seed["groups"]:
        endings = ["", *(f" {ending}" for name in group.get("places", ()) for ending in seed["places"][name])]
        # A statement gains from fitting many places, but by less than their number.
        log_prior = -math.log(group.get("rarity", 1) * math.sqrt(len(endings)))
        for statement in group["statements"]:
            entries += [Entry(f"{statement}.", phrase_of(statement + ending), log_prior) for ending in endings]
    return entries


def seed_tag(model: str, entries: list[Entry]) -> str:
    digest = hashlib.sha256("\n".join(entry.phrase for entry in entries).encode()).hexdigest()[:12]
    return f"{model} {digest}"


def write_vectors(entries: list[Entry], embedder: Embedder, path: Path) -> None:
    vectors = np.stack([embedder.phrase(entry.phrase) for entry in tqdm(entries, "Preparing the memory")])
    np.savez_compressed(path, tag=seed_tag(embedder.model, entries), vectors=vectors.astype(np.float16))


def vectors_of(entries: list[Entry], embedder: Embedder, folder: ModelsFolder) -> np.ndarray:
    """The shipped vectors if they are of this model and these sentences; otherwise ones prepared here."""
    tag, path = seed_tag(embedder.model, entries), SHIPPED_VECTORS
    if np.load(path)["tag"] != tag:
        name = f"seed-{tag.rpartition(' ')[2]}"
        prepared = folder.derived(
            embedder.model, name, lambda target: write_vectors(entries, embedder, target / "seed.npz")
        )
        path = prepared / "seed.npz"
    return np.load(path)["vectors"].astype(np.float32)


if __name__ == "__main__":
    options = ModelOptions()
    runtime = Runtime.start(options)
    write_vectors(seed_entries(), Embedder(options.embedder, runtime), SHIPPED_VECTORS)
