"""Captions a passage's events in both directions, and keeps of it what a summary will need."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import logsumexp

from seesay_models.boundaries.lane import Observation
from seesay_models.captions.analysis import analyse_alone
from seesay_models.captions.caption import Caption, Findings, caption_event
from seesay_models.captions.evidence import Evidence
from seesay_models.captions.from_decoder import Written, margin, trust_in
from seesay_models.captions.scene import Camera, Scene
from seesay_models.captions.writer import Writer, is_plain
from seesay_models.clips.confirmation import Confirmer
from seesay_models.clips.frames import analysed_frames, key_frames
from seesay_models.clips.proposals import EventProposal, main_movers
from seesay_models.clips.summary import likeness, newsworthiness
from seesay_models.clips.survey import open_spans
from seesay_models.clips.told import KeyPicture, Passage, Told, Wording
from seesay_models.decoder.joint import JointDecoder, KvPrefix
from seesay_models.memory.concepts import Rank
from seesay_models.models import Models
from seesay_models.records import LIKELY

MOST_SUMMARY_FRAMES = 6
# Nats under the decoder for each logit of fit under the memory's model. Set by benchmarks/clip_quality.py.
FIT_WEIGHT = 0.5
# Nats for sharing all its words with the other sentences. Set likewise.
CONSENSUS_WEIGHT = 10.0
# Towards 0 a sentence has to suit every frame, which only an empty one does. At 1, suiting one frame is enough.
AGREEMENT = 0.3
# A pass gives the frame that it meets first this many times the weight of each of the event's others.
FIRST_FRAME_WEIGHT = 2.0
# The neighbouring event's share rises to this as its cosine to the event goes from the first figure to the second.
NEIGHBOUR_SHARE, UNRELATED, RELATED = 0.3, 0.6, 0.8


@dataclass(frozen=True, eq=False)
class KeyFrame:
    seen: Observation
    evidence: Evidence
    writer: Writer
    decoder: JointDecoder

    @cached_property
    def prefix(self) -> KvPrefix:
        view = self.writer.view(self.seen, self.evidence)
        return self.decoder.read(view.cache.encode(view.pixels, exact=True))


@dataclass(frozen=True, eq=False)
class _Event:
    frames: list[Evidence]
    keys: list[KeyFrame]
    """Those that the decoder is shown, if it is asked."""
    unaided: Caption
    objects: dict[str, float]

    @property
    def is_plain(self) -> bool:
        return is_plain(self.unaided, self.keys[0].evidence)


class PassageCaptioner:
    """For one clip. It starts from the shared memory, and teaches it nothing."""

    def __init__(self, models: Models) -> None:
        self._models, self._camera, self._decoder = models, Camera(models), models.joint_decoder
        self._writer, self._confirmer = (
            Writer(self._camera),
            Confirmer(models.embedder, models.name_vectors),
        )
        self._take_s, self._scene = -1.0, Scene(self._camera)
        self._last_frame: KeyFrame | None = None

    def caption(self, proposals: list[EventProposal], report: Callable[[float], None]) -> Passage:
        """`report` is told how far into the clip the work has come."""
        events = []
        for proposal in proposals:
            events.append(self._analysed(proposal))
            report(proposal.end_s)
        written = [event for event in events if not event.is_plain]
        befores = dict(zip(written, [self._last_frame, *(event.keys[-1] for event in written)], strict=False))
        afters = dict(zip(written, [*(event.keys[0] for event in written[1:]), None], strict=False))
        self._last_frame = written[-1].keys[-1] if written else None
        told = {
            self._told(proposal, event, befores.get(event), afters.get(event)): event
            for proposal, event in zip(proposals, events, strict=True)
        }
        main = max(told, key=newsworthiness)
        edited = {one: event for one, event in told.items() if trust_in(event.keys[0].evidence) >= LIKELY}
        is_mostly_written = (
            sum(one.duration_s for one in edited if not edited[one].is_plain) > sum(one.duration_s for one in told) / 2
        )
        has_incident = main.selected.rank == Rank.INCIDENT and proposals[0].take != "cut"
        if is_mostly_written and not has_incident:
            return Passage(list(told), *self._sum_up(edited))
        key = told[main].keys[0]
        return Passage(list(told), [main.selected.text], KeyPicture(key.prefix.picture, key.evidence.recall.fused))

    def _analysed(self, proposal: EventProposal) -> _Event:
        """A second mover goes back in time, and so has tracks of its own."""
        typical, (shown, resting) = key_frames(proposal), analysed_frames(proposal)
        movers = main_movers(proposal) if proposal.mover is None else [proposal.mover]
        takes_s, own = {seen: moment.take_s for moment, seen in proposal.pictured}, Scene(self._camera)
        frames: dict[Observation, Evidence] = {}
        for seen in shown:
            if proposal.mover is None and (take_s := takes_s.get(seen, self._take_s)) != self._take_s:
                self._take_s, self._scene = take_s, Scene(self._camera)
            span = min(
                open_spans(seen), key=lambda one: movers.index(one.number) if one.number in movers else len(movers)
            )
            scene = self._scene if proposal.mover is None else own
            frames[seen] = analyse_alone(scene, seen, span, at_rest=seen is resting)
        nearest = [min(frames, key=lambda seen: abs(seen.picture.t_s - one.picture.t_s)) for one in typical]
        keys = [KeyFrame(seen, frames[seen], self._writer, self._decoder) for seen in dict.fromkeys(nearest)]
        if trust_in(keys[0].evidence) < LIKELY:
            keys = [max(keys, key=lambda key: key.evidence.scores["person"])]
        evidence = list(frames.values())
        objects = self._confirmer.confirmed(frames, proposal.moments[-1])
        return _Event(evidence, keys, caption_event(Findings.of(evidence), [], self._models), objects)

    def _told(self, proposal: EventProposal, event: _Event, before: KeyFrame | None, after: KeyFrame | None) -> Told:
        """Both captions are judged on the event's own frames alone."""
        captions = [event.unaided] * 2
        if not event.is_plain:
            forward, backward = _weights(event.keys, before), _weights(event.keys[::-1], after)
            captions[0] = self._written(forward, event.frames, event.keys[0])
            captions[1] = captions[0] if backward == forward else self._written(backward, event.frames, event.keys[-1])
        wordings = [_wording(caption) for caption in captions]
        if captions[0].text != captions[1].text:
            texts, shown = [caption.text for caption in captions], [key.evidence for key in event.keys]
            likelihoods = np.mean([self._decoder.likelihoods(key.prefix, texts) for key in event.keys], 0).tolist()
            wordings = [
                replace(one, mean_probability=chance, mean_entropy=entropy, fit=self._fit(one.text, shown))
                for one, (_, _, chance, entropy) in zip(wordings, likelihoods, strict=True)
            ]
        key_s = captions[0].key_s or event.keys[0].evidence.t_s
        key = min(event.frames, key=lambda frame: abs(frame.t_s - key_s))
        records = [replace(captions[0].record(frame), jpeg=frame.jpeg * (frame is key)) for frame in event.frames]
        times = proposal.start_s, proposal.end_s, proposal.confidence
        return Told(*times, wordings[0], wordings[1], self._models.selection, event.objects, records)

    def _written(self, weights: dict[KvPrefix, float], frames: list[Evidence], key: KeyFrame) -> Caption:
        return caption_event(Findings.of(frames), [Written(self._decoder.write(weights), key.evidence)], self._models)

    def _fit(self, text: str, frames: list[Evidence]) -> float:
        return margin(text, frames, self._models.embedder.phrase)

    def _sum_up(self, events: dict[Told, _Event]) -> tuple[list[str], KeyPicture]:
        """Each main frame's sentence and their joint one, the best for them all first. Then the events' captions."""
        shares = {key: told.duration_s / len(event.keys) for told, event in events.items() for key in event.keys}
        keys = sorted(shares, key=lambda key: -shares[key])[:MOST_SUMMARY_FRAMES]
        own = [self._written({key.prefix: 1.0}, [key.evidence], key) for key in keys]
        own.append(self._written({key.prefix: shares[key] for key in keys}, [key.evidence for key in keys], keys[0]))
        own = [caption for caption in own if caption.main and caption.main.sentence] or own
        texts, weights = list(dict.fromkeys(caption.text for caption in own)), np.array([shares[key] for key in keys])
        scores = np.array(
            [
                [
                    likelihood.log_prob + FIT_WEIGHT * self._fit(text, [key.evidence])
                    for text, likelihood in zip(texts, self._decoder.likelihoods(key.prefix, texts), strict=True)
                ]
                for key in keys
            ]
        )
        consensus = np.array([np.mean([likeness(text, caption.text) for caption in own]) for text in texts])
        suits = logsumexp(AGREEMENT * scores, 0, weights[:, None]) / AGREEMENT
        order = np.argsort(-suits - CONSENSUS_WEIGHT * consensus, kind="stable")
        vector = np.average([key.evidence.whole for key in keys], 0, weights).astype(np.float32)
        sentences = [texts[row] for row in order] + [told.selected.text for told in events]
        return list(dict.fromkeys(sentences)), KeyPicture(keys[scores[:, order[0]].argmax()].prefix.picture, vector)


def _wording(caption: Caption) -> Wording:
    main = caption.main
    rank, is_composed = main.rank if main else Rank.SCENE, not (main and main.sentence)
    return Wording(caption.text, caption.confidence, rank, caption.topic if is_composed else "", caption.facts)


def _weights(keys: list[KeyFrame], neighbour: KeyFrame | None) -> dict[KvPrefix, float]:
    """A small decoder copies a neighbour's caption that it is shown as text, so it is shown the neighbour's frame."""
    weights = {key.prefix: 1.0 for key in keys} | {keys[0].prefix: FIRST_FRAME_WEIGHT}
    cosine = 0 if neighbour is None else float(neighbour.evidence.whole @ keys[0].evidence.whole)
    if neighbour and (share := float(np.interp(cosine, (UNRELATED, RELATED), (0, NEIGHBOUR_SHARE)))):
        weights[neighbour.prefix] = sum(weights.values()) * share / (1 - share)
    return weights
