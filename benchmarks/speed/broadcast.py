"""Sends a programme with known cuts through MediaMTX and a real service, and measures what viewers get.

The stream's clock starts shortly before the 33-bit wrap. The feed then reconnects, and last the worker is killed.
"""

import itertools
import tempfile
import time
from pathlib import Path

import av
import numpy as np

from benchmarks.rig.footage import frames_of, items_of, machine, parser_with_data, resampled, scene
from benchmarks.rig.loopback import mediamtx, running
from benchmarks.rig.running import TOKEN, running_service
from benchmarks.rig.viewer import WRAP_S, closed_captions, missing_frames, recording_rtmp, shown_times, watching_hls
from benchmarks.speed.live import MOVING, spread
from seesay_client import Client
from seesay_client.frames import Frame
from seesay_models.picture import resize

FPS, SHOT_LENGTHS_S, SHOTS = 25, (4, 5, 4, 6), 24
MARK_PX, BEFORE_WRAP_S, AFTER_KILL_S = 8, 30, 25
IN_SYNC_S = 0.5


def write_programme(data: Path, path: Path) -> float:
    """Shots of different scenes in turn. A corner is black and white by turns, which tells where the cuts came out."""
    sets = [
        [(scene(data, name), from_s) for name, from_s in MOVING[::2]],
        [(item["video"], 0) for item in items_of(data, "falls") if item["duration_s"] > 6],
        [(item["video"], 2) for item in items_of(data, "uca")],
    ]
    shots = list(filter(None, itertools.chain(*itertools.zip_longest(*sets))))[:SHOTS]
    with av.open(path, "w") as container:
        track = container.add_stream("libx264", FPS, {"preset": "veryfast", "g": str(2 * FPS), "sc_threshold": "0"})
        track.width, track.height, count = 640, 360, 0
        for number, ((video, from_s), length_s) in enumerate(zip(shots, itertools.cycle(SHOT_LENGTHS_S))):
            frames = (frame for frame in resampled(frames_of(video), FPS) if frame.t_s >= from_s)
            for frame in itertools.islice(frames, length_s * FPS):
                pixels = resize(frame.pixels, 640, 360)
                pixels[:MARK_PX, :MARK_PX] = 255 * (number % 2)
                picture = av.VideoFrame.from_ndarray(pixels, "rgb24")
                picture.pts, count = count, count + 1
                container.mux(track.encode(picture))
        container.mux(track.encode())
    return count / FPS


def cuts_in(frames: list[tuple[float, av.VideoFrame]]) -> list[float]:
    """But for that of a shot which a reconnect cut short."""
    marks = [(t_s, frame.to_ndarray(format="gray")[2:5, 2:5].mean() > 128) for t_s, frame in frames]
    pairs = list(itertools.pairwise(marks))
    breaks_s = [last_s for (last_s, _), (t_s, _) in pairs if t_s - last_s >= 1]
    cuts_s = [t_s for (last_s, last), (t_s, mark) in pairs if mark != last and t_s - last_s < 1]
    return [cut_s for cut_s in cuts_s if not any(0 <= one - cut_s < min(SHOT_LENGTHS_S) for one in breaks_s)]


def report(name: str, cuts_s: list[float], cues: list[tuple[float, float, str]]) -> None:
    offsets_s = [min((abs(start_s - cut_s) for start_s, _, _ in cues), default=np.inf) for cut_s in cuts_s]
    print(f"{name}: {sum(one <= IN_SYNC_S for one in offsets_s)} of {len(cuts_s)} in sync; {spread(offsets_s)}")


def main() -> None:
    parser = parser_with_data(__doc__)
    parser.add_argument("--delay", type=float, default=5)
    arguments = parser.parse_args()
    print(machine())
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        programme, restreamed = folder / "programme.mp4", folder / "restreamed.flv"
        length_s = write_programme(arguments.data, programme)
        with mediamtx(folder) as media, running_service(folder) as service:

            def on_air(*part: object):
                sources = ["-re", *part, "-i", programme, "-re", "-f", "lavfi", "-i", "sine", "-shortest"]
                return running("ffmpeg", *sources, "-c:v", "copy", "-c:a", "aac", "-f", "flv", media.url("rtmp", "in"))

            client = Client(service.url, TOKEN)
            list(client.push("show", [(WRAP_S - BEFORE_WRAP_S, Frame(0, np.zeros((64, 64, 3), np.uint8)).jpeg())]))
            token = (
                service.api().post("tokens", json={"name": "a", "role": "view", "streams": ["show"]}).json()["token"]
            )
            outputs = {"hls": True, "restream_url": media.url("rtmp", "out"), "delay_s": arguments.delay}
            client.add_camera("show", media.url("rtmp", "in"), **outputs)
            with watching_hls(f"{service.url}/v1/streams/show/hls/master.m3u8?token={token}") as seen:  # noqa: SIM117
                with on_air("-t", length_s / 2) as first, recording_rtmp(media.url("rtmp", "out"), restreamed):
                    first.wait()
                    with on_air("-ss", length_s / 2 - AFTER_KILL_S):
                        time.sleep(length_s / 2)
                        killed_number, killed_s = max(seen.videos), shown_times(restreamed)[-1]
                        service.worker().kill()
                        time.sleep(AFTER_KILL_S)
        frames = list(seen.frames())
        cues, cuts_s = (
            seen.cues(),
            cuts_in([(t_s, frame) for number, t_s, frame in frames if number <= killed_number]),
        )
        for start_s, end_s, text in cues:
            print(f"  {start_s - WRAP_S:7.2f} to {end_s - WRAP_S:7.2f}  {text!r}")
        print("  Cuts:", *(f"{cut_s - WRAP_S:.2f}" for cut_s in cuts_s))
        reconnected_s = next(t_s for number, t_s, _ in frames if number >= min(seen.breaks))
        parts = {
            "at first": (0, WRAP_S),
            "after the wrap": (WRAP_S, reconnected_s),
            "after a reconnect": (reconnected_s, np.inf),
        }
        for part, (from_s, to_s) in parts.items():
            report(f"HLS, {part}", [cut_s for cut_s in cuts_s if from_s <= cut_s < to_s], cues)
        with av.open(restreamed) as container:
            pictures = itertools.takewhile(lambda frame: frame.time < killed_s, container.decode(video=0))
            cuts_s, cues = cuts_in([(frame.time, frame) for frame in pictures]), closed_captions(restreamed)
        print(
            "  Cuts:",
            *(f"{cut_s:.1f}" for cut_s in cuts_s),
            "\n  CEA-608:",
            *(f"{cue[0]:.1f} {cue[2]}" for cue in cues),
        )
        report("CEA-608", cuts_s, cues)
        after = {
            "HLS": [t_s for number, t_s, _ in frames if number >= killed_number],
            "The restream": [t_s for t_s in shown_times(restreamed) if t_s >= killed_s - 1],
        }
        for output, times_s in after.items():
            lost = missing_frames(times_s, FPS)
            print(f"{output}, {AFTER_KILL_S} s from the kill: {lost} of {len(times_s)} frames lost")


if __name__ == "__main__":
    main()
