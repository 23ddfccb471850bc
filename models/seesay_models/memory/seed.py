"""The seed bank: its sentences, and their vectors, which are too slow to compute at every first start."""

import hashlib
import math
import tomllib
from pathlib import Path

import numpy as np
from tqdm import trange

from seesay_models.memory.bank import Entry
from seesay_models.memory.concepts import concept_texts
from seesay_models.memory.embedder import Embedder
from seesay_models.options import ModelOptions
from seesay_models.runtime.folder import ModelsFolder
from seesay_models.runtime.network import Runtime
from seesay_models.text.phrases import phrase_of

TEXTS_AT_ONCE = 64
SENTENCES_FILE = Path(__file__).with_name("seed.toml")
SHIPPED_VECTORS, SHIPPED_CONCEPTS = (Path(__file__).with_name(name) for name in ("seed.npz", "concepts.npz"))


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


def seed_texts(entries: list[Entry]) -> list[list[str]]:
    return [[entry.phrase] for entry in entries]


def tag_of(model: str, rows: list[list[str]]) -> str:
    digest = hashlib.sha256("\n".join(map("|".join, rows)).encode()).hexdigest()[:12]
    return f"{model} {digest}"


def write_vectors(rows: list[list[str]], embedder: Embedder, path: Path) -> None:
    """For each row, the mean of its texts' vectors at unit length."""
    texts = list(dict.fromkeys(text for row in rows for text in row))
    batches = (
        texts[first : first + TEXTS_AT_ONCE]
        for first in trange(0, len(texts), TEXTS_AT_ONCE, desc="Preparing the memory")
    )
    embedded = dict(zip(texts, (vector for batch in batches for vector in embedder.new_phrases(batch)), strict=True))
    vectors = [np.mean([embedded[text] for text in row], 0) / embedder.logit_scale for row in rows]
    np.savez_compressed(path, tag=tag_of(embedder.model, rows), vectors=np.array(vectors, np.float16))


def vectors_of(rows: list[list[str]], embedder: Embedder, folder: ModelsFolder) -> np.ndarray:
    """The shipped vectors if they are of this model and these texts; otherwise ones prepared here."""
    tag = tag_of(embedder.model, rows)
    path = next((path for path in (SHIPPED_VECTORS, SHIPPED_CONCEPTS) if np.load(path)["tag"] == tag), None)
    if path is None:
        name = f"seed-{tag.rpartition(' ')[2]}"
        prepared = folder.derived(
            embedder.model, name, lambda target: write_vectors(rows, embedder, target / "seed.npz")
        )
        path = prepared / "seed.npz"
    return embedder.logit_scale * np.load(path)["vectors"].astype(np.float32)


if __name__ == "__main__":
    options = ModelOptions()
    embedder = Embedder(options.embedder, Runtime.start(options))
    for texts, shipped in ((seed_texts(seed_entries()), SHIPPED_VECTORS), (concept_texts(), SHIPPED_CONCEPTS)):
        if not shipped.exists() or np.load(shipped)["tag"] != tag_of(embedder.model, texts):
            write_vectors(texts, embedder, shipped)
