"""Words a passage with SmolVLM2: each event in both directions (DVC-DCSL), and then all of them together."""

from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np
from scipy.special import logsumexp

from seesay_models.captions.caption import Caption, Findings, caption_event
from seesay_models.captions.evidence import Evidence
from seesay_models.captions.from_decoder import Written, margin, trust_in
from seesay_models.captions.scene import Camera
from seesay_models.captions.writer import FrameWriter, is_plain
from seesay_models.clips.analysed import AnalysedEvent, KeyFrame, wording_of
from seesay_models.clips.summary import likeness, newsworthiness
from seesay_models.clips.told import KeyPicture, Passage, Told
from seesay_models.decoder.joint import KvPrefix
from seesay_models.memory.concepts import Rank
from seesay_models.records import LIKELY

MOST_SUMMARY_FRAMES = 6
# Nats under the decoder for each logit of fit under the memory's model. Set by benchmarks/quality/summaries.py.
FIT_WEIGHT = 0.5
# Nats for sharing all its words with the other sentences. Set likewise.
CONSENSUS_WEIGHT = 10.0
# Towards 0 a sentence has to suit every frame, which only an empty one does. At 1, suiting one frame is enough.
AGREEMENT = 0.3
# A pass gives the frame that it meets first this many times the weight of each of the event's others.
FIRST_FRAME_WEIGHT = 2.0
# The neighbouring event's share rises to this as its cosine to the event goes from the first figure to the second.
NEIGHBOUR_SHARE, UNRELATED, RELATED = 0.3, 0.6, 0.8


class TwoWays:
    """For one clip."""

    def __init__(self, camera: Camera) -> None:
        self._models, self._decoder, self._writer = camera.models, camera.models.joint_decoder, FrameWriter(camera)
        self._last_frame: KeyFrame | None = None
        self._prefixes: WeakKeyDictionary[KeyFrame, KvPrefix] = WeakKeyDictionary()

    def word(self, events: list[AnalysedEvent]) -> Passage:
        written = [event for event in events if not _is_plain(event)]
        befores = dict(zip(written, [self._last_frame, *(event.keys[-1] for event in written)], strict=False))
        afters = dict(zip(written, [*(event.keys[0] for event in written[1:]), None], strict=False))
        self._last_frame = written[-1].keys[-1] if written else None
        told = {self._told(event, befores.get(event), afters.get(event)): event for event in events}
        main = max(told, key=newsworthiness)
        edited = {one: event for one, event in told.items() if trust_in(event.keys[0].evidence) >= LIKELY}
        is_mostly_written = (
            sum(one.duration_s for one in edited if not _is_plain(edited[one]))
            > sum(one.duration_s for one in told) / 2
        )
        has_incident = main.selected.rank == Rank.INCIDENT and events[0].proposal.take != "cut"
        if is_mostly_written and not has_incident:
            return Passage(list(told), *self._sum_up(edited))
        key = told[main].keys[0]
        return Passage(
            list(told), [main.selected.text], KeyPicture(self._prefix(key).picture, key.evidence.recall.fused)
        )

    def _told(self, event: AnalysedEvent, before: KeyFrame | None, after: KeyFrame | None) -> Told:
        """Both captions are judged on the event's own frames alone."""
        captions = [event.unaided] * 2
        if not _is_plain(event):
            forward, backward = _weights(event.keys, before), _weights(event.keys[::-1], after)
            captions[0] = self._written(forward, event.frames, event.keys[0])
            captions[1] = captions[0] if backward == forward else self._written(backward, event.frames, event.keys[-1])
        wordings = [wording_of(caption) for caption in captions]
        if captions[0].text != captions[1].text:
            texts, shown = [caption.text for caption in captions], [key.evidence for key in event.keys]
            likelihoods = np.mean(
                [self._decoder.likelihoods(self._prefix(key), texts) for key in event.keys], 0
            ).tolist()
            wordings = [
                replace(one, mean_probability=chance, mean_entropy=entropy, fit=self._fit(one.text, shown))
                for one, (_, _, chance, entropy) in zip(wordings, likelihoods, strict=True)
            ]
        return event.told(captions[0], wordings[0], wordings[1], self._models)

    def _prefix(self, key: KeyFrame) -> KvPrefix:
        if key not in self._prefixes:
            view = self._writer.view(key.seen, key.evidence)._replace(exact=True)
            self._prefixes[key] = self._decoder.read(self._models.decoder.encode([view])[0])
        return self._prefixes[key]

    def _written(self, weights: dict[KeyFrame, float], frames: list[Evidence], key: KeyFrame) -> Caption:
        text = self._decoder.write({self._prefix(one): weight for one, weight in weights.items()})
        return caption_event(Findings.of(frames), [Written(text, key.evidence)], self._models)

    def _fit(self, text: str, frames: list[Evidence]) -> float:
        return margin(text, frames, self._models.embedder.phrase)

    def _sum_up(self, events: dict[Told, AnalysedEvent]) -> tuple[list[str], KeyPicture]:
        """Each main frame's sentence and their joint one, the best for them all first. Then the events' captions."""
        shares = {key: told.duration_s / len(event.keys) for told, event in events.items() for key in event.keys}
        keys = sorted(shares, key=lambda key: -shares[key])[:MOST_SUMMARY_FRAMES]
        own = [self._written({key: 1.0}, [key.evidence], key) for key in keys]
        own.append(self._written({key: shares[key] for key in keys}, [key.evidence for key in keys], keys[0]))
        own = [caption for caption in own if caption.main and caption.main.sentence] or own
        texts, weights = list(dict.fromkeys(caption.text for caption in own)), np.array([shares[key] for key in keys])
        scores = np.array(
            [
                [
                    likelihood.log_prob + FIT_WEIGHT * self._fit(text, [key.evidence])
                    for text, likelihood in zip(texts, self._decoder.likelihoods(self._prefix(key), texts), strict=True)
                ]
                for key in keys
            ]
        )
        consensus = np.array([np.mean([likeness(text, caption.text) for caption in own]) for text in texts])
        suits = logsumexp(AGREEMENT * scores, 0, weights[:, None]) / AGREEMENT
        order = np.argsort(-suits - CONSENSUS_WEIGHT * consensus, kind="stable")
        vector = np.average([key.evidence.whole for key in keys], 0, weights).astype(np.float32)
        sentences = [texts[row] for row in order] + [told.selected.text for told in events]
        return list(dict.fromkeys(sentences)), KeyPicture(
            self._prefix(keys[scores[:, order[0]].argmax()]).picture, vector
        )


def _is_plain(event: AnalysedEvent) -> bool:
    return is_plain(event.unaided, event.keys[0].evidence)


def _weights(keys: list[KeyFrame], neighbour: KeyFrame | None) -> dict[KeyFrame, float]:
    """A small decoder copies a neighbour's caption that it is shown as text, so it is shown the neighbour's frame."""
    weights = {key: 1.0 for key in keys} | {keys[0]: FIRST_FRAME_WEIGHT}
    cosine = 0 if neighbour is None else float(neighbour.evidence.whole @ keys[0].evidence.whole)
    if neighbour and (share := float(np.interp(cosine, (UNRELATED, RELATED), (0, NEIGHBOUR_SHARE)))):
        weights[neighbour] = sum(weights.values()) * share / (1 - share)
    return weights
