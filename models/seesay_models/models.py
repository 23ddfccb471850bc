"""Every model, loaded once and shared by all streams."""

from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from seesay_models import verifier
from seesay_models.boundaries.decode_points import DECODE_INTERVAL_S
from seesay_models.boundaries.features import exported_resnet
from seesay_models.boundaries.loading import LaneNetworks
from seesay_models.boundaries.networks import LaneSpec
from seesay_models.boundaries.ode import SHIPPED_WEIGHTS, BoundaryOde
from seesay_models.decoder.decoder import Decoder, Prompt
from seesay_models.decoder.general import GeneralDecoder
from seesay_models.decoder.joint import JointDecoder
from seesay_models.decoder.patches import View
from seesay_models.decoder.smolvlm import SmolVlmDecoder
from seesay_models.memory.bank import MemoryBank
from seesay_models.memory.concepts import Concepts, concept_texts
from seesay_models.memory.embedder import Embedder
from seesay_models.memory.seed import seed_entries, seed_texts, vectors_of
from seesay_models.memory.vocabulary import vocabulary_entries
from seesay_models.options import CPU_DECODER, DETECTOR, EMBEDDER, GPU_DECODER, ModelOptions
from seesay_models.picture import WHOLE_PICTURE
from seesay_models.preparing import prepare_exports
from seesay_models.runtime.graphs import stop_recording
from seesay_models.runtime.network import Runtime
from seesay_models.runtime.pretrained import config_of
from seesay_models.scene.detector import load_detector
from seesay_models.scene.names import LOOKALIKES, word_for
from seesay_models.text.phrases import sentence_of, with_article

if TYPE_CHECKING:
    from seesay_models.speech.whisper import Whisper

BLANK = np.zeros((64, 64, 3), np.uint8)
UNFITTED = "verifier    fitted for the default memory and detector. `seesay models fit-verifier` fits it for these."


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


def _load_decoder(model: str, runtime: Runtime, known_phrases: Iterable[str]) -> Decoder:
    is_tuned = config_of(runtime.folder.description(model)).get("model_type") == "smolvlm"
    return SmolVlmDecoder(model, runtime, known_phrases) if is_tuned else GeneralDecoder(model, runtime)


class Models:
    def __init__(
        self,
        options: ModelOptions,
        runtime: Runtime | None = None,
        pace: Pace | None = None,
        decoder: Decoder | None = None,
    ) -> None:
        """Fetches and prepares whatever is not yet in the models folder."""
        verifier.use_weights(options.verifier_weights)
        runtime = runtime or Runtime.start(options)
        self.hardware = runtime.hardware
        on_gpu = runtime.hardware.device.type == "cuda"
        self.decoder_name, self.resnet_name = (
            options.decoder or (GPU_DECODER if on_gpu else CPU_DECODER),
            options.resnet,
        )
        self.pace = pace or (GPU_PACE if on_gpu else CPU_PACE)
        prepare_exports(options, self.decoder_name, runtime)
        self.lane_spec = lane_spec(options, runtime, self.pace)
        seed = seed_entries()
        site = vocabulary_entries(options.vocabulary) if options.vocabulary else []
        phrases = (sentence_of(entry.phrase).rstrip(".") for entry in seed)
        self.decoder = decoder or _load_decoder(self.decoder_name, runtime, phrases)
        self.describes_events = not isinstance(self.decoder, SmolVlmDecoder)
        """Whether the decoder is shown whole events and believed, as a larger model is."""
        self.briefs_server = options.briefs_server
        self.selection, self.options = options.selection, options
        self._whisper: Whisper | None = None
        self.embedder = Embedder(options.embedder, runtime)
        self.detector = load_detector(options.detector, runtime)
        vectors = [
            vectors_of(seed_texts(entries), self.embedder, runtime.folder) for entries in (seed, site) if entries
        ]
        self.bank = MemoryBank(seed + site, np.concatenate(vectors))
        self.concepts = Concepts(vectors_of(concept_texts(), self.embedder, runtime.folder), self.embedder.logit_scale)
        names = sorted(self.detector.names.union(LOOKALIKES) - {"n/a"})
        photos = [[f"a photo of {with_article(word_for(name))}"] for name in names]
        self.name_vectors = dict(zip(names, vectors_of(photos, self.embedder, runtime.folder), strict=True))

    @cached_property
    def lanes(self) -> LaneNetworks:
        """A worker has its lanes in other processes."""
        return LaneNetworks(self.lane_spec)

    @cached_property
    def joint_decoder(self) -> JointDecoder:
        """Building it reads the whole vocabulary, which a live worker has no need of."""
        assert isinstance(self.decoder, SmolVlmDecoder)
        return JointDecoder(self.decoder)

    def whisper(self, threads: int | None = None) -> "Whisper":
        """Fetched and loaded only once there is speech."""
        from seesay_models.speech.whisper import Whisper

        self._whisper = self._whisper or Whisper(self.options, self.hardware.device.type == "cuda", threads)
        return self._whisper

    def placements(self) -> list[str]:
        embedder = self.embedder
        swapped = (embedder.model, self.detector.model) != (EMBEDDER, DETECTOR)
        return [
            f"features    {self.resnet_name}: cpu, ONNX Runtime float32",
            "boundaries  neural ODE: cpu, ONNX Runtime float32",
            f"memory      {embedder.model}: {embedder.picture_tower.placement}; FAISS on cpu",
            f"decoder     {self.decoder_name}: {self.decoder.placement}",
            f"detector    {self.detector.model}: {self.detector.placement}",
            *[UNFITTED] * (self.options.verifier_weights is None and swapped),
        ]

    def warm_up(self) -> None:
        """A network's first run is slow, and a live stream's first caption should not be.

        On a GPU, each size of batch is a graph of its own. The largest comes first, and the others share its memory.
        """
        for size in (1 << power for power in reversed(range(self.hardware.batch.bit_length()))):
            self.detector.detect([(BLANK, WHOLE_PICTURE)] * size)
            self.embedder.pictures([BLANK] * size)
            self.embedder.new_phrases(["a person"] * size)
            if size == 1 or not self.describes_events:
                self.decoder.write([Prompt(picture) for picture in self.decoder.encode([View(None, BLANK)] * size)])
        stop_recording()
