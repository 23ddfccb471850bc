"""One short scene, recorded in each of the awkward ways that cameras, phones and browsers have."""

import shlex
import subprocess
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import av
import numpy as np

from benchmarks.rig.generated import with_figure
from benchmarks.rig.loopback import program
from seesay.broadcast.segments import with_data
from seesay_models.picture import Pixels, resize
from seesay_models.runtime.samples import sample_pixels

FPS, WIDTH, HEIGHT = 15, 384, 216
WALK_S, CUT_S, DURATION_S = 3, 5, 7
EVENTS = [(0, 2), (WALK_S, CUT_S), (CUT_S, DURATION_S)]
H264 = "-c:v libx264 -preset ultrafast -crf 20 -g 15 -pix_fmt yuv420p"
H265 = "-c:v libx265 -preset ultrafast -crf 20 -g 15 -x265-params log-level=error:open-gop=0"
B_FRAMES = f"{H264} -bf 3 -x264-params b-adapt=0:b-pyramid=normal"
TS_PACKET_BYTES, TS_WRAP_S = 188, 2**33 / 90_000
BT709_TO_BT2020 = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]], np.float32)
WHITE_NITS = 203

Maker = Callable[[Path], None]
Intervals = Sequence[tuple[float, float]]


@dataclass(frozen=True)
class Case:
    name: str
    make: Maker
    fps: int = FPS
    shown: Callable[[Pixels], Pixels] = np.asarray
    """What a player shows of the scene."""
    levels: float = 5
    """By how much its pictures may differ from that, on average."""
    streams: bool = False
    """Whether it can be played from the front, without seeking."""

    def has_same_events(self, found: Intervals, clean: Intervals = EVENTS) -> bool:
        """To within three frames of the clean video, or one of its own."""
        return len(found) == len(clean) and np.allclose(found, clean, atol=max(3 / FPS, 1 / self.fps) + 0.01, rtol=0)

    def written_in(self, folder: Path) -> Path:
        if not (folder / "scene.y4m").exists():
            _write_scene(folder / "scene.y4m")
        if not (folder / self.name).exists():
            self.make(folder / self.name)
        return folder / self.name


@cache
def scene() -> list[Pixels]:
    """A still street, a figure that crosses it, and a cut to a man in a car."""
    street = resize(sample_pixels("bikes.mp4", 160), 640, 360)
    walk = [with_figure(street, 40 + 8 * step) for step in range((CUT_S - WALK_S) * FPS + 1)]
    shots = (
        [walk[0]] * WALK_S * FPS + walk[1:] + [sample_pixels("carphone_pristine.mp4", 60)] * (DURATION_S - CUT_S) * FPS
    )
    return [resize(pixels, WIDTH, HEIGHT) for pixels in shots]


def ffmpeg(path: Path, options: str, before: str = "", source: str = "scene.y4m", piped: bytes | None = None) -> bytes:
    """With a format but no name at the end of its options, it returns the file, which it could not seek in."""
    arguments = [*shlex.split(before), "-i", source, *shlex.split(options)]
    arguments += [] if options.endswith(" -") else [f"file:{path.name}"]
    command = [program("ffmpeg"), "-y", "-loglevel", "error", *arguments]
    return subprocess.run(command, input=piped or b"", stdout=subprocess.PIPE, cwd=path.parent, check=True).stdout


def _write_scene(path: Path) -> None:
    raw = f"-f rawvideo -pix_fmt rgb24 -s {WIDTH}x{HEIGHT} -r {FPS}"
    ffmpeg(path, "-vf setsar=1 -pix_fmt yuv420p", raw, "-", np.stack(scene()).tobytes())


def encoded(options: str, before: str = "") -> Maker:
    return partial(ffmpeg, options=options, before=before)


def joined(*parts: str) -> Maker:
    return lambda path: path.write_bytes(b"".join(ffmpeg(path, f"{options} -") for options in parts))


def turned(stored: str, matrix: str) -> Maker:
    def make(path: Path) -> None:
        ffmpeg(path, "-c copy", matrix, "-", ffmpeg(path, f"-vf {stored} {H264} -f nut -"))

    return make


def two_parts(at_s: float, first_from_s: float, then_from_s: float, then: str = "") -> Maker:
    """As after an encoder's restart."""
    first, second = (f"{H264} -output_ts_offset {from_s} -f mpegts" for from_s in (first_from_s, then_from_s))
    return joined(f"-t {at_s} {first}", f"-ss {at_s} {then} {second}")


def retimed(number_to_time: Callable[[int], float], fps: int = FPS) -> Maker:
    """In Matroska, which takes times in any order."""

    def make(path: Path) -> None:
        ffmpeg(path.with_suffix(".nut"), f"-r {fps} {H264}")
        with av.open(path.with_suffix(".nut")) as source, av.open(path, "w") as target:
            track = target.add_stream_from_template(source.streams.video[0])
            for number, packet in enumerate(packet for packet in source.demux() if packet.size):
                packet.stream, packet.dts = track, number - 1000
                packet.pts = round(number_to_time(number) / packet.time_base)
                target.mux(packet)

    return make


def _hdr(transfer: str, path: Path) -> None:
    """By ITU-R BT.2100 and BT.2408, with paper white at 203 nits."""
    light = (np.stack(scene()) / np.float32(255)) ** 2.4 @ BT709_TO_BT2020.T
    if transfer == "smpte2084":
        power = (light * WHITE_NITS / 10_000) ** (2610 / 16384)
        signal = ((3424 / 4096 + 2413 / 128 * power) / (1 + 2392 / 128 * power)) ** (2523 / 32)
    else:
        light = (light * WHITE_NITS / 1000) ** (1 / 1.2)
        upper = 0.17883277 * np.log(np.maximum(12 * light, 1) - 0.28466892) + 0.55991073
        signal = np.where(light <= 1 / 12, np.sqrt(3 * light), upper)
    tags = f"setparams=color_primaries=bt2020:color_trc={transfer},scale=out_color_matrix=bt2020nc,format=yuv420p10le"
    raw = f"-f rawvideo -pix_fmt rgb48le -s {WIDTH}x{HEIGHT} -r {FPS}"
    ffmpeg(path, f"-vf {tags} {H265}", raw, "-", (65535 * signal).astype("<u2").tobytes())


def _with_cover_art(path: Path) -> None:
    """As the first track, and attached."""
    ffmpeg(path.with_suffix(".png"), "-vf negate -frames:v 1")
    tracks = f"-map 0 -map 1 -map 0 {H264} -c:v:0 mjpeg -c:v:2 png -pix_fmt:2 rgb24 -disposition:2 attached_pic"
    ffmpeg(path, tracks, f"-i {path.stem}.png")


def _joined_between_key_frames(path: Path) -> None:
    """Its first second is of the man, and has lost its key frame."""
    whole = path.with_suffix(".nut")
    ffmpeg(whole, f"-filter_complex [0]trim=start={CUT_S}:duration=1,setpts=PTS-STARTPTS[a];[a][0]concat {H265} -bf 0")
    with av.open(whole) as source, av.open(path, "w") as target:
        track = target.add_stream_from_template(source.streams.video[0])
        for packet in [packet for packet in source.demux() if packet.size][5:]:
            packet.stream = track
            # Without the parameter sets, which a camera announces beforehand, no decoder would even try.
            target.mux(with_data(packet, source.streams.video[0].codec_context.extradata + bytes(packet)))


def _trimmed(path: Path) -> None:
    """As a phone trims: what comes before stays in the file."""
    ffmpeg(path.with_suffix(".mp4"), f"-vf tpad=start_duration=20,fps=60 {H264} -g 9999")
    ffmpeg(path, "-c copy", "-ss 20", path.with_suffix(".mp4").name)


def _corrupted(codec: str, path: Path) -> None:
    """While the figure walks, and in a key frame while all is still."""
    ffmpeg(path, codec)
    with av.open(path) as file:
        places = [packet.pos for packet in file.demux() if packet.size]
    data = bytearray(path.read_bytes())
    for number, skipped in ((30, 12), (50, 1), (66, 1)):
        start = places[number] + skipped * TS_PACKET_BYTES + 40
        data[start : start + 100] = np.random.default_rng(number).bytes(100)
    path.write_bytes(data)


def _grey(pixels: Pixels) -> Pixels:
    return np.repeat(pixels @ np.array([[0.299], [0.587], [0.114]]), 3, 2).astype(np.uint8)


def _stretched(width: int, height: int) -> Callable[[Pixels], Pixels]:
    return partial(resize, width=width, height=height)


TURNING = "-bsf:v h264_metadata=display_orientation=insert:rotate=90"
RESERVED_TAGS = "colour_primaries=0:transfer_characteristics=3:matrix_coefficients=8"
FRAGMENTS = "-movflags frag_keyframe+empty_moov+delay_moov"
PS = "-c:v mpeg2video -q:v 3 -r 30"
CLEAN = Case("clean.mp4", encoded(f"{H264} -movflags faststart"), streams=True)
CASES = [
    CLEAN,
    Case("rotated-90.mp4", turned("transpose=clock", "-display_rotation 90")),
    Case("rotated-180.mov", turned("hflip,vflip", "-display_rotation 180")),
    Case("rotated-270.mkv", turned("transpose=cclock", "-display_rotation -90"), streams=True),
    Case("rotated-in-the-bitstream.ts", encoded(f"-vf transpose=clock {H264} {TURNING}"), streams=True),
    Case("mirrored.mp4", turned("hflip", "-display_hflip")),
    Case("rotated-and-mirrored.mp4", turned("transpose=cclock_flip", "-display_rotation 90 -display_vflip")),
    Case("non-square-pixels.ts", encoded(f"-vf scale=256:216 {H264}"), streams=True),
    Case("non-square-in-the-container.mkv", encoded(f"-vf scale=256:216,setsar=1 -aspect 16:9 {H264}"), streams=True),
    Case("portrait.mp4", encoded(f"-vf scale=216:384,setsar=1 {H264}"), shown=_stretched(216, 384)),
    Case("very-wide.mp4", encoded(f"-vf scale=1280:160,setsar=1 {H264}"), shown=_stretched(1280, 160)),
    Case("odd-size.webm", encoded("-vf scale=383:215,setsar=1 -c:v libvpx-vp9 -deadline realtime -cpu-used 8 -b:v 1M")),
    Case(
        "interlaced.ts",
        encoded("-vf framerate=30:scene=0,interlace=lowpass=0 -flags +ilme+ildct -c:v mpeg2video -q:v 2"),
        levels=6,
        streams=True,
    ),
    Case("hdr-pq.mp4", partial(_hdr, "smpte2084")),
    Case("hdr-hlg.mov", partial(_hdr, "arib-std-b67")),
    Case("reserved-colour-tags.mp4", encoded(f"{H264} -bsf:v h264_metadata={RESERVED_TAGS}")),
    Case("ten-bit.mkv", encoded(f"{H265} -pix_fmt yuv420p10le"), streams=True),
    Case("grey.mkv", encoded("-c:v ffv1 -pix_fmt gray"), shown=_grey, streams=True),
    Case("full-range.avi", encoded("-c:v mjpeg -q:v 3")),
    Case("alpha.mov", encoded("-c:v qtrle -pix_fmt argb")),
    Case("variable-rate.mp4", encoded(f"-vf \"select='between(t,2.9,5)+not(mod(n,13))'\" -fps_mode vfr {H264}")),
    Case("1-fps.mp4", encoded(f"-vf fps=1:round=up {H264}"), fps=1),
    Case("120-fps.mp4", encoded(f"-vf fps=120 {H264} -g 120")),
    Case("b-frames.mp4", encoded(B_FRAMES)),
    Case("b-frames.avi", encoded(B_FRAMES)),
    Case("b-frames.flv", encoded(B_FRAMES), streams=True),
    Case("late-start.ts", encoded(f"{H264} -output_ts_offset 50000"), streams=True),
    Case("late-start.mkv", encoded(f"{H264} -output_ts_offset 1700000000"), streams=True),
    Case("jumps.ts", two_parts(4, 0, 3600), streams=True),
    Case("runs-backwards.ts", two_parts(4, 100, 0), streams=True),
    Case("steps-back.ts", two_parts(2, 0, 1.4), streams=True),
    Case("wraps.ts", encoded(f"{H264} -output_ts_offset {TS_WRAP_S - 5}"), streams=True),
    Case("repeats.mkv", retimed(lambda number: number // 2 / FPS, 2 * FPS), streams=True),
    Case("swapped-times.mkv", retimed(lambda number: (number ^ 1 if number > 1 else number) / FPS), streams=True),
    Case("trimmed-by-an-edit-list.mov", _trimmed),
    Case(
        "fragmented-late-start.mp4",
        joined(f"{H264} -output_ts_offset 200000 {FRAGMENTS}+frag_discont -f mp4"),
        streams=True,
    ),
    Case("unfinished-header.avi", joined("-c:v mpeg4 -q:v 3 -f avi"), streams=True),
    Case("index-at-the-end.mp4", encoded(H264)),
    Case("fragmented.mp4", joined(f"{H264} {FRAGMENTS} -f mp4"), streams=True),
    Case("no-duration.webm", joined("-c:v libvpx -deadline realtime -b:v 1M -live 1 -f webm"), streams=True),
    Case("false-duration.mpg", joined(f"-t 4 {PS} -f vob", f"-ss 4 {PS} -output_ts_offset 40000 -f vob"), streams=True),
    Case("raw.h264", encoded(B_FRAMES), streams=True),
    Case("raw.hevc", encoded(H265), streams=True),
    Case("old.avi", encoded("-c:v mpeg4 -q:v 3 -bf 2")),
    Case("animated.gif", encoded("-filter_complex split[a][b];[a]palettegen[p];[b][p]paletteuse=dither=none")),
    Case("longer-sound.mkv", encoded(H264, "-f lavfi -i sine=duration=12:sample_rate=8000"), streams=True),
    Case("cover-art.mp4", _with_cover_art),
    Case("wrong-extension.jpg", encoded(f"{H264} -f mp4")),
    Case("wrong-extension.txt", encoded(f"{H264} -f mpegts"), streams=True),
    Case("-é 門 дверь: take %d #2?.mkv", encoded(H264)),
    Case("changes-size.ts", two_parts(4, 0, 4, "-vf scale=320:240"), streams=True),
    Case("joined-between-key-frames.ts", _joined_between_key_frames, streams=True),
    Case("corrupt-h264.ts", partial(_corrupted, H264), streams=True),
    Case("corrupt-h265.ts", partial(_corrupted, f"{H265} -bf 0"), levels=10, streams=True),
]
