"""Every model, loaded once and shared by all streams."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial
from typing import TypeVar

import numpy as np

from seesay_models.boundaries.features import FeatureExtractor
from seesay_models.boundaries.lane import FrameLane
from seesay_models.boundaries.ode import SHIPPED_WEIGHTS, BoundaryOde
from seesay_models.boundaries.sensor import Sensor
from seesay_models.boundaries.tracker import TrackerOptions
from seesay_models.captions.analysis import Camera
from seesay_models.captions.captioner import Captioner
from seesay_models.captions.schedule import CPU_PACE, GPU_PACE
from seesay_models.captions.writer import Writer
from seesay_models.clips.confirmation import LOOKALIKES
from seesay_models.decoder.decoder import Decoder
from seesay_models.decoder.joint import JointDecoder
from seesay_models.events import Analysed, Output
from seesay_models.memory.bank import MemoryBank
from seesay_models.memory.concepts import Concepts, concept_texts
from seesay_models.memory.embedder import Embedder
from seesay_models.memory.seed import seed_entries, seed_texts, vectors_of
from seesay_models.memory.vocabulary import vocabulary_entries
from seesay_models.options import CPU_DECODER, CPU_RESNET, GPU_DECODER, GPU_RESNET, ModelOptions
from seesay_models.phrases import sentence_of, with_article
from seesay_models.picture import Picture
from seesay_models.pipeline import StreamPipeline
from seesay_models.runtime.network import Runtime
from seesay_models.runtime.stages import run_together
from seesay_models.scene.detector import Detector
from seesay_models.scene.names import word_for

Item = TypeVar("Item")

FRAMES_AHEAD = 16
BLANK = np.zeros((64, 64, 3), np.uint8)


class Models:
    def __init__(self, options: ModelOptions, runtime: Runtime | None = None) -> None:
        """Fetches and prepares whatever is not yet in the models folder."""
        runtime = runtime or Runtime.start(options)
        self.hardware = runtime.hardware
        on_gpu = runtime.hardware.device.type == "cuda"
        self.decoder_name = options.decoder or (GPU_DECODER if on_gpu else CPU_DECODER)
        self.resnet_name = options.resnet or (GPU_RESNET if on_gpu else CPU_RESNET)
        self.pace = GPU_PACE if on_gpu else CPU_PACE
        self.ode = BoundaryOde.load(options.boundary_weights or SHIPPED_WEIGHTS)
        self.tracker_options = TrackerOptions(turn_threshold=float(self.ode.turn_threshold))
        seed = seed_entries()
        site = vocabulary_entries(options.vocabulary) if options.vocabulary else []
        self.decoder = Decoder(self.decoder_name, runtime, (sentence_of(entry.phrase).rstrip(".") for entry in seed))
        self.selection = options.selection
        self.extractor = FeatureExtractor(self.resnet_name, runtime)
        self.embedder = Embedder(options.embedder, runtime)
        self.detector = Detector(options.detector, runtime)
        vectors = [
            vectors_of(seed_texts(entries), self.embedder, runtime.folder) for entries in (seed, site) if entries
        ]
        self.bank = MemoryBank(seed + site, np.concatenate(vectors), on_gpu=on_gpu)
        self.concepts = Concepts(vectors_of(concept_texts(), self.embedder, runtime.folder))
        names = sorted(self.detector.names.union(LOOKALIKES) - {"N/A"})
        photos = [[f"a photo of {with_article(word_for(name))}"] for name in names]
        self.name_vectors = dict(zip(names, vectors_of(photos, self.embedder, runtime.folder), strict=True))

    @cached_property
    def joint_decoder(self) -> JointDecoder:
        """Building it reads the whole vocabulary, which a live worker has no need of."""
        return JointDecoder(self.decoder)

    def placements(self) -> list[str]:
        embedder = self.embedder
        return [
            f"features    {self.resnet_name}: {self.extractor.network.placement}",
            "boundaries  neural ODE: cpu, torchdiffeq",
            f"memory      {embedder.model}: {embedder.picture_tower.placement}; FAISS on {self.bank.placement}",
            f"decoder     {self.decoder_name}: {self.decoder.vision.placement}",
            f"detector    {self.detector.model}: {self.detector.network.placement}",
        ]

    def warm_up(self) -> None:
        """A network's first run is slow, and a live stream's first caption should not be."""
        self.caption_unpaced([Picture(0, BLANK)])
        if self.hardware.batch == 1:
            return
        # Each size of batch is a graph of its own, with few drafts and with many.
        for power in range(self.hardware.most_jobs.bit_length()):
            for drafts in ([], [f"{start} person wearing dark clothes" for start in "abcdefg"]):
                run_together(
                    partial(self._run_every_stage, f"{power} {number}", drafts) for number in range(1 << power)
                )

    def _run_every_stage(self, phrase: str, drafts: list[str]) -> None:
        for stage in (self.extractor, self.detector.stage, self.embedder.picture):
            stage(BLANK)
        self.embedder.phrase(phrase)
        self.decoder.write(self.decoder.new_patch_cache().encode(BLANK), drafts)

    def frame_lane(self, options: TrackerOptions | None = None) -> FrameLane:
        return FrameLane(Sensor(self.extractor, self.ode), options or self.tracker_options)

    def camera(self, stream: str | None = None) -> Camera:
        """A named stream learns its own captions. One without a name leaves the memory as it was."""
        return Camera(self.detector, self.embedder, self.bank, self.concepts, stream)

    def pipeline(self, emit: Callable[[Output], None], stream: str | None = None) -> StreamPipeline:
        camera = self.camera(stream)
        return StreamPipeline(self.frame_lane(), Captioner(camera, Writer(self.decoder, camera), emit, self.pace))

    def caption_unpaced(self, pictures: Iterable[Picture], *, records: bool = False) -> list[Output]:
        """The live pipeline with all the time it wants: it sees no future frame, and drops none."""
        outputs: list[Output] = []

        def keep(output: Output) -> None:
            if records or not isinstance(output, Analysed):
                outputs.append(output)

        pipeline = self.pipeline(keep)
        # Reading and the lane hear nothing from the decoder, so running them ahead changes no result.
        with (
            ThreadPoolExecutor(1) as reader,
            ThreadPoolExecutor(1, initializer=self.hardware.limit_library_threads) as lane,
        ):
            for observation in _ahead(map(pipeline.lane.observe, _ahead(iter(pictures), reader)), lane):
                pipeline.accept(observation)
                pipeline.catch_up()
        pipeline.finish()
        pipeline.catch_up()
        return outputs


def _ahead(items: Iterator[Item], thread: ThreadPoolExecutor) -> Iterator[Item]:
    coming = deque(thread.submit(next, items, None) for _ in range(FRAMES_AHEAD))
    while item := coming.popleft().result():
        coming.append(thread.submit(next, items, None))
        yield item
