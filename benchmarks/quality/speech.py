"""Speech: its word error rate and delay in a live broadcast, words where there are none, and what it costs a clip."""

import io
import tempfile
import threading
import time
from contextlib import suppress
from difflib import SequenceMatcher
from pathlib import Path

import av
import jiwer
import numpy as np
from faster_whisper import WhisperModel, decode_audio
from scipy import signal

from benchmarks.rig.footage import items_of, machine, parser_with_data
from benchmarks.rig.loopback import mediamtx, running
from benchmarks.rig.running import TOKEN, running_service
from benchmarks.rig.sounds import TRANSCRIPTIONS, plain, recordings, silence, with_sound, without_speech
from benchmarks.rig.viewer import Recording, closed_captions, recording_rtmp, watching_hls
from benchmarks.speed.live import spread
from seesay.clips.recorded import caption_video
from seesay.settings import load_settings
from seesay_client import Client
from seesay_client.clips import ClipRequest
from seesay_client.errors import ServiceError
from seesay_client.messages import Caption, Speech
from seesay_client.video import Video
from seesay_models.events import SAMPLE_RATE, text_of
from seesay_models.models import Models
from seesay_models.speech.transcriber import LIVE, RECORDED, Transcriber
from seesay_models.speech.whisper import prepare_speech

ALIGNER = "facebook/wav2vec2-base-960h"
LEAD_S, BETWEEN_S, TAIL_S, IN_SYNC_S = 12, 0.8, 14, 0.5


def real_speech(data: Path) -> dict[str, tuple[np.ndarray, str]]:
    (item,) = items_of(data, "narrated")
    sets = {"narrated": (decode_audio(item["video"]), " ".join(event["text"] for event in item["events"]))}
    for name in TRANSCRIPTIONS:
        sounds, texts = zip(*recordings(name), strict=True)
        sets[name] = np.concatenate([part for one in sounds for part in (one, silence(BETWEEN_S))]), " ".join(texts)
    return sets


def true_times(samples: np.ndarray) -> list[tuple[str, float, float]]:
    """From another model, whose letters come at the moment at which they are heard."""
    from transformers import pipeline

    words = pipeline("automatic-speech-recognition", ALIGNER)(samples, return_timestamps="word", chunk_length_s=20)
    return [(plain(word["text"]), *word["timestamp"]) for word in words["chunks"]]


def matched(said: list[tuple[str, float]], truth: list[tuple[str, float, float]]) -> dict[int, tuple[float, float]]:
    """The true start and end of each word that both models heard."""
    matcher = SequenceMatcher(None, [plain(text) for text, _ in said], [text for text, _, _ in truth], autojunk=False)
    return {a + at: truth[b + at][1:] for a, b, size in matcher.get_matching_blocks() for at in range(size)}


def report_cues(name: str, cues: list[tuple[float, float, str]], zero_s: float, truth: list) -> None:
    spoken = [(start_s - zero_s, text.split()) for start_s, _, text in cues if not text.startswith("[")]
    said = [(word, start_s if at == 0 else np.nan) for start_s, words in spoken for at, word in enumerate(words)]
    firsts = {at: true_s for at, (true_s, _) in matched(said, truth).items() if not np.isnan(said[at][1])}
    offsets_s = [abs(said[at][1] - true_s) for at, true_s in firsts.items()]
    in_sync = sum(one <= IN_SYNC_S for one in offsets_s)
    print(f"{name}: {len(spoken)} cues, {in_sync} of {len(offsets_s)} that can be timed in sync; {spread(offsets_s)}")


def zero_in(container: av.container.InputContainer, samples: np.ndarray) -> float:
    """When the programme starts, on the output's clock: its sound is looked for in the output's."""
    resampler = av.AudioResampler("flt", "mono", SAMPLE_RATE)
    frames = [one for frame in container.decode(audio=0) for one in resampler.resample(frame)]
    heard = np.concatenate([frame.to_ndarray()[0] for frame in frames])
    return frames[0].time + (signal.correlate(heard, samples).argmax() - len(samples) + 1) / SAMPLE_RATE


def zero_in_hls(seen: Recording, samples: np.ndarray) -> float:
    first, *others = (data for _, data in sorted(seen.videos.items()))
    with av.open(io.BytesIO(b"".join([first, *(data[data.index(b"moof") - 4 :] for data in others)]))) as container:
        return zero_in(container, samples)


def live(data: Path, folder: Path, delay_s: float) -> None:
    sets, options = real_speech(data), load_settings().model_options()
    samples = np.concatenate([silence(LEAD_S), *(part for one, _ in sets.values() for part in (one, silence(5)))])
    reference, truth = plain(" ".join(text for _, text in sets.values())), true_times(samples)
    whole = WhisperModel(str(prepare_speech(options, on_gpu=False)[1]), "cpu", compute_type="int8")
    files = [sets["narrated"][0], *(one for name in TRANSCRIPTIONS for one, _ in recordings(name))]
    by_file, by_set = (
        " ".join(part.text for one in sounds for part in whole.transcribe(one, vad_filter=True)[0])
        for sounds in (files, [one for one, _ in sets.values()])
    )
    pictures, restreamed = folder / "pictures.mp4", folder / "restreamed.flv"
    with running("ffmpeg", "-i", items_of(data, "narrated")[0]["video"], "-an", "-g", 48, pictures) as encoding:
        encoding.wait()
    programme = with_sound(pictures, np.concatenate([samples, silence(TAIL_S)]), folder / "programme.mp4")
    arrivals = []

    def listen(client: Client) -> None:
        with suppress(ServiceError):  # the service stops
            arrivals.extend((message, time.monotonic()) for message in client.subscribe(["show"]))

    with mediamtx(folder) as media, running_service(folder) as service:
        client = Client(service.url, TOKEN)
        outputs = {"hls": True, "restream_url": media.url("rtmp", "out"), "delay_s": delay_s}
        client.add_camera("show", media.url("rtmp", "in"), speech=True, **outputs)
        token = service.api().post("tokens", json={"name": "a", "role": "play", "streams": ["show"]}).json()["token"]
        threading.Thread(target=listen, args=[client], daemon=True).start()
        source, started = ["-re", "-readrate_initial_burst", 0.001, "-i", programme], time.monotonic()
        with (
            running("ffmpeg", *source, "-c", "copy", "-f", "flv", media.url("rtmp", "in")) as on_air,
            watching_hls(f"{service.url}/v1/streams/show/hls/master.m3u8?token={token}") as seen,
            recording_rtmp(media.url("rtmp", "out"), restreamed),
        ):
            on_air.wait()
        ages_s = [one for one in service.metrics() if one.name.startswith("seesay_caption_age_seconds_")]
    said = [(word.text, at - started) for one, at in arrivals if isinstance(one, Speech) for word in one.words]
    text = "".join(word for word, _ in said)
    print(f"Live:{text}\nWhole files:{by_file}")
    rates = (100 * jiwer.wer(reference, plain(one)) for one in (text, by_file, by_set))
    print("Word error rate: {:.1f}% live, {:.1f}% on whole files, {:.1f}% with each set as one file".format(*rates))
    print("A word is final after:", spread([said[at][1] - end_s for at, (_, end_s) in matched(said, truth).items()]))
    totals = {one.name.rpartition("_")[2]: one.value for one in ages_s}
    count = sum(isinstance(one, Caption) for one, _ in arrivals)
    print(f"Beside it, {count} captions of the picture, {totals['sum'] / totals['count']:.1f} s old on average")
    zero_s, both = zero_in_hls(seen, samples), seen.cues("Speech and descriptions (automatic)")
    for start_s, end_s, cue in both:
        print(f"  {start_s - zero_s:5.1f} to {end_s - zero_s:5.1f}  {cue!r}")
    report_cues("HLS, speech", seen.cues("Speech (automatic)"), zero_s, truth)
    report_cues("HLS, both", both, zero_s, truth)
    with av.open(restreamed) as container:
        report_cues("CEA-608", closed_captions(restreamed), zero_in(container, samples), truth)


def no_speech(models: Models) -> None:
    for name, samples in without_speech(100):
        for cadence in (LIVE, RECORDED):
            transcriber, step = Transcriber(models.whisper, cadence), SAMPLE_RATE // 5
            pieces = ((at / SAMPLE_RATE, samples[at : at + step]) for at in range(0, len(samples), step))
            heard = [one for piece in pieces for one in transcriber.read(*piece)] + transcriber.finish()
            words = [word for one in heard for word in one.words]
            print(f"100 s of {name}, {'live' if cadence is LIVE else 'recorded'}: {len(words)} words", text_of(words))


def clips(data: Path, folder: Path, models: Models) -> None:
    video, sets = items_of(data, "narrated")[0]["video"], real_speech(data)
    sounds = {
        "3 s of speech": recordings("librivox")[1][0],
        "narrated": sets["narrated"][0],
        "all the speech": np.concatenate([one for one, _ in sets.values()]),
        "music": dict(without_speech(16))["a tune with chords and drums"],
    }
    for name, samples in sounds.items():
        path, taken_s = with_sound(video, samples, folder / "clip.mp4"), {False: [], True: []}
        for models.options.transcribe_files in (True, False) * 3:
            started = time.perf_counter()
            with Video(str(path)) as clip:
                caption_video(models, clip, ClipRequest(), lambda _: None)
            taken_s[models.options.transcribe_files].append(time.perf_counter() - started)
        without_s, with_s = (float(np.median(one)) for one in taken_s.values())
        extra = (with_s - without_s) * SAMPLE_RATE / len(samples)
        print(f"{name}: {without_s:.2f} s without, {with_s:.2f} s with, or {extra:+.3f} s a second")


def main() -> None:
    parser = parser_with_data(__doc__)
    parser.add_argument("--parts", nargs="+", choices=["live", "none", "clips"], default=["live", "none", "clips"])
    parser.add_argument("--delay", type=float, default=6)
    arguments = parser.parse_args()
    print(machine())
    with tempfile.TemporaryDirectory() as name:
        if "live" in arguments.parts:
            live(arguments.data, Path(name), arguments.delay)
        if "none" in arguments.parts:
            no_speech(Models(load_settings().model_options()))
        if "clips" in arguments.parts:
            clips(arguments.data, Path(name), Models(load_settings().model_options()))


if __name__ == "__main__":
    main()
