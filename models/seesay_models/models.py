"""Every model, loaded once and shared by all streams."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from seesay_models.boundaries.decode_points import DECODE_INTERVAL_S
from seesay_models.boundaries.features import exported_resnet
from seesay_models.boundaries.loading import LaneNetworks
from seesay_models.boundaries.networks import LaneSpec
from seesay_models.boundaries.ode import SHIPPED_WEIGHTS, BoundaryOde
from seesay_models.decoder.decoder import Decoder, Prompt
from seesay_models.decoder.joint import JointDecoder
from seesay_models.decoder.patches import View
from seesay_models.memory.bank import MemoryBank
from seesay_models.memory.concepts import Concepts, concept_texts
from seesay_models.memory.embedder import Embedder
from seesay_models.memory.seed import seed_entries, seed_texts, vectors_of
from seesay_models.memory.vocabulary import vocabulary_entries
from seesay_models.options import CPU_DECODER, GPU_DECODER, ModelOptions
from seesay_models.picture import WHOLE_PICTURE
from seesay_models.runtime.graphs import stop_recording
from seesay_models.runtime.network import Runtime
from seesay_models.scene.detector import Detector
from seesay_models.scene.names import LOOKALIKES, word_for
from seesay_models.text.phrases import sentence_of, with_article

BLANK = np.zeros((64, 64, 3), np.uint8)


class Pace(NamedTuple):
    analysis_s: float
    """How often a changing picture is analysed."""
    calm_s: float
    """The same, while its caption stays as it is and nothing is in doubt."""
    rewrite_s: float
    """How often at most the decoder writes of it."""
    watched_rewrite_s: float
    """The same, of whole figures before a fixed camera."""
    patience_s: float
    """The decoder does not run while any stream has waited this long for an analysis."""


CPU_PACE, GPU_PACE = Pace(1.0, 3.0, 4.0, 60.0, 0.2), Pace(*[DECODE_INTERVAL_S] * 5)


def lane_spec(options: ModelOptions, runtime: Runtime, pace: Pace) -> LaneSpec:
    ode = BoundaryOde.load(options.boundary_weights or SHIPPED_WEIGHTS)
    resnet = exported_resnet(options.resnet, runtime)
    return LaneSpec(resnet, ode.exported(runtime), float(ode.turn_threshold), pace.analysis_s)


def prepare_for_gpu(options: ModelOptions) -> None:
    """Takes no card: a GPU runs the large models as they were downloaded."""
    runtime = Runtime.start(options.model_copy(update={"device": "cpu"}))
    lane_spec(options, runtime, GPU_PACE)
    for model in (options.decoder or GPU_DECODER, options.embedder, options.detector):
        runtime.folder.source(model)


class Models:
    def __init__(self, options: ModelOptions, runtime: Runtime | None = None, pace: Pace | None = None) -> None:
        """Fetches and prepares whatever is not yet in the models folder."""
        runtime = runtime or Runtime.start(options)
        self.hardware = runtime.hardware
        on_gpu = runtime.hardware.device.type == "cuda"
        self.decoder_name, self.resnet_name = (
            options.decoder or (GPU_DECODER if on_gpu else CPU_DECODER),
            options.resnet,
        )
        self.pace = pace or (GPU_PACE if on_gpu else CPU_PACE)
        self.lane_spec = lane_spec(options, runtime, self.pace)
        seed = seed_entries()
        site = vocabulary_entries(options.vocabulary) if options.vocabulary else []
        self.decoder = Decoder(self.decoder_name, runtime, (sentence_of(entry.phrase).rstrip(".") for entry in seed))
        self.selection = options.selection
        self.embedder = Embedder(options.embedder, runtime)
        self.detector = Detector(options.detector, runtime)
        vectors = [
            vectors_of(seed_texts(entries), self.embedder, runtime.folder) for entries in (seed, site) if entries
        ]
        self.bank = MemoryBank(seed + site, np.concatenate(vectors))
        self.concepts = Concepts(vectors_of(concept_texts(), self.embedder, runtime.folder))
        names = sorted(self.detector.names.union(LOOKALIKES) - {"N/A"})
        photos = [[f"a photo of {with_article(word_for(name))}"] for name in names]
        self.name_vectors = dict(zip(names, vectors_of(photos, self.embedder, runtime.folder), strict=True))

    @cached_property
    def lanes(self) -> LaneNetworks:
        """A worker has its lanes in other processes."""
        return LaneNetworks(self.lane_spec)

    @cached_property
    def joint_decoder(self) -> JointDecoder:
        """Building it reads the whole vocabulary, which a live worker has no need of."""
        return JointDecoder(self.decoder)

    def placements(self) -> list[str]:
        embedder = self.embedder
        return [
            f"features    {self.resnet_name}: cpu, ONNX Runtime float32",
            "boundaries  neural ODE: cpu, ONNX Runtime float32",
            f"memory      {embedder.model}: {embedder.picture_tower.placement}; FAISS on cpu",
            f"decoder     {self.decoder_name}: {self.decoder.vision.placement}",
            f"detector    {self.detector.model}: {self.detector.network.placement}",
        ]

    def warm_up(self) -> None:
        """A network's first run is slow, and a live stream's first caption should not be.

        On a GPU, each size of batch is a graph of its own. The largest comes first, and the others share its memory.
        """
        for size in (1 << power for power in reversed(range(self.hardware.batch.bit_length()))):
            self.detector.detect([(BLANK, WHOLE_PICTURE)] * size)
            self.embedder.pictures([BLANK] * size)
            self.embedder.new_phrases(["a person"] * size)
            pictures = self.decoder.encode([View(self.decoder.new_patch_cache(), BLANK)] * size)
            self.decoder.write([Prompt(picture) for picture in pictures])
        stop_recording()
