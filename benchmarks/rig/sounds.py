"""Real speech with its words, generated sound that has none, and videos that carry either."""

import re
from collections.abc import Iterator
from pathlib import Path

import av
import numpy as np
from faster_whisper import decode_audio
from num2words import num2words
from scipy import signal

from seesay_models.events import SAMPLE_RATE

# From Debian's pocketsphinx-testdata.
RECORDINGS = Path("/usr/share/pocketsphinx/test/data")
TRANSCRIPTIONS = {"librivox": "transcription", "cards": "cards.transcription"}


def recordings(name: str) -> list[tuple[np.ndarray, str]]:
    lines = re.findall(r"<s>(.*)</s> \((.*)\)", (RECORDINGS / name / TRANSCRIPTIONS[name]).read_text())
    return [(decode_audio(str(RECORDINGS / name / f"{file}.wav")), text.strip()) for text, file in lines]


def silence(length_s: float) -> np.ndarray:
    return np.zeros(round(length_s * SAMPLE_RATE), np.float32)


def plain(text: str) -> str:
    """As word error rates compare it: no case or punctuation, and numbers and titles spelled out."""
    text = re.sub(r"\d+", lambda found: f" {num2words(found[0])} ", text.lower().replace("mr.", "mister"))
    return " ".join(re.findall(r"[a-z']+", text))


def without_speech(length_s: float) -> Iterator[tuple[str, np.ndarray]]:
    random, count = np.random.default_rng(0), round(length_s * SAMPLE_RATE)
    t_s, white = np.arange(count) / SAMPLE_RATE, random.standard_normal(count)
    rumble = signal.lfilter([1], [1, -0.98], white)
    kinds = {
        "white noise": white,
        "traffic": rumble * (1.2 + np.sin(t_s / 2)),
        "hum and clicks": np.sin(2 * np.pi * 50 * t_s) ** 3 + 20 * (random.random(count) < 1e-4) + white / 20,
        "a tune with chords and drums": _music(random, count, note_s=0.25, vibrato=0.0),
        "slow strings": _music(random, count, note_s=0.8, vibrato=0.015),
    }
    yield "silence", silence(length_s)
    yield from ((name, (0.1 * sound / sound.std()).clip(-1, 1).astype(np.float32)) for name, sound in kinds.items())


def _music(random: np.random.Generator, count: int, note_s: float, vibrato: float) -> np.ndarray:
    t_s = np.arange(count) / SAMPLE_RATE
    music = np.zeros(count) if vibrato else random.standard_normal(count) * np.exp(-40 * (t_s % (2 * note_s)))
    for low_hz, beats in ((330, 1), (165, 4), (82, 8)):
        length_s = beats * note_s
        steps = random.choice([0, 2, 4, 5, 7, 9, 12], int(t_s[-1] / length_s) + 1)[(t_s // length_s).astype(int)]
        pitch_hz = low_hz * 2 ** (steps / 12) * (1 + vibrato * np.sin(2 * np.pi * 5.5 * t_s))
        phase, within = 2 * np.pi * np.cumsum(pitch_hz) / SAMPLE_RATE, t_s % length_s / length_s
        loudness = np.sin(np.pi * within) ** 0.5 if vibrato else np.exp(-3 * within)
        music += loudness * sum(np.sin(overtone * phase) / overtone for overtone in range(1, 9))
    return music


def with_sound(video: Path | str, samples: np.ndarray, path: Path, codec: str = "aac", start_s: float = 0) -> Path:
    """The video's pictures, over and over for as long as the sound lasts."""
    with av.open(str(path), "w") as output, av.open(str(video)) as source:
        # As the first track, which is the harder case for a reader.
        sound = output.add_stream(codec, 48_000 if codec == "libopus" else SAMPLE_RATE, layout="mono")
        pictures = output.add_stream_from_template(track := source.streams.video[0])
        frame = av.AudioFrame.from_ndarray(samples[None], "flt", "mono")
        frame.sample_rate, frame.pts = SAMPLE_RATE, round(start_s * SAMPLE_RATE)
        packets, end_s = [*sound.encode(frame), *sound.encode()], start_s + len(samples) / SAMPLE_RATE
        coded = [packet for packet in source.demux(track) if packet.size]
        loop = max(packet.pts + packet.duration for packet in coded) - min(packet.pts for packet in coded)
        for shift in range(0, round(end_s / track.time_base), loop):
            for one in (one for one in coded if (one.dts + shift) * one.time_base < end_s):
                packet = av.Packet(bytes(one))
                packet.stream, packet.time_base, packet.is_keyframe = pictures, one.time_base, one.is_keyframe
                packet.dts, packet.pts, packet.duration = one.dts + shift, one.pts + shift, one.duration
                packets.append(packet)
        output.mux(sorted(packets, key=lambda packet: packet.dts * packet.time_base))
    return path
